#include <weft/io/http/internal/limits.h>

#include <stdexcept>
#include <string>

namespace weft::http::detail {

void require_positive(const char* option, std::size_t count) {
  if (count == 0)
    throw std::invalid_argument(std::string("weft::http: ") + option + " must be positive");
}

void require_positive(const char* option, duration length) {
  require_positive(option, static_cast<std::size_t>(length.length().count()));
}

}  // namespace weft::http::detail
