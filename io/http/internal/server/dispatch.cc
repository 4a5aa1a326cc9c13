#include <weft/io/http/internal/server/dispatch.h>

#include <atomic>
#include <stdexcept>
#include <string>
#include <utility>

#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/error_response.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/executor/yield.h>

namespace weft::http::detail {

task<response> overloaded() {
  response refusal = bare_error(503);
  refusal.headers.add("Retry-After", "1");
  co_return refusal;
}

task<response> call_within_limit(service& with, request& asked) {
  std::size_t seen = with.requests.load(std::memory_order_relaxed);
  do {
    if (seen >= with.options.max_requests) co_return co_await overloaded();
  } while (!with.requests.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed));
  const struct counted {
    ~counted() { in.fetch_sub(1, std::memory_order_relaxed); }
    std::atomic<std::size_t>& in;
  } until_return{with.requests};
  co_return co_await with.respond(asked);
}

void check_response(const response& answer, const request& asked) {
  if (answer.status == 101 && asked.version() == version::v1_1) {
    const body_extras* const extras = body_access::find_extras(answer.body);
    if (extras != nullptr && extras->successor) return;
  }
  if (answer.status == 101)
    throw std::logic_error("weft::http: a 101 must come from upgrade(), and keep its body");
  if (answer.status < 200 || answer.status > 599)
    throw std::logic_error("weft::http: a response cannot have the status " +
                           std::to_string(answer.status));
  if (body_access::was_read(answer.body))
    throw std::logic_error("weft::http: the body of a response has been read already");
}

task<failure> explain_cancellation() {
  co_await yield();
  co_return failure::system(std::make_error_code(std::errc::operation_canceled),
                            "weft::http: what the handler waited for was cancelled");
}

response answer_for(const failure& why, const request& asked) {
  std::optional<response> meant = response_meant_by(why);
  if (!meant) {
    report("the handler", asked, why);
    return bare_error(500);
  }
  report_later_errors(asked, why);
  return std::move(*meant);
}

void adopt_body(request& asked, const service& with) noexcept {
  body_access::set_limit(asked.body, with.options.max_body_bytes);
  body_access::mark_as_request(asked.body);
}

response_framing frame_response(response& answer, bool is_to_head) {
  if (answer.status == 205) answer.body = {};
  const bool has_body = answer.status != 101 && answer.status != 204 && answer.status != 304;
  response_framing made{has_body && !is_to_head, has_body, answer.body.size()};
  // An answer to HEAD may have left its body out, as a proxy's does. Then only the handler knows
  // what GET would give, and no other length may be stated (RFC 9110, section 8.6).
  if (is_to_head && made.length == 0) {
    made.length = to_number(answer.headers.get("Content-Length").value_or(""));
    made.describes_body = has_body && made.length;
  }
  return made;
}

void response_log::tell(const request& asked, std::uint64_t bytes, bool is_whole) noexcept try {
  const time_point began = *std::exchange(began_, std::nullopt);
  options_.on_response(asked, {status, bytes, now() - began, is_whole});
} catch (...) {
  report("on_response", asked, failure::current());
}

}  // namespace weft::http::detail
