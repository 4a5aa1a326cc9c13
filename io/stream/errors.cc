#include <weft/io/stream/errors.h>

#include <string>

#include <weft/core/memory/internal/immortal.h>

namespace weft {
namespace {

class io_category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "weft.io"; }
  [[nodiscard]] std::string message(int error) const override {
    switch (static_cast<io_errc>(error)) {
      case io_errc::too_long: return "Input too long";
      case io_errc::unexpected_end: return "Unexpected end of stream";
      case io_errc::no_such_host: return "No such host";
      case io_errc::look_up_failed: return "Name look-up failed";
    }
    return "Unknown error";
  }
};

}  // namespace

std::error_code make_error_code(io_errc error) noexcept {
  return {static_cast<int>(error), detail::immortal<io_category>()};
}

}  // namespace weft
