// A body that is a file: the kernel sends it to a plain socket, and it is read for anything else.
#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include <weft/io/http.h>
#include <weft/test/support/certificates.h>
#include <weft/test/support/http_server.h>
#include <weft/test/support/io.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test::raw_http;

// More than a loopback socket holds, so that the server has to wait.
const std::string content = test::pattern(12'000'000);

std::uint64_t number(request& asked, std::string_view name) {
  return std::stoull(std::string(asked.param(name)));
}

struct with_file : fixture {
  with_file() {
    test::append_to(path, content);
    routes.get("/part/{size}/{offset}", [this](request& r) -> task<response> {
      co_return plain({co_await file::open(path), number(r, "size"), number(r, "offset")});
    });
    routes.get("/static/{rest...}", http::static_files(scratch.path()));
  }

  void with_server(const std::function<task<>(address)>& client) {
    const auto both = [&]() -> task<> {
      tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
      co_await when_any(http::serve(listener, routes, options), client(listener.local_address()));
    };
    const auto note = [this](std::string_view context, auto&&) { reports.emplace_back(context); };
    test::on_each_poller(both, {.procs = 1, .on_error = note});
  }

  test::scratch_directory scratch;
  std::string path = scratch / "data";
};

TEST_CASE_FIXTURE(with_file, "any part of a file arrives whole, also as an upload") {
  std::string scheme = "http://";
  SUBCASE("plain") {}
  SUBCASE("over TLS") {
    options.tls = tls_server(test::localhost_certificate().identity());
    scheme = "https://";
  }
  with_server([&](address where) -> task<> {
    const http::client web({.tls = tls_client({.trusted = test::test_authority().public_part()})});
    const std::string origin = scheme + where.to_string();
    const std::array<std::array<std::size_t, 2>, 4> parts{
        {{0, 0}, {1, 5}, {70'000, 4097}, {content.size(), 0}}};
    for (const auto& [size, offset] : parts) {
      auto got =
          co_await web.get(origin + "/part/" + std::to_string(size) + '/' + std::to_string(offset));
      const bool is_right = co_await got.body.text() == content.substr(offset, size);
      CHECK(is_right);
    }
    http::headers range;
    range.add("Range", "bytes=100-100099");
    auto part = co_await web.get(origin + "/static/data", range);
    const bool is_the_range = co_await part.body.text() == content.substr(100, 100'000);
    CHECK(is_the_range);

    http::body upload(co_await file::open(path), 3'000'000, 7);
    auto echo = co_await web.post(origin + "/text", "text/plain", std::move(upload));
    const bool is_the_upload = co_await echo.body.text() == content.substr(7, 3'000'000);
    CHECK(is_the_upload);
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(with_file,
                  "responses around a file keep their order, and HEAD sends none of it") {
  const std::string requests = get_hello + get("/part/3/1") + "HEAD /part/3/1" + host + "\r\n" +
                               get("/part/2/0") + "GET /status/201" + host + "\r\n";
  const std::string head = "HTTP/1.1 200 OK\r\nContent-Length: ";
  const std::string last = "HTTP/1.1 201 Created\r\nContent-Length: 1\r\n\r\nx";
  const std::string expected = hello + head + "3\r\n\r\n" + content.substr(1, 3) + head +
                               "3\r\n\r\n" + head + "2\r\n\r\n" + content.substr(0, 2) + last;
  CHECK(ask(requests) == expected);
  with_server([&](address where) -> task<> {
    tcp_stream peer = co_await sending(where, requests);
    peer.shutdown();
    const std::string said = co_await test::read_everything(peer);
    CHECK(without_dates(said) == expected);
  });
}

TEST_CASE_FIXTURE(with_file, "a file that is too short is reported, and never looks whole") {
  with_server([&](address where) -> task<> {
    tcp_stream peer = co_await sending(where, get("/part/100001/11900000"));
    const result<std::string> said = co_await attempt(test::read_everything(peer));
    CHECK(said.error() == std::errc::connection_reset);
  });
  REQUIRE(reports.size() == 2);
  CHECK(reports[0] == "the response for GET \"/part/100001/11900000\" failed");
}

TEST_CASE_FIXTURE(with_file, "a client that leaves or stalls ends the sending, with no report") {
  options.max_connections = 1;
  options.stall_timeout = 200ms;
  options.drain_timeout = 0s;
  with_server([&](address where) -> task<> {
    for (const bool leaves : {true, false}) {
      tcp_stream peer = co_await sending(where, get("/static/data"));
      co_await read_through(peer, "\r\n\r\n");
      if (leaves) peer.close();
      // It is accepted only once the server has let go of the other.
      tcp_stream next = co_await sending(where, get_hello);
      const std::string said = co_await read_through(next, "hello");
      CHECK(said == hello);
    }
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(with_file, "it is read as any body is") {
  run([&]() -> task<> {
    http::body whole(co_await file::open(path), 200'000, 9);
    CHECK(whole.size() == 200'000);
    const bool is_right = co_await whole.text() == content.substr(9, 200'000);
    CHECK(is_right);
    http::body large(co_await file::open(path), 200'000);
    const result<std::string> refused = co_await attempt(large.text(199'999));
    CHECK(refused.error() == http::errc::body_too_large);
  });
}

}  // namespace
