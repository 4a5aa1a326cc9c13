#include <weft/io/http/errors.h>

#include <weft/core/memory/internal/immortal.h>

namespace weft::http {
namespace {

class http_category final : public std::error_category {
  [[nodiscard]] const char* name() const noexcept override { return "http"; }

  [[nodiscard]] std::string message(int code) const override {
    switch (static_cast<errc>(code)) {
      case errc::malformed: return "malformed message";
      case errc::unsupported_coding: return "unsupported transfer coding";
      case errc::header_too_large: return "the header is too large";
      case errc::body_too_large: return "the body is too large";
      case errc::truncated: return "the connection ended before the message did";
      case errc::too_many_redirects: return "too many redirects";
      case errc::bad_redirect: return "the redirect cannot be followed";
      case errc::refused: return "the server did not take the request";
      case errc::reset: return "the peer broke the request off";
      case errc::proxy_refused: return "the proxy refused";
      case errc::not_upgraded: return "the server did not switch protocols";
      case errc::closed: return "the WebSocket is closed";
    }
    return "unknown HTTP error";
  }
};

}  // namespace

const std::error_category& category() noexcept { return weft::detail::immortal<http_category>(); }

error::error(int status, const std::string& message) : runtime_error(message), status_(status) {
  if (status < 400 || status > 599)
    throw std::invalid_argument("weft::http::error: " + std::to_string(status) +
                                " is not the status of an error");
}

}  // namespace weft::http
