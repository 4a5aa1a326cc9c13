#include <weft/core/generator/internal/generator_promise.h>

#include <cxxabi.h>

#include <exception>
#include <stdexcept>
#include <string>
#include <typeinfo>

#include <weft/core/greenlet.h>
#include <weft/core/task/errors.h>

namespace weft::detail {

bool handling_generator_exit() noexcept {
  const std::type_info* type = abi::__cxa_current_exception_type();
  return type != nullptr && *type == typeid(generator_exit);
}

bool handling_error() noexcept {
  // What pthread_cancel throws is no C++ exception.
  if (!std::current_exception()) return false;
  const std::type_info& type = *abi::__cxa_current_exception_type();
  return type != typeid(cancelled) && type != typeid(generator_exit) &&
         type != typeid(greenlet_exit);
}

failure exit_failure() noexcept { return failure(std::make_exception_ptr(generator_exit{})); }

failure yield_while_closing(const char* kind) noexcept {
  try {
    throw std::logic_error(std::string(kind) + ": it yielded while it was being closed");
  } catch (...) {
    return failure::current();
  }
}

}  // namespace weft::detail
