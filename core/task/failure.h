// Why an operation has no value: it was cancelled, or it has an error. Making, passing and
// inspecting a failure throws nothing; only raise() does.
//
// Errors: if there is no memory to keep an error, std::bad_alloc takes its place, and a later
// error is dropped. Raising an empty failure throws std::logic_error.
// Threads: a plain value: any number may read it while none changes it.
// Lifetimes: copies share the exception object, and keep it alive.
#pragma once

#include <exception>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <weft/core/task/errors.h>

namespace weft {

namespace detail {
struct raising;
extern "C" [[noreturn]] void weft_raise(void* record);
}  // namespace detail

class failure {
 public:
  // No failure.
  failure() = default;
  // With the later errors that it had when this G or thread caught it, or took it from a failure.
  explicit failure(std::exception_ptr exception) noexcept;
  // `code` is what the exception, a std::system_error, holds.
  failure(std::exception_ptr exception, std::error_code code) noexcept;

  static failure cancellation() noexcept;
  // A std::system_error whose message starts with `what`.
  static failure system(std::error_code code, std::string what);
  // The exception being handled.
  static failure current() noexcept;

  failure(const failure& other) noexcept;
  failure(failure&& other) noexcept : record_(std::exchange(other.record_, nullptr)) {}
  failure& operator=(failure other) noexcept {
    std::swap(record_, other.record_);
    return *this;
  }
  ~failure() {
    if (record_ != nullptr) [[unlikely]]
      release(record_);
  }

  explicit operator bool() const noexcept { return record_ != nullptr; }
  [[nodiscard]] bool is_cancellation() const noexcept;
  // A failure other than a cancellation.
  [[nodiscard]] bool is_error() const noexcept { return *this && !is_cancellation(); }

  // The code of a std::system_error. Any other exception gives a nonzero code of weft's own.
  [[nodiscard]] std::error_code code() const noexcept;
  // The first error. Within this G or thread the later ones follow it, if it is soon thrown,
  // reported or made a failure again. To hand them to another G, pass the failure.
  [[nodiscard]] std::exception_ptr exception() const noexcept;
  [[nodiscard]] std::vector<std::exception_ptr> later_errors() const;
  // What the first error says, and then a line for each later one.
  [[nodiscard]] std::string message() const;

  // Keeps the first error, with the later ones behind it. An error replaces a cancellation.
  void merge(failure later) noexcept;

  // Always inline, as are its callers up to an await: a throw is cheap if it leaves no function.
  // It does not give its address away, so that a result can stay in registers.
  [[noreturn, gnu::always_inline]] void raise() const { detail::weft_raise(record_); }

 private:
  friend detail::raising;
  struct record;
  class recent;
  static record cancellation_record;
  static record no_memory_record;
  explicit failure(record* adopted) noexcept : record_(adopted) {}
  static void release(record* owned) noexcept;

  record* record_ = nullptr;
};

}  // namespace weft
