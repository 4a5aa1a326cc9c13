#include <weft/core/context/context.h>

#include <cxxabi.h>

#include <weft/core/context/overflow.h>

namespace weft::detail {

// The assembly in here() names it.
[[gnu::used]] constinit thread_local exception_state* thread_exceptions = nullptr;

exception_state& prepare_thread() noexcept {
  WEFT_THIS_THREAD();
  watch_for_overflow();
  thread_exceptions = reinterpret_cast<exception_state*>(abi::__cxa_get_globals());
  return *thread_exceptions;
}

whereabouts look_up_whereabouts() noexcept {
  WEFT_THIS_THREAD();
  return {thread_exceptions, running_strand};
}

}  // namespace weft::detail
