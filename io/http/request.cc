#include <weft/io/http/request.h>

#include <stdexcept>

#include <weft/core/memory/internal/immortal.h>
#include <weft/io/http/internal/text.h>

namespace weft::http {
namespace {

bool has_dot_segment(std::string_view path) noexcept {
  while (!path.empty())
    if (const auto segment = detail::take_until(path, '/'); segment == "." || segment == "..")
      return true;
  return false;
}

}  // namespace

request::request(std::string_view method, std::string_view target, http::body content)
    : body(std::move(content)) {
  if (!detail::is_token(method) || !set_target(method, std::string(target)))
    throw std::invalid_argument("weft::http::request: a server would refuse " +
                                detail::quote(method) + " for " + detail::quote(target));
}

bool request::set_target(std::string_view method, std::string&& given) {
  decoded_path_.clear();
  query_.clear();
  params_.clear();
  route_.clear();
  encoded_path_ = {};
  last_param_is_rest_ = false;
  method_ = method;
  target_ = std::move(given);
  const std::string_view target = target_;
  // It takes only a host and a port, and any success would turn the connection into a tunnel.
  if (method == "CONNECT") return false;

  if (!target.starts_with('/') && !(target == "*" && method == "OPTIONS")) [[unlikely]] {
    // The absolute form, whose host takes the place of the header's (RFC 9112, section 3.2.2).
    try {
      const url absolute(target);
      if (!absolute.credentials().empty()) return false;
      target_ = absolute.target();
      headers.set("Host", absolute.authority());
    } catch (const std::invalid_argument&) {
      return false;
    }
  }

  std::string_view rest = target_;
  encoded_path_ = detail::take_until(rest, '?');
  if (!rest.empty()) query_ = parse_form(rest);
  if (encoded_path_.find('%') != std::string_view::npos) {
    std::optional<std::string> decoded = percent_decode(encoded_path_);
    if (!decoded || decoded->find('\0') != std::string::npos) return false;
    decoded_path_ = std::move(*decoded);
  }
  // Clients resolve these before they send. Refusing them means that a check on a prefix of the
  // path cannot be stepped around.
  return !has_dot_segment(path());
}

std::string_view request::param(std::string_view name) const {
  for (const auto& [known, value] : params_)
    if (known == name) return value;
  throw std::logic_error("weft::http::request: the route has no parameter " + detail::quote(name));
}

std::string_view request::rest_of_path() const noexcept {
  return last_param_is_rest_ ? std::string_view(params_.back().second) : path().substr(1);
}

std::optional<std::string_view> request::query(std::string_view name) const noexcept {
  for (const auto& [known, value] : query_)
    if (known == name) return value;
  return std::nullopt;
}

event::wait_operation request::draining() const noexcept {
  struct never : event {};
  return draining_ != nullptr ? draining_->wait() : weft::detail::immortal<never>().wait();
}

}  // namespace weft::http
