// A context is a paused line of execution on some stack. A switch has two halves:
//
//   hand_over(from, to)   swaps what the thread holds for whoever is running: the exceptions in
//                         flight, and the floating-point control words
//   jump(from, to)        swaps the registers, and tells the sanitizers
//
// They may come in either order, with nothing between them that throws or computes with floats.
// A context may be resumed on another thread than the one that it left.
#pragma once

#include <cstddef>

#include <weft/core/context/internal/registers.h>
#include <weft/core/context/internal/stack.h>
#include <weft/core/internal/platform.h>
#include <weft/core/task/strand.h>

#if WEFT_ASAN
#include <sanitizer/common_interface_defs.h>
#endif
#if WEFT_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace weft::detail {

// __cxa_eh_globals, as the Itanium C++ ABI lays it out.
struct exception_state {
  void* caught = nullptr;
  unsigned uncaught = 0;
};

struct context {
  registers saved;
  exception_state exceptions;
  float_control floats;
#if WEFT_ASAN
  // Learned anew at each switch: the root of a task's greenlets is on a different stack each time.
  const void* stack_bottom = nullptr;
  std::size_t stack_size = 0;
  void* fake_stack = nullptr;
  context* resumer = nullptr;
#endif
#if WEFT_TSAN
  void* tsan_fiber = nullptr;
#endif
};

// Fills in what thread_state leaves null.
WEFT_PER_THREAD exception_state& prepare_thread() noexcept;

[[gnu::always_inline]] inline exception_state& exceptions_of_this_thread() noexcept {
  if (exception_state* known = my_thread().exceptions) [[likely]]
    return *known;
  return prepare_thread();
}

[[gnu::always_inline]] inline void swap_exceptions(context& from, const context& to,
                                                   exception_state& of_thread) noexcept {
  __builtin_memcpy(&from.exceptions, &of_thread, sizeof of_thread);
  __builtin_memcpy(&of_thread, &to.exceptions, sizeof of_thread);
}

[[gnu::always_inline]] inline void hand_over(
    context& from, const context& to,
    exception_state& of_thread = exceptions_of_this_thread()) noexcept {
  from.floats.save();
  swap_exceptions(from, to, of_thread);
  to.floats.load();
}

// The entry function of a context calls this first.
[[gnu::always_inline]] inline void landed([[maybe_unused]] context& self) noexcept {
#if WEFT_ASAN
  __sanitizer_finish_switch_fiber(self.fake_stack, &self.resumer->stack_bottom,
                                  &self.resumer->stack_size);
#endif
}

[[gnu::always_inline]] inline void take_off([[maybe_unused]] context& from,
                                            [[maybe_unused]] context& to,
                                            [[maybe_unused]] bool for_good) noexcept {
#if WEFT_ASAN
  to.resumer = &from;
  __sanitizer_start_switch_fiber(for_good ? nullptr : &from.fake_stack, to.stack_bottom,
                                 to.stack_size);
#endif
#if WEFT_TSAN
  from.tsan_fiber = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(to.tsan_fiber, 0);
#endif
}

// Returns the parcel of whoever comes back to `from`.
[[gnu::always_inline]] inline void* jump(context& from, context& to,
                                         void* parcel = nullptr) noexcept {
  take_off(from, to, false);
  parcel = swap_registers(&from.saved, &to.saved, parcel);
  landed(from);
  return parcel;
}

// Ends an entry function. Whoever runs next calls dispose().
[[noreturn, gnu::always_inline]] inline void jump_for_good(context& from, context& to) noexcept {
  take_off(from, to, true);
  swap_registers(&from.saved, &to.saved, nullptr);
  __builtin_trap();
}

// Makes `fresh` run entry(argument) on `on` when it is jumped to.
inline void launch(context& fresh, stack& on, void (*entry)(void*), void* argument) noexcept {
  fresh.saved = {.stack_pointer = &on,
                 .resume_at = reinterpret_cast<void*>(weft_context_entry),
                 .frame_pointer = argument,
                 .base_pointer = reinterpret_cast<void*>(entry)};
#if WEFT_ASAN
  fresh.stack_bottom = on.bottom;
  fresh.stack_size = on.usable();
#endif
#if WEFT_TSAN
  fresh.tsan_fiber = __tsan_create_fiber(0);
#endif
}

inline void dispose([[maybe_unused]] context& ended, stack& on) noexcept {
#if WEFT_TSAN
  __tsan_destroy_fiber(ended.tsan_fiber);
#endif
  give_back(on);
}

}  // namespace weft::detail
