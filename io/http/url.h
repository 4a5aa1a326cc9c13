// url: an absolute http or https URL. A plain value. Also the encodings that URLs use.
// Lifetimes: host() and target() refer into the url.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::http {

class url {
 public:
  // White space around it is dropped, as is a fragment. What a path or a query may not hold is
  // percent-encoded, and dot segments are resolved. Another scheme, a control character, or a bad
  // host or port throws std::invalid_argument, which says what is wrong.
  explicit url(std::string_view text);

  // Where `reference`, such as a Location, leads from here. It throws as the constructor does.
  [[nodiscard]] url resolve(std::string_view reference) const;

  [[nodiscard]] bool secure() const noexcept { return secure_; }
  // In lower case, and without brackets.
  [[nodiscard]] std::string_view host() const noexcept;
  [[nodiscard]] std::uint16_t port() const noexcept { return port_; }
  // "example.org:443", as connect() takes it.
  [[nodiscard]] std::string host_and_port() const;
  // The same without a default port, as the Host header has it.
  [[nodiscard]] std::string authority() const;
  // "https://example.org"
  [[nodiscard]] std::string origin() const;
  // The path and the query.
  [[nodiscard]] const std::string& target() const noexcept { return target_; }
  // "user:password", decoded, or empty. No other member shows them.
  [[nodiscard]] const std::string& credentials() const noexcept { return credentials_; }
  [[nodiscard]] std::string to_string() const { return origin() + target_; }

 private:
  void set_authority(std::string_view authority);
  void set_target(std::string_view target);

  bool secure_ = false;
  std::uint16_t port_ = 0;
  std::string credentials_;
  std::string host_;
  std::string target_;
};

// Encodes all but letters, digits and "-._~", so any text is safe as a segment or a query value.
std::string percent_encode(std::string_view plain);
// Nothing if a % lacks its two hexadecimal digits.
std::optional<std::string> percent_decode(std::string_view encoded);

// The pairs of a query, or of a form's body, in order. A plus is a space. It is as lenient as
// browsers are: a % that lacks its digits stands for itself.
using form = std::vector<std::pair<std::string, std::string>>;
form parse_form(std::string_view encoded);

}  // namespace weft::http
