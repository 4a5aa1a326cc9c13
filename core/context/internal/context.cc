#include <weft/core/context/internal/context.h>

#include <cxxabi.h>

#include <cerrno>

#include <weft/core/context/internal/overflow.h>

namespace weft::detail {

exception_state& prepare_thread() noexcept {
  WEFT_THIS_THREAD();
  watch_for_overflow();
  thread_state& mine = my_thread();
  mine.error_number = &errno;
  mine.exceptions = reinterpret_cast<exception_state*>(abi::__cxa_get_globals());
  return *mine.exceptions;
}

}  // namespace weft::detail
