// Guarded stacks for greenlets and fibers. Any thread may take one or give one back.
#pragma once

#include <chrono>
#include <cstddef>

#include <weft/core/context/stack_options.h>
#include <weft/core/internal/platform.h>

namespace weft::detail {

struct slab;

// The record of a stack lies at its top, and frames grow down from the record.
struct alignas(16) stack {
  [[nodiscard]] std::size_t usable() const noexcept {
    return static_cast<std::size_t>(reinterpret_cast<const std::byte*>(this) - bottom);
  }

  std::byte* bottom;
  slab* home;
  stack* next_spare;
  // Who runs on it, for the report of an overflow.
  const char* kind;
  const char* name;
  unsigned size_class;
  unsigned valgrind_id;
};

// A stack that is still to be taken.
struct stack_request {
  std::size_t size;
  const char* name;
};

// Text that contains "Named = " and the type, as the compiler spells it.
template <class Named>
const char* signature_naming() noexcept {
  return __PRETTY_FUNCTION__;
}

[[noreturn]] void throw_bad_stack_size(std::size_t size);

template <class Callable>
stack_request request_stack_for(const stack_options& options) {
  if (options.stack_size < stack_options::smallest || options.stack_size > stack_options::largest)
    throw_bad_stack_size(options.stack_size);
  const char* given = options.name.c_str();
  return {options.stack_size, given != nullptr ? given : signature_naming<Callable>()};
}

// Throws a std::system_error that names the limit, if the kernel refuses.
WEFT_PER_THREAD stack& take_stack(const stack_request& request, const char* kind);
WEFT_PER_THREAD void give_back(stack& used) noexcept;

// Whether the stacks that this thread gives back are kept beyond the usual few. If so, somebody
// must call the next two.
WEFT_PER_THREAD void keep_surplus_stacks(bool keeps) noexcept;
// Spends half a millisecond at most on releasing those that have not been used for a second or two.
// Gives when to call it again.
std::chrono::steady_clock::time_point trim_surplus_stacks(
    std::chrono::steady_clock::time_point now) noexcept;
void release_surplus_stacks() noexcept;

}  // namespace weft::detail
