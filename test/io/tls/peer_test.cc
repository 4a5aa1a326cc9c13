// What other TLS implementations do and weft's own does not: resuming, asking to renegotiate, and
// sending tickets unasked. The peer is OpenSSL with its own defaults, on weft's record pump.
#include <doctest/doctest.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <ctime>
#include <memory>
#include <string>
#include <utility>

#include <weft/io/stream/buffered_reader.h>
#include <weft/io/stream/memory_stream.h>
#include <weft/io/tls.h>
#include <weft/io/tls/internal/connection.h>
#include <weft/io/tls/internal/context.h>
#include <weft/test/support/certificates.h>
#include <weft/test/support/io.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/stream_conformance.h>
#include <weft/test/support/tcp.h>

namespace {

std::atomic<std::time_t> clock_offset = 0;

}  // namespace

// Takes the place of the C library's, which is what certificates are checked against.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" std::time_t time(std::time_t* into) noexcept {
  const std::time_t shifted =
      std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()) + clock_offset;
  if (into != nullptr) *into = shifted;
  return shifted;
}

namespace {

using namespace std::chrono_literals;
using namespace weft;
using detail::openssl_ptr;
using test::certificate;

tls_client trusting_client() {
  return tls_client({.trusted = test::test_authority().public_part()});
}

struct foreign_peer {
  foreign_peer(const SSL_METHOD* side, const tls_identity& identity, int newest)
      : context(SSL_CTX_new(side)) {
    SSL_CTX_set_max_proto_version(context.get(), newest);
    detail::use_identity(context.get(), identity);
  }

  // `session` lives as long as the stream.
  template <stream S>
  task<tls_stream> handshake(S raw, void (*set_side)(SSL*), SSL_SESSION* ticket = nullptr) {
    openssl_ptr<SSL> made(SSL_new(context.get()));
    session = made.get();
    set_side(session);
    if (ticket != nullptr) SSL_set_session(session, ticket);
    const auto connection = std::make_shared<detail::tls_connection>(
        detail::transport(std::move(raw)), std::move(made), nullptr, "weft");
    return connection->handshake(connection);
  }

  openssl_ptr<SSL_CTX> context;
  SSL* session = nullptr;
};

foreign_peer foreign_server(int newest) {
  return {TLS_server_method(), test::localhost_certificate().identity(), newest};
}

struct returning_client {
  // Gives the subject that the server verified, and keeps the newest ticket.
  task<std::string> visit(const tls_server& server) {
    auto raw = memory_stream::pair();
    const auto serve = [&]() -> task<std::string> {
      tls_stream served = co_await server.handshake(std::move(raw.second));
      co_await served.close();
      co_return served.session().peer_subject;
    };
    const auto call = [&]() -> task<> {
      tls_stream calling =
          co_await own.handshake(std::move(raw.first), SSL_set_connect_state, ticket.get());
      co_await test::read_everything(calling);
      co_await calling.close();
      resumed = SSL_session_reused(own.session) == 1;
      ticket.reset(SSL_get1_session(own.session), SSL_SESSION_free);
    };
    auto both = co_await when_all(serve(), attempt(call()));
    co_return std::get<0>(both);
  }

  foreign_peer own;
  std::shared_ptr<SSL_SESSION> ticket;
  bool resumed = false;
};

TEST_CASE("a session can be resumed until a certificate in the client's chain expires") {
  const certificate root("staff");
  const certificate lasting = root.issue("lasting", "", 9);
  const tls_server server(test::localhost_certificate().identity(),
                          {.client_authorities = lasting.public_part()});
  constexpr std::time_t day = 86400;
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    for (const auto& [own_days, issuers_days] : {std::pair(2, 5), std::pair(5, 2)}) {
      CAPTURE(version);
      CAPTURE(own_days);
      clock_offset = 0;
      const certificate user =
          lasting.issue("team", "", issuers_days).issue("user", "DNS:user.test", own_days);
      returning_client client{{TLS_client_method(), user.identity(), version}, nullptr};
      const auto visit = [&] { return run([&] { return attempt(client.visit(server)); }); };
      // A ticket itself lasts for two hours.
      clock_offset = 2 * day - 600;
      CHECK(visit().value() == "CN=user");
      for (int times = 0; times < 2; ++times) {
        CHECK(visit().value() == "CN=user");
        CHECK(client.resumed);
      }
      clock_offset = 2 * day + 600;
      CHECK(visit().error() == tls_errc::expired);
    }
  }
  clock_offset = 0;
}

TEST_CASE("a reader refuses a renegotiation at once, also through a pipe that holds seven bytes") {
  for (const std::size_t capacity : {7, 65536}) {
    run(
        [capacity]() -> task<> {
          foreign_peer other = foreign_server(TLS1_2_VERSION);
          auto raw = memory_stream::pair(capacity);
          auto ends =
              co_await when_all(trusting_client().handshake(std::move(raw.first), "localhost"),
                                other.handshake(std::move(raw.second), SSL_set_accept_state));
          const auto ask = [&]() -> task<std::error_code> {
            SSL_renegotiate(other.session);
            co_await std::get<1>(ends).write_all("with the request before it");
            const auto answer = co_await attempt(test::read_everything(std::get<1>(ends)));
            co_return answer.error();
          };
          const auto both =
              co_await when_any(ask(), attempt(test::read_everything(std::get<0>(ends))));
          CHECK(std::get<0>(both) == make_error_code(tls_errc::protocol));
        },
        test::one_thread);
  }
}

TEST_CASE("a reader that meets a forged record tells its peer") {
  run(
      []() -> task<> {
        test::connection raw = co_await test::connected_pair();
        const int beneath = raw.far.native_handle();
        foreign_peer other = foreign_server(TLS1_3_VERSION);
        auto ends = co_await when_all(trusting_client().handshake(std::move(raw.near), "localhost"),
                                      other.handshake(std::move(raw.far), SSL_set_accept_state));
        const std::string forged = std::string("\x17\x03\x03\x00\x20", 5) + std::string(32, 'x');
        REQUIRE(write(beneath, forged.data(), forged.size()) > 0);
        const auto both = co_await when_all(attempt(test::read_everything(std::get<0>(ends))),
                                            attempt(test::read_everything(std::get<1>(ends))));
        CHECK(std::get<0>(both).error() == tls_errc::protocol);
        CHECK(std::get<1>(both).error() == tls_errc::refused);
      },
      test::one_thread);
}

const std::string message = test::pattern(100'000);

// The client has written the message, most of which waits for room, and has a ticket unread.
task<std::pair<tls_stream, tls_stream>> after_upload() {
  tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
  listener.set_receive_buffer_size(16'384);
  test::connection raw = co_await test::connect_to(listener);
  raw.near.set_send_buffer_size(200'000);
  foreign_peer other = foreign_server(TLS1_3_VERSION);
  auto [client, server] =
      co_await when_all(trusting_client().handshake(std::move(raw.near), "localhost"),
                        other.handshake(std::move(raw.far), SSL_set_accept_state));
  co_await server.write_all("!");
  co_await client.write_all(message);
  co_return std::pair(std::move(client), std::move(server));
}

TEST_CASE("what was written before close arrives although a ticket is unread, or close fails") {
  test::on_each_poller([]() -> task<> {
    auto taken = co_await after_upload();
    const auto both = co_await when_all(taken.first.close(), test::read_everything(taken.second));
    CHECK((std::get<1>(both) == message));

    auto dropped = co_await after_upload();
    detail::transport(std::move(dropped.second)).abort();
    const result<> closed = co_await attempt(dropped.first.close());
    CHECK(test::message_of(closed).c_str() == doctest::Contains("has not acknowledged"));

    auto interrupted = co_await after_upload();
    const result<> waited = co_await attempt(timeout(50ms, interrupted.first.close()));
    CHECK(waited.error() == std::errc::timed_out);
  });
}

TEST_CASE("close does not fail for a peer that had everything and left before close_notify") {
  test::on_each_poller([]() -> task<> {
    auto ends = co_await after_upload();
    buffered_reader in(std::move(ends.second));
    CHECK((co_await in.read_exact(message.size()) == message));
    co_await in.close();
    CHECK(co_await attempt(ends.first.close()));
  });
}

TEST_CASE("a server that says nothing is given up on") {
  CHECK(tls_client_options().handshake_timeout.length() == 10s);
  const tls_client client({.insecure_skip_verification = true, .handshake_timeout = 1ms});
  auto raw = memory_stream::pair();
  CHECK_THROWS_AS(run([&] { return client.handshake(std::move(raw.first), "a.test"); }), timed_out);
  CHECK_THROWS_AS(tls_client({.handshake_timeout = 0s}), std::invalid_argument);
}

}  // namespace
