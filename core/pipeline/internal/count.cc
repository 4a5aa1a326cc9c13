#include <weft/core/pipeline/internal/count.h>

#include <fmt/format.h>

#include <stdexcept>

namespace weft::detail {

void throw_too_small(const char* what, int least, long long given) {
  throw std::invalid_argument(
      fmt::format("weft::{} must be at least {}, but is {}", what, least, given));
}

}  // namespace weft::detail
