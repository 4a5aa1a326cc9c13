#include <weft/io/http/compress.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/gzip.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/text.h>

namespace weft::http {
namespace {

using detail::body_access;

// RFC 9110, section 12.5.3.
bool accepts_gzip(const headers& fields) {
  bool by_wildcard = false;
  for (std::string_view list : fields.get_all("Accept-Encoding")) {
    while (!list.empty()) {
      std::string_view entry = detail::take_until(list, ',');
      const std::string coding = detail::lowered(detail::trimmed(detail::take_until(entry, ';')));
      const std::string weight = detail::take_parameter(entry).value;
      const bool is_wanted = weight.empty() || weight.find_first_not_of("0.") != std::string::npos;
      if (coding == "gzip" || coding == "x-gzip") return is_wanted;
      if (coding == "*") by_wildcard = is_wanted;
    }
  }
  return by_wildcard;
}

bool is_text(std::string_view content_type) {
  const std::string type = detail::lowered(detail::trimmed(detail::take_until(content_type, ';')));
  if (type.starts_with("text/")) return type != "text/event-stream";
  return type.ends_with("+json") || type.ends_with("+xml") || type == "application/json" ||
         type == "application/x-ndjson" || type == "application/xml" ||
         type == "application/javascript" || type == "application/wasm" || type == "font/ttf" ||
         type == "font/otf";
}

bool is_worth_compressing(const response& answer, std::size_t min_bytes) {
  const int status = answer.status;
  const bool is_large =
      answer.body.size().value_or(UINT64_MAX) >= std::max<std::size_t>(min_bytes, 1);
  // The whole of a range may be.
  return status >= 200 && status != 204 && status != 205 && status != 304 &&
         (is_large || status == 206) && is_text(answer.headers.get("Content-Type").value_or("")) &&
         !answer.headers.contains("Content-Encoding") &&
         !detail::any_lists(answer.headers, "Cache-Control", "no-transform");
}

// A strong tag promises the same bytes, and a range would be one of the plain ones.
void weaken_tag(headers& fields) {
  if (const auto tag = fields.get("ETag"); tag && !tag->starts_with("W/"))
    fields.set("ETag", "W/" + std::string(*tag));
}

void vary_by_encoding(headers& fields) {
  if (!detail::any_lists(fields, "Vary", "Accept-Encoding")) fields.add("Vary", "Accept-Encoding");
}

void compress_body(body& content, int level) {
  // More than this is compressed as it is sent, so that others get their turns meanwhile.
  constexpr std::size_t most_at_once = 64 * 1024;
  const std::string* const whole = body_access::whole(content);
  if (whole != nullptr && whole->size() <= most_at_once && !body_access::has_trailers(content)) {
    content = detail::gzip_whole(*whole, level);
    return;
  }
  const bool is_live = !content.size();
  auto plain = whole != nullptr ? content.chunks() : body_access::pieces_to_send(content);
  body_access::replace(content, detail::gzip_chunks(std::move(plain), level, is_live), {});
}

task<response> answer_compressed(compress_options options, request& asked, const handler& next) {
  response answer = co_await next(asked);
  // A cache copies the fields of a 304 onto what it has stored.
  if (answer.status == 304) {
    const std::string weak = "W/" + std::string(answer.headers.get("ETag").value_or(""));
    if (detail::any_lists(asked.headers, "If-None-Match", weak)) {
      weaken_tag(answer.headers);
      vary_by_encoding(answer.headers);
    }
  }
  if (!is_worth_compressing(answer, options.min_bytes)) co_return answer;
  vary_by_encoding(answer.headers);
  if (answer.status == 206 || !accepts_gzip(asked.headers)) co_return answer;
  compress_body(answer.body, options.level);
  answer.headers.remove("Content-Length").remove("Accept-Ranges").add("Content-Encoding", "gzip");
  weaken_tag(answer.headers);
  co_return answer;
}

}  // namespace

middleware compress(compress_options options) {
  if (options.level < 1 || options.level > 9)
    throw std::invalid_argument("weft::http::compress: the level must be from 1 to 9");
  return [options](request& asked, const handler& next) {
    return answer_compressed(options, asked, next);
  };
}

}  // namespace weft::http
