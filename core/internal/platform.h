// What weft needs from the compiler, and which sanitizers this translation unit is built with.
#pragma once

#if !defined(__linux__)
#error "weft runs on Linux only."
#endif
#if __cplusplus < 202002L
#error "weft needs C++20: compile with -std=c++20."
#endif
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
#error "weft needs clang, or g++ 13 or later: older g++ frees temporaries in a co_await twice."
#endif

#if defined(__has_feature)
#define WEFT_HAS_FEATURE(name) __has_feature(name)
#else
#define WEFT_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || WEFT_HAS_FEATURE(address_sanitizer)
#define WEFT_ASAN 1
#else
#define WEFT_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || WEFT_HAS_FEATURE(thread_sanitizer)
#define WEFT_TSAN 1
#else
#define WEFT_TSAN 0
#endif

// Marks a function that touches a thread_local on behalf of code that may change threads.
// Compilers keep the address of a thread_local across calls, so such a function must never be
// inlined or found to be pure, also under LTO. Its body starts with WEFT_THIS_THREAD().
#if defined(__clang__)
#define WEFT_PER_THREAD [[gnu::noinline]]
#else
#define WEFT_PER_THREAD [[gnu::noipa]]
#endif
#define WEFT_THIS_THREAD() asm volatile("" ::: "memory")
