#include <weft/io/http/internal/client/round_trip.h>

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/client/call.h>
#include <weft/io/http/internal/client/proxies.h>
#include <weft/io/http/internal/gzip.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/time/sleep.h>

namespace weft::http::detail {
namespace {

// A call whose response has a body still to be read.
class lease {
 public:
  explicit lease(std::shared_ptr<call> unfinished) noexcept : call_(std::move(unfinished)) {}
  lease(lease&&) noexcept = default;
  ~lease() {
    if (call_ != nullptr) call_->abandon();
  }

  call* operator->() const noexcept { return call_.get(); }
  void release() noexcept { call_ = nullptr; }

 private:
  std::shared_ptr<call> call_;
};

async_generator<std::string> rest_of_body(std::string first, lease given,
                                          std::shared_ptr<body_extras> extras) {
  // As a local it goes when the body fails, and not only with the generator.
  lease from = std::move(given);
  if (!first.empty()) co_yield std::move(first);
  for (bool more = true; more;) {
    body_piece piece = co_await from->read_piece(extras->read_at_once);
    more = !piece.is_last;
    if (!more) from.release();
    for (const field each : piece.trailers) extras->trailers.add(each.name, each.value);
    if (!piece.content.empty()) co_yield std::move(piece.content);
  }
}

// In the order in which they were applied. False if one is unknown.
bool add_codings(std::string_view list, std::vector<coding>& to) {
  constexpr std::size_t most_codings = 5;
  while (!list.empty()) {
    const std::string name = lowered(trimmed(take_until(list, ',')));
    if (name.empty() || name == "identity" || name == "none") continue;
    if (name != "gzip" && name != "x-gzip" && name != "deflate") return false;
    to.push_back(name == "deflate" ? coding::deflate : coding::gzip);
  }
  return to.size() <= most_codings;
}

// A few bytes that were coded several times can keep zlib at work for hours, and give nothing.
async_generator<std::string> bounded(async_generator<std::string> decoded, std::uint64_t most,
                                     time_point end) {
  while (std::optional<std::string> piece = co_await timeout(end, decoded.next())) {
    if (piece->size() > most) throw std::system_error(errc::body_too_large, "decompress a body");
    most -= piece->size();
    co_yield std::move(*piece);
  }
}

void decode(client_response& got, std::string_view transfer_codings, const outgoing& request,
            std::size_t most_between) {
  std::vector<coding> codings;
  if (request.asks_for_gzip && got.headers.contains("Content-Encoding") && got.body.size() != 0) {
    bool are_known = true;
    for (const std::string_view list : got.headers.get_all("Content-Encoding"))
      are_known = are_known && add_codings(list, codings);
    if (!are_known) codings.clear();
    if (!codings.empty()) got.headers.remove("Content-Encoding").remove("Content-Length");
  }
  if (!add_codings(transfer_codings, codings)) {
    throw std::system_error(errc::unsupported_coding,
                            "read " + quote(transfer_codings) + " from " + request.to.origin());
  }
  for (; !codings.empty(); codings.pop_back()) {
    async_generator<std::string> decoded = decode_chunks(got.body.chunks(), codings.back());
    const bool is_last = codings.size() == 1;
    if (!is_last || request.end != time_point::max())
      decoded = bounded(std::move(decoded), is_last ? UINT64_MAX : most_between, request.end);
    body_access::replace(got.body, std::move(decoded), std::nullopt);
  }
}

client_response take_response(response_head head, std::shared_ptr<call> made,
                              const outgoing& request, const client_options& options) {
  client_response got{
      {head.status, std::move(head.fields), {}}, request.to.to_string(), head.version};
  if (head.first.is_last) {
    got.body = std::move(head.first.content);
    if (!head.first.trailers.empty()) got.body.trailers() = std::move(head.first.trailers);
  } else {
    body_access::replace(got.body,
                         rest_of_body(std::move(head.first.content), lease(std::move(made)),
                                      body_access::extras(got.body)),
                         head.length);
  }
  decode(got, head.transfer_codings, request, options.max_body_bytes);
  body_access::set_limit(got.body, options.max_body_bytes);
  return got;
}

bool is_safe_to_repeat(std::string_view method) noexcept {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
}

}  // namespace

std::optional<std::uint64_t> outgoing::stated_length() const noexcept {
  const std::optional<std::uint64_t> size = content->size();
  if (fields.contains("Content-Length")) return size;
  const bool expects_body = method == "POST" || method == "PUT" || method == "PATCH";
  return size != 0 || expects_body ? size : std::nullopt;
}

void outgoing::use_credentials() {
  if (!to.credentials().empty() && !fields.contains("Authorization"))
    fields.add("Authorization", basic_authorization(to));
}

outgoing prepare(client_request given, const client_options& options) {
  const std::optional<duration> total =
      given.total_timeout ? given.total_timeout : options.total_timeout;
  outgoing made{
      std::move(given.method), url(given.url), std::move(given.headers),
      std::allocate_shared<body>(weft::detail::cached_allocator<body>(), std::move(given.body)),
      total ? total->after(now()) : time_point::max()};
  made.use_credentials();
  made.asks_for_gzip = options.decompress && made.method != "HEAD" &&
                       !made.fields.contains("Accept-Encoding") && !made.fields.contains("Range");
  return made;
}

task<client_response> round_trip(std::shared_ptr<connection_pool> pool, const outgoing& request,
                                 std::optional<switched_connection>* switched) {
  constexpr int most_refusals = 8;
  reuse allowed = reuse::any;
  for (int refusals = 0;;) {
    auto made = std::allocate_shared<call>(weft::detail::cached_allocator<call>(),
                                           co_await pool->begin(request, allowed), pool->options,
                                           request.end);
    result<response_head> head = co_await attempt(made->begin(request));
    if (head && head->status == 101) {
      switched->emplace(made->over().take_connection());
      co_return client_response{{101, std::move(head->fields)}, request.to.to_string()};
    }
    if (head) co_return take_response(std::move(*head), std::move(made), request, pool->options);

    if (body_access::was_read(*request.content)) head.value();
    if (head.error() == errc::refused && ++refusals <= most_refusals) {
      if (refusals <= 2) continue;
      // A server that is busy needs time, and one that takes a few requests on each connection
      // would let others go first again.
      co_await sleep(wait_limits{std::chrono::milliseconds(5 << refusals), request.end}.next());
      allowed = reuse::none;
      continue;
    }
    // The socket's own ETIMEDOUT means a dead connection, and not a slow server.
    if (std::exchange(allowed, reuse::only_shared) != reuse::any ||
        !is_safe_to_repeat(request.method) || !made->over().found_it_stale() ||
        head.error() == weft::detail::timeout_code())
      head.value();
  }
}

}  // namespace weft::http::detail
