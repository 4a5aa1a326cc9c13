// RFC 7578, and RFC 2046, section 5.1.1.
#include <weft/io/http/multipart.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/text.h>
#include <weft/io/http/request.h>

namespace weft::http {
namespace {

[[noreturn]] void refuse_form(const std::string& why, int status = 400) {
  throw error(status, "the multipart form " + why);
}

std::string boundary_in(std::string_view content_type) {
  if (!detail::lowered(detail::trimmed(detail::take_until(content_type, ';')))
           .starts_with("multipart/"))
    throw error(415, "the body must be a multipart form");
  while (!content_type.empty()) {
    detail::parameter each = detail::take_parameter(content_type);
    if (!detail::equal_ignoring_case(each.name, "boundary")) continue;
    constexpr std::size_t longest = 70;
    if (each.value.empty() || each.value.size() > longest) break;
    return std::move(each.value);
  }
  refuse_form("needs a boundary of 1 to 70 characters in its Content-Type");
}

// Browsers send a quote as %22.
std::string with_quotes(std::string text) {
  std::string plain;
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_quote = rest.starts_with("%22");
    plain += is_quote ? '"' : rest.front();
    rest.remove_prefix(is_quote ? 3 : 1);
  }
  return plain;
}

std::string base_name(std::string path) {
  path.erase(0, path.find_last_of("/\\") + 1);
  std::erase_if(path, detail::is_control);
  return path == "." || path == ".." ? std::string() : path;
}

void read_disposition(part& into) {
  std::string_view rest = into.headers.get("Content-Disposition").value_or("");
  detail::take_until(rest, ';');
  std::optional<std::string> encoded;
  while (!rest.empty()) {
    auto [name, value] = detail::take_parameter(rest);
    if (detail::equal_ignoring_case(name, "name"))
      into.name = with_quotes(std::move(value));
    else if (detail::equal_ignoring_case(name, "filename"))
      into.filename = base_name(with_quotes(std::move(value)));
    else if (detail::equal_ignoring_case(name, "filename*") &&
             detail::lowered(value).starts_with("utf-8'"))
      encoded = percent_decode(value.substr(value.rfind('\'') + 1));
  }
  if (encoded) into.filename = base_name(std::move(*encoded));
}

// Cuts a body at its boundaries. It holds at most one of its chunks, and the end of the one before.
class form_reader {
 public:
  form_reader(async_generator<std::string> chunks, const std::string& boundary,
              multipart_limits limits)
      : chunks_(std::move(chunks)), delimiter_("\r\n--" + boundary), limits_(limits) {}

  // How many parts have begun.
  [[nodiscard]] std::size_t count() const noexcept { return count_; }

  // More of the present part; nothing at its end.
  task<std::string> read_content() {
    while (is_in_content_) {
      const std::size_t size = content_at_front();
      std::string content(unread().substr(0, size));
      used_ += size;
      if (size != 0) co_return content;
      if (is_in_content_) co_await fill();
    }
    co_return std::string();
  }

  // Nothing after the last.
  task<std::optional<headers>> next_part() {
    for (std::size_t skipped = 0; is_in_content_;) {
      skipped += (co_await read_content()).size();
      if (count_ == 0 && skipped > limits_.max_header_bytes)
        refuse_form("does not begin with the boundary that its Content-Type names");
    }
    ++count_;
    used_ += delimiter_.size();
    if (unread().starts_with("--")) {
      co_await skip_epilogue();
      co_return std::nullopt;
    }
    if (count_ > limits_.max_parts)
      refuse_form("has more than " + std::to_string(limits_.max_parts) + " parts", 413);
    co_return co_await read_head();
  }

 private:
  [[nodiscard]] std::string_view unread() const noexcept {
    return std::string_view(buffer_).substr(used_);
  }

  task<> fill() {
    // After an error the generator would only seem to have ended.
    if (failed_) failed_.raise();
    std::optional<std::string> more;
    try {
      more = co_await chunks_.next();
    } catch (const std::exception&) {
      failed_ = failure::current();
      throw;
    }
    if (!more) refuse_form("ends before its last boundary, on a line that ends in CRLF");
    buffer_.erase(0, std::exchange(used_, 0));
    if (buffer_.empty())
      buffer_ = std::move(*more);
    else
      buffer_ += *more;
  }

  // How many bytes are sure to be content. It notes if a boundary follows them.
  std::size_t content_at_front() noexcept {
    const std::string_view text = unread();
    for (std::size_t from = 0;;) {
      const void* const found =
          memmem(text.data() + from, text.size() - from, delimiter_.data(), delimiter_.size());
      if (found == nullptr) break;
      const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
      const std::string_view after = text.substr(at + delimiter_.size(), 2);
      if (after.size() < 2) return at;
      if (after == "--" || after == "\r\n" || after[0] == ' ' || after[0] == '\t') {
        is_in_content_ = false;
        return at;
      }
      from = at + 1;
    }
    // A delimiter has one CR, which is its first byte.
    const std::size_t tail = text.size() - std::min(text.size(), delimiter_.size());
    const std::size_t last = text.substr(tail).rfind('\r');
    const bool may_begin_one = last != std::string_view::npos &&
                               std::string_view(delimiter_).starts_with(text.substr(tail + last));
    return may_begin_one ? tail + last : text.size();
  }

  task<headers> read_head() {
    std::size_t end = 0;
    for (std::size_t searched = 0;;) {
      end = unread().find("\r\n\r\n", searched);
      searched = unread().size() - std::min<std::size_t>(unread().size(), 3);
      if (std::min(end, searched) > limits_.max_header_bytes)
        refuse_form("has a part whose header is too large", 413);
      if (end != std::string_view::npos) break;
      co_await fill();
    }
    headers fields = parse_head(unread().substr(0, end + 2));
    used_ += end + 2;
    // In a part with no content, the blank line may be the start of the next boundary.
    while (unread().size() < delimiter_.size() + 2 &&
           std::string_view(delimiter_).starts_with(unread().substr(0, delimiter_.size())))
      co_await fill();
    is_in_content_ = true;
    if (content_at_front() != 0) {
      is_in_content_ = true;
      used_ += 2;
    }
    co_return fields;
  }

  // From the rest of the boundary's line on.
  static headers parse_head(std::string_view lines) {
    const auto take_line = [&lines] {
      const std::string_view line = lines.substr(0, lines.find("\r\n"));
      lines.remove_prefix(line.size() + 2);
      return line;
    };
    if (!detail::trimmed(take_line()).empty()) refuse_form("has text after a boundary");
    headers fields;
    while (!lines.empty()) {
      std::string line(take_line());
      while (lines.starts_with(' ') || lines.starts_with('\t')) line += take_line();
      const std::size_t colon = line.find(':');
      const std::string_view name = std::string_view(line).substr(0, colon);
      if (colon == std::string::npos || !detail::is_token(name) ||
          std::ranges::any_of(line, [](char c) { return detail::is_control(c) && c != '\t'; }))
        refuse_form("has a part with a malformed header");
      fields.add(name, std::string_view(line).substr(colon + 1));
    }
    return fields;
  }

  // So that a request that is cut short after the last boundary is an error, and the connection can
  // be used again.
  task<> skip_epilogue() {
    std::size_t skipped = 0;
    while (const std::optional<std::string> more = co_await chunks_.next())
      if ((skipped += more->size()) > limits_.max_header_bytes) break;
  }

  async_generator<std::string> chunks_;
  const std::string delimiter_;
  const multipart_limits limits_;
  // The first boundary needs no line break before it, and what precedes it is skipped as content.
  std::string buffer_ = "\r\n";
  std::size_t used_ = 0;
  bool is_in_content_ = true;
  std::size_t count_ = 0;
  failure failed_;
};

async_generator<std::string> content_of(std::shared_ptr<form_reader> form, std::size_t number) {
  for (;;) {
    if (form->count() != number)
      throw std::logic_error("weft::http: read a part's body before asking for the next part");
    std::string content = co_await form->read_content();
    if (content.empty()) co_return;
    co_yield std::move(content);
  }
}

async_generator<part> parts_of(std::shared_ptr<form_reader> form, std::size_t text_limit) {
  while (std::optional<headers> fields = co_await form->next_part()) {
    part next{.headers = std::move(*fields), .body = content_of(form, form->count())};
    read_disposition(next);
    detail::body_access::set_limit(next.body, text_limit);
    detail::body_access::mark_as_request(next.body);
    co_yield std::move(next);
  }
}

}  // namespace

async_generator<part> request::parts(multipart_limits limits) {
  const std::string boundary = boundary_in(headers.get("Content-Type").value_or(""));
  const std::size_t text_limit = detail::body_access::limit(body);
  return parts_of(std::make_shared<form_reader>(body.chunks(), boundary, limits), text_limit);
}

}  // namespace weft::http
