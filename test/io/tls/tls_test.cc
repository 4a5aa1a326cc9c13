#include <weft/io/tls.h>

#include <doctest/doctest.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include <weft/io/stream/memory_stream.h>
#include <weft/sched/cancel/scope.h>
#include <weft/test/support/certificates.h>
#include <weft/test/support/migration.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/stream_conformance.h>
#include <weft/test/support/tcp.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using doctest::Contains;
using test::certificate;
using test::localhost_certificate;
using test::test_authority;
using tls_pair = std::pair<tls_stream, tls_stream>;

tls_client_options trusting() { return {.trusted = test_authority().public_part()}; }
tls_server local_server(const tls_server_options& options = {}) {
  return tls_server(localhost_certificate().identity(), options);
}

template <stream S>
task<tls_pair> secure(tls_client client, tls_server server, std::pair<S, S> raw) {
  auto ends = co_await when_all(client.handshake(std::move(raw.first), "localhost"),
                                server.handshake(std::move(raw.second)));
  co_return tls_pair(std::move(std::get<0>(ends)), std::move(std::get<1>(ends)));
}

task<tls_pair> secure_in_memory(std::size_t capacity = 65536) {
  return secure(tls_client(trusting()), local_server(), memory_stream::pair(capacity));
}

task<tls_pair> secure_over_tcp() {
  test::connection raw = co_await test::connected_pair();
  co_return co_await secure(tls_client(trusting()), local_server(),
                            std::pair(std::move(raw.near), std::move(raw.far)));
}

// In TLS 1.3 a client hears that it was refused only when it reads.
task<tls_session> greet(task<tls_stream> handshake) {
  tls_stream peer = co_await handshake;
  (void)co_await attempt(peer.write_all("!"));
  std::array<char, 1> byte{};
  co_await peer.read(byte);
  co_return peer.session();
}

struct meeting {
  result<tls_session> client;
  result<tls_session> server;
};

meeting meet(const tls_client_options& options, const tls_server& server,
             const std::string& host = "localhost") {
  const tls_client client(options);
  auto raw = memory_stream::pair();
  auto both = run(
      [&] {
        return when_all(attempt(greet(client.handshake(std::move(raw.first), host))),
                        attempt(greet(server.handshake(std::move(raw.second)))));
      },
      test::one_thread);
  return {std::move(std::get<0>(both)), std::move(std::get<1>(both))};
}

// Lets a test act on the bytes beneath a TLS stream.
struct borrowed {
  memory_stream* raw;
  auto read(mutable_buffer into) const { return raw->read(into); }
  auto write(const_buffer bytes) const { return raw->write(bytes); }
  auto write_all(const_buffer bytes) const { return raw->write_all(bytes); }
  void shutdown() const { raw->shutdown(); }
  void close() const { raw->close(); }
};

TEST_CASE("a TLS stream keeps the stream contract, in memory and over TCP on both pollers") {
  run([] { return test::check_stream([] { return secure_in_memory(); }); }, test::steady(2));
  for (const io_kind io : {io_kind::automatic, io_kind::epoll})
    run([] { return test::check_stream(secure_over_tcp); }, {.procs = 2, .io = io});
}

TEST_CASE("both sides write at once through a pipe that holds seven bytes") {
  run(
      []() -> task<> {
        tls_pair ends = co_await secure_in_memory(7);
        const std::string sent = test::pattern(20'000);
        const auto all = co_await when_all(
            test::write_and_end(ends.first, sent), test::write_and_end(ends.second, sent),
            test::read_everything(ends.first), test::read_everything(ends.second));
        CHECK((std::get<2>(all) == sent));
        CHECK((std::get<3>(all) == sent));
      },
      test::one_thread);
}

TEST_CASE("a chain through an intermediate is verified, by name or by address") {
  const certificate leaf = test_authority().issue("middle").issue(
      "leaf", "DNS:localhost,DNS:*.example.test,IP:127.0.0.1,IP:::1");
  const tls_server server(leaf.identity());
  for (const char* host : {"localhost", "LOCALHOST.", "a.example.test", "127.0.0.1", "[::1]"}) {
    CAPTURE(host);
    const meeting met = meet(trusting(), server, host);
    CHECK(met.client.value().peer_subject == "CN=leaf");
    CHECK(met.client.value().version == tls_version::v1_3);
    CHECK(leaf.public_part().content.starts_with(met.client.value().peer_certificate));
  }
  CHECK(meet(trusting(), server, "127.0.0.1").server.value().server_name.empty());
  for (const char* host : {"other.test", "example.test", "a.b.example.test", "127.0.0.2", "leaf"})
    CHECK(meet(trusting(), server, host).client.error() == tls_errc::wrong_name);
}

TEST_CASE("a host that would turn the check off is refused") {
  for (const std::string& host : {std::string(), std::string(".test"),
                                  std::string("localhost\0x", 11), std::string("localhost:443")})
    CHECK_THROWS_AS(meet(trusting(), local_server(), host).client.value(), std::invalid_argument);
}

TEST_CASE("expired, self-signed and unknown certificates are refused, and the server is told") {
  const tls_server expired(test_authority().issue("old", "DNS:localhost", -1).identity());
  const meeting late = meet(trusting(), expired);
  CHECK(late.client.error() == tls_errc::expired);
  CHECK_THROWS_WITH(late.client.value(), Contains("localhost (certificate has expired)"));
  CHECK(late.server.error() == tls_errc::refused);

  const certificate own("own", "DNS:localhost");
  const tls_server self_signed(own.identity());
  CHECK(meet(trusting(), self_signed).client.error() == tls_errc::untrusted);
  CHECK(meet({.trusted = own.public_part()}, self_signed).client.value().peer_subject == "CN=own");
  CHECK(meet({}, local_server()).client.error() == tls_errc::untrusted);

  const meeting reckless = meet({.insecure_skip_verification = true}, self_signed);
  CHECK(reckless.client.value().peer_subject.empty());
}

TEST_CASE("the server picks its certificate by SNI") {
  const tls_server server = local_server(
      {.other_identities = {test_authority().issue("second", "DNS:*.b.test").identity()},
       .alpn = {"x"}});
  tls_client_options options = trusting();
  options.alpn = {"x"};
  const meeting named = meet(options, server, "www.b.test");
  CHECK(named.client.value().peer_subject == "CN=second");
  CHECK(named.server.value().server_name == "www.b.test");
  CHECK(named.server.value().alpn == "x");
  CHECK(meet(options, server, "127.0.0.1").client.value().peer_subject == "CN=localhost");
}

TEST_CASE("ALPN takes the server's best protocol, and fails if there is none in common") {
  const tls_server server = local_server({.alpn = {"b", "a"}});
  tls_client_options options = trusting();
  CHECK(meet(options, server).client.value().alpn.empty());
  options.alpn = {"a", "b", "c"};
  CHECK(meet(options, server).client.value().alpn == "b");
  CHECK(meet(options, local_server()).client.value().alpn.empty());
  options.alpn = {"c"};
  CHECK(meet(options, server).client.error() == tls_errc::refused);
}

TEST_CASE("a client resumes its session, until the server's certificate is replaced") {
  for (const tls_version oldest : {tls_version::v1_2, tls_version::v1_3}) {
    tls_server server = local_server({.min_version = oldest});
    const tls_server copy = server;
    const auto visit = [&](const tls_client& client, const std::string& host = "localhost") {
      auto raw = memory_stream::pair();
      const auto both = [&] {
        return when_all(greet(client.handshake(std::move(raw.first), host)),
                        greet(copy.handshake(std::move(raw.second))));
      };
      return std::get<0>(run(both, test::one_thread));
    };
    const tls_client client(trusting());
    CHECK_FALSE(visit(client).resumed);
    for (int i = 0; i < 2; ++i) CHECK(visit(client).resumed);
    CHECK(visit(client).peer_subject == "CN=localhost");
    CHECK_THROWS_WITH(visit(client, "other.test"), Contains("another name"));

    const certificate renewed = test_authority().issue("renewed", "DNS:localhost");
    CHECK_THROWS_AS(server.replace_identity({renewed.public_part(), pem::text("")}),
                    std::invalid_argument);
    CHECK(visit(client).resumed);
    server.replace_identity(renewed.identity());
    CHECK(visit(client).peer_subject == "CN=renewed");

    tls_client_options never = trusting();
    never.resume_sessions = false;
    const tls_client forgetful(never);
    for (int i = 0; i < 2; ++i) CHECK_FALSE(visit(forgetful).resumed);
  }
}

TEST_CASE("a server can require a client certificate, under every name") {
  const certificate staff("staff");
  tls_server_options options{
      .other_identities = {test_authority().issue("b", "DNS:b.test").identity()},
      .client_authorities = staff.public_part()};
  tls_client_options alice = trusting();
  alice.identity = staff.issue("alice", "email:alice@example.test").identity();
  tls_client_options stranger = trusting();
  stranger.identity = localhost_certificate().identity();

  for (const char* host : {"localhost", "b.test"}) {
    CHECK(meet(alice, local_server(options), host).server.value().peer_subject == "CN=alice");
    const meeting nameless = meet(trusting(), local_server(options), host);
    CHECK(nameless.server.error() == tls_errc::untrusted);
    CHECK(nameless.client.error() == tls_errc::refused);
  }
  options.client_certificate_optional = true;
  CHECK(meet(trusting(), local_server(options)).server.value().peer_subject.empty());
  CHECK(meet(stranger, local_server(options)).server.error() == tls_errc::untrusted);
}

TEST_CASE("a stream that ends without close_notify is an error, and one that is closed is not") {
  run(
      []() -> task<> {
        std::array<char, 16> buffer{};
        tls_pair cut = co_await secure_in_memory();
        co_await cut.first.write_all("part");
        cut.first = {};
        const std::size_t count = co_await cut.second.read(buffer);
        CHECK(count == 4);
        for (int times = 0; times < 2; ++times) {
          const result<std::size_t> end = co_await attempt(cut.second.read(buffer));
          CHECK(end.error() == tls_errc::truncated);
        }
        CHECK_THROWS_AS((void)cut.first.read(buffer), std::logic_error);

        tls_pair whole = co_await secure_in_memory();
        co_await whole.first.write_all("all");
        co_await whole.first.close();
        const std::string got = co_await test::read_everything(whole.second);
        CHECK(got == "all");
      },
      test::one_thread);
}

TEST_CASE("a write that is cut short tells how far it got, and close does not then claim an end") {
  run(
      []() -> task<> {
        tls_pair ends = co_await secure_in_memory(40'000);
        const std::string large(100'000, 'x');
        std::size_t written = 0;
        const result<> sent = co_await attempt(timeout(1ms, ends.first.write_all(large, written)));
        CHECK(sent.error() == std::errc::timed_out);
        co_await ends.first.close();
        std::string buffer(100'000, '\0');
        std::size_t got = 0;
        result<std::size_t> count = co_await attempt(ends.second.read(buffer));
        while (count && count.value() != 0) {
          got += count.value();
          count = co_await attempt(ends.second.read(buffer));
        }
        CHECK(count.error() == tls_errc::truncated);
        CHECK(got == written);
      },
      test::one_thread);
}

TEST_CASE("a forged record is an error") {
  run(
      []() -> task<> {
        auto raw = memory_stream::pair();
        tls_pair ends = co_await secure(tls_client(trusting()), local_server(),
                                        std::pair(borrowed(&raw.first), borrowed(&raw.second)));
        const std::string forged = std::string("\x17\x03\x03\x00\x20", 5) + std::string(32, 'x');
        co_await raw.first.write_all(forged);
        std::array<char, 16> buffer{};
        const result<std::size_t> count = co_await attempt(ends.second.read(buffer));
        CHECK(count.error() == tls_errc::protocol);
      },
      test::one_thread);
}

TEST_CASE("a client that says nothing is given up on") {
  const tls_server server = local_server({.handshake_timeout = 1ms});
  auto raw = memory_stream::pair();
  CHECK_THROWS_AS(run([&] { return server.handshake(std::move(raw.second)); }), timed_out);
}

task<> echo_until_the_end(tls_stream& peer) {
  std::array<char, 64> buffer{};
  while (const std::size_t count = co_await peer.read(buffer))
    co_await peer.write_all(std::span(buffer).first(count));
}

task<> chat(tls_stream& peer, int& rounds) {
  for (std::array<char, 4> buffer{}; rounds < 100; ++rounds) {
    co_await peer.write_all("ping");
    // As other users of OpenSSL in the process may.
    ERR_raise(ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED);
    co_await peer.read(buffer);
    if (rounds == 50) co_await test::change_threads();
    co_await yield();
  }
  co_await peer.shutdown();
}

task<int> healthy_session() {
  tls_pair ends = co_await secure_in_memory();
  int rounds = 0;
  co_await when_all(chat(ends.first, rounds), echo_until_the_end(ends.second));
  co_return rounds;
}

task<int> failing_handshakes() {
  const tls_server server = local_server();
  int failures = 0;
  for (int i = 0; i < 100; ++i) {
    auto raw = memory_stream::pair();
    co_await raw.first.write_all("GET / HTTP/1.1\r\n\r\n");
    const result<tls_stream> shaken = co_await attempt(server.handshake(std::move(raw.second)));
    failures += shaken.error() == tls_errc::protocol ? 1 : 0;
    co_await yield();
  }
  co_return failures;
}

TEST_CASE("handshakes that fail mislead none of the sessions that migrate among their threads") {
  std::vector<task<int>> all;
  for (int i = 0; i < 8; ++i) all.push_back(i % 4 == 0 ? failing_handshakes() : healthy_session());
  for (const int count : run([&] { return when_all(std::move(all)); }, {.procs = 3}))
    CHECK(count == 100);
}

TEST_CASE("credentials that cannot be used are refused with the cause") {
  const tls_identity good = localhost_certificate().identity();
  const auto refusal = [](const tls_identity& identity, const tls_server_options& options = {}) {
    try {
      const tls_server server(identity, options);
    } catch (const std::invalid_argument& why) {
      return doctest::String(why.what());
    }
    return doctest::String("accepted");
  };
  CHECK(refusal({good.key, good.key}) == Contains("no PEM certificate"));
  CHECK(refusal({good.certificate, good.certificate}) == Contains("no PEM private key"));
  CHECK(refusal({good.certificate, test_authority().identity().key}) ==
        Contains("does not belong"));
  CHECK(refusal({pem::text(good.certificate.content.substr(0, 200)), good.key}) ==
        Contains("damaged"));
  CHECK(refusal(good, {.alpn = {""}}) == Contains("ALPN"));
  CHECK(refusal(good, {.client_certificate_optional = true}) == Contains("client_authorities"));

  tls_identity locked = localhost_certificate().identity("secret");
  CHECK(refusal(locked) == "accepted");
  locked.password.clear();
  CHECK(refusal(locked) == Contains("password"));
  CHECK_THROWS_WITH_AS(pem::file("no/such.pem"), Contains("no/such.pem"), std::system_error);
  CHECK_THROWS_AS(pem::file("."), std::system_error);
  CHECK(ERR_peek_error() == 0);
}

TEST_CASE("one PEM text may hold key and certificate, with CRLF, a BOM and blank lines") {
  const tls_identity clean = localhost_certificate().identity();
  for (const std::string& both : {clean.key.content + "\n" + clean.certificate.content,
                                  clean.certificate.content + "\n" + clean.key.content}) {
    std::string saved = "\xEF\xBB\xBF";
    for (const char c : both) saved += c == '\n' ? std::string("\r\n") : std::string(1, c);
    const tls_server server({pem::text(saved), pem::text(saved)});
    CHECK(meet(trusting(), server).client.value().peer_subject == "CN=localhost");
  }
}

}  // namespace
