// The format is in the HTML Standard, section 9.2.
#include <weft/io/http/events.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/limits.h>
#include <weft/io/http/internal/request_access.h>

namespace weft::http {
namespace {

void append_line(std::string& to, std::string_view name, std::string_view value) {
  to.append(name).append(": ").append(value) += '\n';
}

void append_label(std::string& to, std::string_view name, std::string_view value) {
  if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos)
    throw std::invalid_argument("weft::http::events: a type or an id has a line break or a NUL");
  append_line(to, name, value);
}

std::string format_event(const server_event& sent) {
  std::string text;
  text.reserve(sent.data.size() + sent.type.size() + 32);
  if (!sent.type.empty()) append_label(text, "event", sent.type);
  if (sent.id) append_label(text, "id", *sent.id);
  if (sent.retry)
    append_line(text, "retry", std::to_string(std::max<std::int64_t>(sent.retry->count(), 0)));
  for (std::string_view rest = sent.data;;) {
    const std::string_view line(
        rest.begin(), std::ranges::find_if(rest, [](char c) { return c == '\r' || c == '\n'; }));
    append_line(text, "data", line);
    rest.remove_prefix(line.size());
    if (rest.empty()) return std::move(text += '\n');
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  }
}

async_generator<std::string> format_all(async_generator<server_event> source) {
  while (const std::optional<server_event> next = co_await source.next())
    co_yield format_event(*next);
}

}  // namespace

response events(const request& asked, async_generator<server_event> source,
                events_options options) {
  if (!source) throw std::logic_error("weft::http::events: the generator was moved from");
  response made{200,
                {{"Content-Type", "text/event-stream"}, {"Cache-Control", "no-cache"}},
                format_all(std::move(source))};
  detail::body_extras& extras = *detail::body_access::extras(made.body);
  extras.ends_at = detail::request_access::draining(asked);
  if (options.heartbeat) {
    detail::require_positive("heartbeat", *options.heartbeat);
    extras.heartbeat = {*options.heartbeat, ":\n\n"};
  }
  return made;
}

}  // namespace weft::http
