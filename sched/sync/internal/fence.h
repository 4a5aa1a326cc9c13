// The processor-level pieces of the scheduler's protocols.
#pragma once

#include <atomic>

namespace weft::detail {

// Orders this thread's earlier stores before its later loads. Written out because clang would emit
// the slower mfence, and g++ refuses std::atomic_thread_fence under TSan.
inline void full_fence() noexcept {
#if defined(__x86_64__)
  asm volatile("lock orl $0, -8(%%rsp)" ::: "memory", "cc");
#elif defined(__aarch64__)
  asm volatile("dmb ish" ::: "memory");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

// Makes every running thread of the process execute a full fence. Check that the kernel allows it
// first.
bool can_fence_all_threads() noexcept;
bool fence_all_threads() noexcept;

// Waits for roughly 20 ns times `count` without touching memory.
inline void spin(int count) noexcept {
  for (int i = 0; i < count; ++i) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
}

}  // namespace weft::detail
