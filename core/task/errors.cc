#include <weft/core/task/errors.h>

#include <cerrno>
#include <stdexcept>
#include <string>

#include <weft/core/memory/internal/immortal.h>

namespace weft::detail {
namespace {

// The system's text for ETIMEDOUT speaks of a connection, whatever it was that took too long.
class timeout_category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "weft.timeout"; }
  [[nodiscard]] std::string message(int /*code*/) const override { return "Timed out"; }
  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    return {code, std::generic_category()};
  }
};

}  // namespace

std::error_code timeout_code() noexcept { return {ETIMEDOUT, immortal<timeout_category>()}; }

void throw_misuse(const char* what) { throw std::logic_error(what); }

}  // namespace weft::detail
