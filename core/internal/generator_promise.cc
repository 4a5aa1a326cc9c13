#include <weft/core/internal/generator_promise.h>

#include <cxxabi.h>

#include <typeinfo>

namespace weft::detail {

bool handling_generator_exit() noexcept {
  const std::type_info* type = abi::__cxa_current_exception_type();
  return type != nullptr && *type == typeid(generator_exit);
}

}  // namespace weft::detail
