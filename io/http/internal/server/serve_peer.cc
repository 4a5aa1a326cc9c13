#include <weft/io/http/internal/server/serve_peer.h>

#include <optional>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/h1/server_connection.h>
#include <weft/io/http/internal/http2.h>
#include <weft/io/tls/errors.h>
#include <weft/io/tls/internal/alpn_access.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/time/sleep.h>

namespace weft::http::detail {
namespace {

task<> after_grace(const service& with) {
  co_await with.draining.wait();
  co_await sleep(with.idle_grace());
}

task<> serve_secure(transport peer, service& with) {
  const std::string_view& offered = with.speaks_http2() ? alpn_of_both : alpn_of_http1;
  auto first = co_await when_any(
      attempt(weft::detail::alpn_access::handshake(*with.options.tls, std::move(peer), offered)),
      after_grace(with));
  std::optional<result<tls_stream>>& secured = std::get<0>(first);
  if (!secured) co_return;
  if (!*secured) {
    // Clients that merely go away are too common to report.
    const std::error_code why = secured->error();
    if (why.category() == tls_category() && why != tls_errc::truncated)
      report_error("a client could not connect", secured->exception());
    co_return;
  }
  const tls_session session = secured->value().session();
  transport stream(std::move(*secured).value());
  if (session.alpn == "h2")
    co_await serve_http2(std::move(stream), {}, with, &session);
  else
    co_await serve_http1(std::move(stream), with, &session);
}

}  // namespace

task<> serve_peer(transport peer, service& with) {
  return with.options.tls ? serve_secure(std::move(peer), with)
                          : serve_http1(std::move(peer), with, nullptr);
}

}  // namespace weft::http::detail
