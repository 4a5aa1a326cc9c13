#include <weft/io/http/client.h>

#include <stdexcept>
#include <utility>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/client/round_trip.h>
#include <weft/io/http/internal/text.h>

namespace weft::http {
namespace {

bool is_redirect(int status) noexcept {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

bool turns_into_get(int status, std::string_view method) noexcept {
  return status == 303 ? method != "HEAD" : status < 303 && method == "POST";
}

template <std::predicate<const std::string&> Wanted>
void keep_only(headers& fields, Wanted wanted) {
  headers kept;
  for (const field each : fields)
    if (wanted(detail::lowered(each.name))) kept.add(each.name, each.value);
  fields = std::move(kept);
}

// Any header at all may hold a credential, so it is the harmless ones that are listed. Without
// its condition a Range could join two versions of a file, and a PUT overwrite another's.
bool may_cross_origins(const std::string& name) {
  return name == "accept" || name.starts_with("accept-") || name.starts_with("content-") ||
         name == "range" || name.starts_with("if-") || name == "user-agent";
}

url redirect_target(const url& from, std::string_view location) {
  const std::string what = "follow the redirect from " + from.origin();
  try {
    url to = from.resolve(location);
    if (from.secure() && !to.secure())
      throw std::system_error(errc::bad_redirect, what + " (it leads from https to http)");
    return to;
  } catch (const std::invalid_argument& why) {
    throw std::system_error(errc::bad_redirect, what + " (" + why.what() + ')');
  }
}

// It gives a streamed body its size, and must agree with that of any other.
void apply_content_length(client_request& request) {
  if (!request.headers.contains("Content-Length")) return;
  for (const std::string_view stated : request.headers.get_all("Content-Length")) {
    const std::optional<std::uint64_t> length = detail::to_number(stated);
    const std::optional<std::uint64_t> size = request.body.size();
    if (!length || (size && size != length))
      throw std::invalid_argument(
          "weft::http::client: the Content-Length " + detail::quote(stated) +
          (length ? " is not the body's, which is " + std::to_string(*size) : " is no number"));
    if (!size) detail::body_access::replace(request.body, request.body.chunks(), length);
  }
}

task<client_response> send_following_redirects(std::shared_ptr<detail::connection_pool> pool,
                                               client_request given) {
  const client_options& options = pool->options;
  if (!detail::is_token(given.method) || given.method == "CONNECT")
    throw std::invalid_argument("weft::http::client: it cannot send the method " +
                                detail::quote(given.method));
  if (detail::body_access::was_read(given.body))
    throw std::logic_error("weft::http::client: the body of the request has been read already");
  apply_content_length(given);
  detail::outgoing request = detail::prepare(std::move(given), options);

  for (std::size_t followed = 0;; ++followed) {
    client_response got = co_await detail::round_trip(pool, request);
    if (!is_redirect(got.status) || options.max_redirects == 0) co_return got;
    const std::optional<std::string_view> location = got.headers.get("Location");
    if (!location || location->empty()) co_return got;

    if (turns_into_get(got.status, request.method)) {
      request.method = "GET";
      request.content = std::make_shared<body>();
      keep_only(request.fields,
                [](const std::string& name) { return !name.starts_with("content-"); });
    } else if (detail::body_access::whole(*request.content) == nullptr) {
      co_return got;
    }
    const std::string origin = request.to.origin();
    if (followed == options.max_redirects)
      throw std::system_error(errc::too_many_redirects, "follow the redirect from " + origin);
    request.to = redirect_target(request.to, *location);
    if (request.to.origin() != origin) keep_only(request.fields, may_cross_origins);
    request.use_credentials();
  }
}

}  // namespace

client::client(client_options options) {
  detail::require_positive("max_header_bytes", options.max_header_bytes);
  detail::require_positive("connect_timeout", options.connect_timeout);
  detail::require_positive("header_timeout", options.header_timeout);
  detail::require_positive("stall_timeout", options.stall_timeout);
  if (options.total_timeout) detail::require_positive("total_timeout", *options.total_timeout);
  pool_ = std::make_shared<detail::connection_pool>(std::move(options));
}

task<client_response> client::send(client_request request) const {
  return send_following_redirects(pool_, std::move(request));
}

task<client_response> client::get(std::string_view url, headers fields) const {
  return send({.url = std::string(url), .headers = std::move(fields)});
}

task<client_response> client::head(std::string_view url, headers fields) const {
  return send({.method = "HEAD", .url = std::string(url), .headers = std::move(fields)});
}

task<client_response> client::post(std::string_view url, std::string_view content_type,
                                   body content) const {
  client_request request{.method = "POST", .url = std::string(url), .body = std::move(content)};
  request.headers.add("Content-Type", content_type);
  return send(std::move(request));
}

}  // namespace weft::http
