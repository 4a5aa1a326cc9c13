// Puts advice in the first line of a compiler's error:
//
//   void send(...) const WEFT_MISUSE("write std::move(value)");
//
// The function is deleted, so concepts still see that the call is invalid. An overload that takes
// `...` loses to any other that fits, and costs a valid call no instantiation. One that is
// likely to be awaited returns a task, or clang would go on to complain of the co_await.
#pragma once

// A reason after `delete` is C++26, which clang 19 and g++ 15 allow earlier with a warning. The
// pragmas silence that. Older compilers point at the declaration, where the advice can be read.
#if defined(__clang__) && defined(__cpp_deleted_function)
// clang-format off
#define WEFT_MISUSE(advice)                                    \
  _Pragma("clang diagnostic push")                             \
  _Pragma("clang diagnostic ignored \"-Wc++26-extensions\"")   \
  = delete(advice)                                             \
  _Pragma("clang diagnostic pop")
// clang-format on
#elif !defined(__clang__) && __GNUC__ >= 15
#pragma GCC system_header
#define WEFT_MISUSE(advice) = delete (advice)
#else
#define WEFT_MISUSE(advice) = delete
#endif
