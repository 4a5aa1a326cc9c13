#include <weft/core/internal/thread_state.h>

namespace weft::detail {

// The assembly in my_thread() names it.
extern "C" {
[[gnu::used]] constinit thread_local thread_state weft_thread_state;
}

thread_state& look_up_thread() noexcept {
  WEFT_THIS_THREAD();
  thread_state* found = &weft_thread_state;
  asm volatile("" : "+r"(found));  // hides from callers, under LTO, what it returns
  return *found;
}

}  // namespace weft::detail
