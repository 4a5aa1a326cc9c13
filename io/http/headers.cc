#include <weft/io/http/headers.h>

#include <stdexcept>
#include <utility>

#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/text.h>

namespace weft::http {

headers::iterator::iterator(std::string_view rest) noexcept : rest_(rest) {
  if (rest.empty()) return;
  const std::size_t colon = rest.find(':');
  const std::size_t value = colon + 2;
  current_ = {rest.substr(0, colon), rest.substr(value, rest.find('\r', value) - value)};
}

headers::headers(std::initializer_list<field> fields) {
  for (const field& each : fields) add(each.name, each.value);
}

headers& headers::add(std::string_view name, std::string_view value) {
  if (!detail::is_token(name))
    throw std::invalid_argument("weft::http: " + detail::quote(name) + " is not a header name");
  // The value is left out of the message, as it may be a secret.
  if (std::ranges::any_of(value, [](char c) { return detail::is_control(c) && c != '\t'; }))
    throw std::invalid_argument("weft::http: the value of the header " + detail::quote(name) +
                                " has a CR, an LF or another control character");
  value = detail::trimmed(value);
  if (const std::size_t needed = lines_.size() + name.size() + value.size() + 4;
      needed > lines_.capacity()) {
    // The arguments may be views of the present lines, which so have to outlast the copying.
    std::string larger;
    larger.reserve(std::max<std::size_t>(2 * needed, 120));
    larger += lines_;
    detail::append_field(larger, name, value);
    lines_ = std::move(larger);
  } else {
    detail::append_field(lines_, name, value);
  }
  return *this;
}

headers& headers::set(std::string_view name, std::string_view value) {
  if (!contains(name)) return add(name, value);
  headers changed = *this;
  changed.remove(name).add(name, value);
  return *this = std::move(changed);
}

headers& headers::remove(std::string_view name) {
  std::string kept;
  for (const field each : *this)
    if (!detail::equal_ignoring_case(each.name, name))
      detail::append_field(kept, each.name, each.value);
  lines_ = std::move(kept);
  return *this;
}

std::optional<std::string_view> headers::get(std::string_view name) const noexcept {
  for (const field each : *this)
    if (detail::equal_ignoring_case(each.name, name)) return each.value;
  return std::nullopt;
}

std::vector<std::string_view> headers::get_all(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const field each : *this)
    if (detail::equal_ignoring_case(each.name, name)) values.push_back(each.value);
  return values;
}

}  // namespace weft::http
