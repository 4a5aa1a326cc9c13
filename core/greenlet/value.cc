#include <weft/core/greenlet/value.h>

#include <weft/core/context/internal/symbols.h>

namespace weft {
namespace {

std::string name_of(const std::type_info& type) {
  return type == typeid(void) ? "nothing" : detail::demangle(type.name());
}

}  // namespace

bad_value_cast::bad_value_cast(const std::type_info& held, const std::type_info& wanted)
    : std::logic_error("weft::value: wanted " + name_of(wanted) + ", but it holds " +
                       name_of(held)) {}

void value::refuse(const std::type_info& held, const std::type_info& wanted) {
  throw bad_value_cast(held, wanted);
}

}  // namespace weft
