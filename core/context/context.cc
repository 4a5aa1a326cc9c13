#include <weft/core/context/context.h>

#include <cxxabi.h>

#include <weft/core/context/overflow.h>

namespace weft::detail {

constinit thread_local exception_state* thread_exceptions = nullptr;

void prepare_thread() noexcept {
  WEFT_THIS_THREAD();
  thread_exceptions = reinterpret_cast<exception_state*>(abi::__cxa_get_globals());
  watch_for_overflow();
}

void hand_over_here(context& from, const context& to) noexcept {
  WEFT_THIS_THREAD();
  if (thread_exceptions == nullptr) [[unlikely]]
    prepare_thread();
  hand_over(from, to);
}

}  // namespace weft::detail
