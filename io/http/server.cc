#include <weft/io/http/server.h>

#include <algorithm>

#include <weft/io/http/internal/server/serve_peer.h>
#include <weft/io/net/internal/descriptor_share.h>
#include <weft/sched/executor/internal/handler_mark.h>
#include <weft/sched/stats.h>

namespace weft::http {
namespace {

// With none, the listener follows the limit on descriptors.
std::optional<std::size_t> connection_limit(const server_options& options) {
  constexpr std::size_t most_by_default = 100'000;
  if (options.max_connections) return options.max_connections;
  if (weft::detail::descriptor_share::of_servers().size() <= most_by_default) return std::nullopt;
  return most_by_default;
}

}  // namespace

task<> serve(tcp_listener& listener, handler respond, server_options options) {
  detail::service with(respond, std::move(options), std::min(2 * procs() - 1, 63U));
  const auto serve_one = [&with](tcp_stream peer) {
    return detail::serve_peer(weft::detail::transport(std::move(peer)), with);
  };
  const serve_options limits{
      .max_connections = connection_limit(with.options),
      .drain_timeout = with.options.drain_timeout,
      .keep_listening = with.options.keep_listening,
      .on_full = [&with] { with.make_room(); },
      .on_drain = [&with] { with.drain(); },
  };
  co_await with.run(listener.serve(serve_one, limits));
}

task<> detail::serve_alone(weft::detail::transport peer, handler respond, server_options options) {
  service with(respond, std::move(options), 1);
  const weft::detail::handler_mark as_handler;
  co_await with.run(serve_peer(std::move(peer), with));
}

}  // namespace weft::http
