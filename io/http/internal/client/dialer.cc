#include <weft/io/http/internal/client/dialer.h>

#include <chrono>
#include <stdexcept>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/http/errors.h>
#include <weft/io/http/internal/client/proxies.h>
#include <weft/io/http/internal/h1/wire.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/http2.h>
#include <weft/io/net/tcp_stream.h>
#include <weft/io/tls/internal/alpn_access.h>
#include <weft/sched/executor/blocking.h>

namespace weft::http::detail {
namespace {

using weft::detail::alpn_access;

// connect_timeout is the limit on its handshakes.
tls_client trusting_the_system() {
  return tls_client({.handshake_timeout = std::chrono::nanoseconds::max()});
}

}  // namespace

dialer::dialer(const client_options& options)
    : options_(options),
      proxies_(options.proxies ? *options.proxies : proxy_options::from_environment()) {
  if (options.http2 == http2_use::prior_knowledge && !has_http2())
    throw std::invalid_argument("weft::http::client: weft was built without HTTP/2");
}

route dialer::route_to(const url& to, bool will_upgrade) const {
  const bool ignores_proxies = !options_.proxies && weft::detail::is_simulated();
  const bool may_use_http2 = !will_upgrade && has_http2() &&
                             (to.secure() ? options_.http2 != http2_use::never
                                          : options_.http2 == http2_use::prior_knowledge);
  route way{to, ignores_proxies ? std::nullopt : proxy_for(to, proxies_), may_use_http2};
  way.is_forwarded = way.proxy && !to.secure() && !may_use_http2 && !will_upgrade;
  return way;
}

task<tls_client> dialer::tls() {
  if (options_.tls) co_return *options_.tls;
  const auto turn = co_await making_tls_.lock();
  if (!default_tls_) default_tls_ = co_await blocking(&trusting_the_system);
  co_return *default_tls_;
}

task<transport> dialer::connect_to_proxy(const url& proxy) {
  const std::string remote = proxy.host_and_port();
  result<tcp_stream> made = co_await attempt(tcp_stream::connect(remote));
  // Whoever did not set the variable would wonder at the address.
  if (!made) throw std::system_error(made.error(), "connect to the proxy " + proxy.origin());
  transport stream(std::move(made).value());
  if (!proxy.secure()) co_return stream;
  const tls_client secure = co_await tls();
  co_return transport(co_await alpn_access::handshake(secure, std::move(stream),
                                                      std::string(proxy.host()), alpn_of_http1));
}

task<> dialer::open_tunnel(transport& through, const route& way) const {
  const std::string doing = "ask " + way.proxy->origin() + " for a tunnel to " + way.to.origin();
  wire over(through, {}, options_.max_header_bytes, doing);
  const std::string remote = way.to.host_and_port();
  over.output = "CONNECT " + remote + " HTTP/1.1\r\nHost: " + remote + "\r\n";
  if (!way.proxy->credentials().empty())
    append_field(over.output, "Proxy-Authorization", basic_authorization(*way.proxy));
  over.output += "\r\n";
  co_await over.flush({options_.stall_timeout});
  do {
    over.begin(message_kind::response_to_head);
    while (!over.parse_head())
      if (!co_await over.receive(time_point::max())) over.fail(errc::truncated);
  } while (over.message.head.status < 200);
  const int status = over.message.head.status;
  if (status >= 300)
    over.fail(errc::proxy_refused,
              (std::to_string(status) + ' ' + std::string(reason_phrase(status))).c_str());
}

task<dialer::connection> dialer::dial(const route& way) {
  const url& to = way.to;
  const std::string remote = to.host_and_port();
  std::optional<transport> stream;
  if (way.proxy)
    stream.emplace(co_await connect_to_proxy(*way.proxy));
  else
    stream.emplace(co_await tcp_stream::connect(remote));
  if (way.proxy && !way.is_forwarded) co_await open_tunnel(*stream, way);
  if (!to.secure()) co_return connection{std::move(*stream), way.may_use_http2};

  const tls_client secure = co_await tls();
  std::string_view offered = way.may_use_http2 ? alpn_of_both : alpn_of_http1;
  // The user's own list stands, unless it has a protocol that cannot be spoken now.
  if (alpn_access::has_list(secure) && (way.may_use_http2 || !alpn_access::names(secure, "h2")))
    offered = {};
  tls_stream made =
      co_await alpn_access::handshake(secure, std::move(*stream), std::string(to.host()), offered);
  const bool is_http2 = made.session().alpn == "h2";
  co_return connection{transport(std::move(made)), is_http2};
}

}  // namespace weft::http::detail
