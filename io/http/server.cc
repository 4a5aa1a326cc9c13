#include <weft/io/http/server.h>

#include <cstdint>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/server_connection.h>
#include <weft/io/net/internal/descriptor_share.h>
#include <weft/io/tls/errors.h>
#include <weft/sched/executor/internal/handler_mark.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/time/sleep.h>

namespace weft::http {
namespace {

using detail::server_connection;
using detail::transport;

void check_options(const server_options& options) {
  detail::require_positive("max_header_bytes", options.max_header_bytes);
  detail::require_positive("max_connections", options.max_connections.value_or(1));
  detail::require_positive("header_timeout", options.header_timeout);
  detail::require_positive("stall_timeout", options.stall_timeout);
  detail::require_positive("idle_timeout", options.idle_timeout);
}

// With none, the listener follows the limit on descriptors.
std::optional<std::size_t> connection_limit(const server_options& options) {
  constexpr std::size_t most_by_default = 100'000;
  if (options.max_connections) return options.max_connections;
  if (weft::detail::descriptor_share::of_servers().size() <= most_by_default) return std::nullopt;
  return most_by_default;
}

task<> after_grace(const detail::service& with) {
  co_await with.draining.wait();
  co_await sleep(with.idle_grace());
}

task<> serve_plain(transport peer, detail::service with) {
  server_connection connection(std::move(peer), with, nullptr);
  co_await connection.run();
}

task<> serve_secure(transport peer, detail::service with) {
  auto first =
      co_await when_any(attempt(with.options.tls->handshake(std::move(peer))), after_grace(with));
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
  server_connection connection(transport(std::move(*secured).value()), with, &session);
  co_await connection.run();
}

task<> serve_peer(transport peer, detail::service with) {
  return (with.options.tls ? serve_secure : serve_plain)(std::move(peer), with);
}

}  // namespace

task<> serve(tcp_listener& listener, handler respond, server_options options) {
  check_options(options);
  // One for each of the listener's shards, which have an event `draining` each.
  struct alignas(64) padded_event : event {};
  std::vector<padded_event> crowded(31);
  const auto make_room = [&] {
    for (event& each : crowded) {
      each.set();
      each.reset();
    }
  };
  const auto serve_one = [&](tcp_stream peer, event& draining) {
    const event& own = crowded[reinterpret_cast<std::uintptr_t>(&draining) % crowded.size()];
    return serve_peer(transport(std::move(peer)), {respond, options, draining, own});
  };
  const serve_options limits{connection_limit(options), options.drain_timeout,
                             options.keep_listening, make_room};
  co_await listener.serve(serve_one, limits);
}

task<> detail::serve_alone(transport peer, handler respond, server_options options) {
  check_options(options);
  const event never;
  const service with{respond, options, never, never};
  const weft::detail::handler_mark as_handler;
  // In a G of its own, so that the caller is not left with the task_locals of the last request.
  co_await when_all(serve_peer(std::move(peer), with));
}

}  // namespace weft::http
