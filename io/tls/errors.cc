#include <weft/io/tls/errors.h>

#include <string>

#include <weft/core/memory/internal/immortal.h>

namespace weft {
namespace {

class tls_error_category final : public std::error_category {
  [[nodiscard]] const char* name() const noexcept override { return "tls"; }

  [[nodiscard]] std::string message(int code) const override {
    switch (static_cast<tls_errc>(code)) {
      case tls_errc::truncated: return "the stream was cut short";
      case tls_errc::expired: return "the certificate is out of date";
      case tls_errc::wrong_name: return "the certificate is for another name";
      case tls_errc::untrusted: return "the peer is not trusted";
      case tls_errc::refused: return "the peer refused";
      case tls_errc::protocol: return "protocol error";
    }
    return "unknown TLS error";
  }
};

}  // namespace

const std::error_category& tls_category() noexcept {
  return detail::immortal<tls_error_category>();
}

}  // namespace weft
