// The client against servers that are odd, hasty or behind a proxy.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include <weft/io/http/internal/client/proxies.h>
#include <weft/io/http/internal/gzip.h>
#include <weft/test/support/http_site.h>

namespace {

using namespace std::string_literals;
using namespace weft;
using namespace test::raw_http;
using doctest::Contains;
using http::detail::gzip_whole;

const std::string ok = "HTTP/1.1 200 OK\r\n";
const std::string chunked = ok + "Transfer-Encoding: chunked\r\n\r\n";

std::string sized(const std::string& fields, const std::string& content) {
  return ok + fields + "Content-Length: " + std::to_string(content.size()) + "\r\n\r\n" + content;
}

bool says(const auto& outcome, const char* cause) {
  return outcome.failure().message().find(cause) != std::string::npos;
}

struct scripted : site {
  // Gives its origin.
  static std::string script(std::function<task<>(tcp_stream)> talk) {
    auto on = tcp_listener::bind("127.0.0.1:0");
    const std::string origin = "http://" + on.local_address().to_string();
    go([talk, on = std::move(on)]() mutable { return on.serve(talk); });
    return origin;
  }

  // The body or the error of two requests, and on how many connections they were made.
  std::string twice(const std::string& reply, std::size_t piece = 100'000, bool closes = false) {
    std::string got;
    int connections = 0;
    play([&]() -> task<> {
      const std::string origin = script([&](tcp_stream peer) -> task<> {
        ++connections;
        while (!(heard = co_await read_through(peer, "\r\n\r\n")).empty()) {
          auto pieces = cut_up(reply, piece);
          while (const auto next = co_await pieces.next()) {
            if (!co_await attempt(peer.write_all(*next))) co_return;
            co_await sleep(1ms);
          }
          if (closes) break;
        }
      });
      const http::client own(settings);
      for (int i = 0; i < 2; ++i) {
        const result<std::string> text = co_await attempt(text_of(own.get(origin)));
        got = text ? *text : text.error().message();
      }
    });
    return got + " on " + std::to_string(connections);
  }

  std::string heard;
};

TEST_CASE_FIXTURE(scripted, "what curl and browsers read is read, but its connection is not kept") {
  std::string interim;
  for (int i = 0; i < 40; ++i) interim += "HTTP/1.1 103 Early Hints\r\n\r\n";
  for (const std::size_t piece : {1, 1000}) {
    for (const std::string& sound : {sized("", "ok"), interim + sized("", "ok"),
                                     chunked + "002;x=y\r\nok\r\n0\r\nT: v\r\n\r\n"})
      CHECK(twice(sound, piece) == "ok on 1");
    for (const std::string& odd : {
             "HTTP/1.1 200 OK\nContent-Length: 2\n\nok"s,
             "\n \xEF\xBB\xBFhttp/1.2  200\r\r\nContent-Length:2\r\r\n\r\r\nok"s,
             sized("X-Flavour : plain\r\n", "ok"),
             sized("no colon\r\nbad name: x\r\nA: \x01\r\n", "ok"),
             sized("Content-Length: 2, 2\r\n", "ok"),
             ok + "Content-Length\t:\r\n 2\r\n\r\nok",
             chunked + "2 \nok\n0\n\n",
             ok + "Transfer-Encoding: chunked\r\nContent-Length: 9\r\n\r\n2\r\nok\r\n0\r\n\r\n",
             ok + "Transfer-Encoding: chunked, Chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
             sized("Transfer-Encoding: identity\r\n", "ok"),
         }) {
      CAPTURE(odd);
      CHECK(twice(odd, piece) == "ok on 2");
    }
  }
  CHECK(twice(ok + "Content-Length: many\r\n\r\nok", 1000, true) == "ok on 2");
  CHECK(twice("HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\n") == " on 2");
  for (const std::string& bad : {chunked + "2\r\nokk\r\n0\r\n\r\n", chunked + "-2\r\n",
                                 chunked + "10000000000000002\r\nok\r\n0\r\n\r\n"})
    CHECK(twice(bad) == "malformed message on 2");
}

TEST_CASE_FIXTURE(scripted, "a damaged response gives the same however its bytes are split") {
  const std::string sound = "HTTP/1.1 100 Go\r\n\r\n" + chunked + "2;x\r\nok\r\n0\r\nT: v\r\n\r\n";
  std::mt19937 random(1);
  for (int round = 0; round < test::scaled(300); ++round) {
    std::string bytes = sound;
    for (int times = 0; times < 2; ++times)
      bytes.replace(random() % bytes.size(), random() % 3, random() % 2, "\r\n :;0f"[random() % 7]);
    CAPTURE(bytes);
    REQUIRE(twice(bytes, 1 + random() % 9, true) == twice(bytes, 1000, true));
  }
}

TEST_CASE_FIXTURE(scripted, "codings are undone, with the limit on what they make") {
  const std::string once = gzip_whole("ok", 6);
  CHECK(twice(sized("Content-Encoding: gzip\r\n", once)) == "ok on 1");
  CHECK(twice(sized("Content-Encoding: x-gzip, identity\r\nContent-Encoding: GZIP\r\n",
                    gzip_whole(once, 6))) == "ok on 1");
  const std::string raw = once.substr(10, once.size() - 18);
  for (const std::string& deflated : {raw, "\x78\x9c" + raw + "\x01\x4b\x00\xdb"s})
    CHECK(twice(sized("Content-Encoding: deflate\r\n", deflated)) == "ok on 1");
  CHECK(twice(sized("Content-Encoding: none, gzip\r\n", "\x78\x9c" + raw + "\x01\x4b\x00\xdb"s)) ==
        "ok on 1");
  CHECK(twice(ok + "Transfer-Encoding: gzip\r\n\r\n" + once, 1000, true) == "ok on 2");
  CHECK(twice(sized("Content-Encoding: br\r\n", "as it is")) == "as it is on 1");
  CHECK(twice(sized("Content-Encoding: gzip\r\n", "")) == " on 1");

  settings.max_body_bytes = 100'000;
  const std::string bomb = gzip_whole(std::string(1'000'000, 'x'), 6);
  CHECK(twice(sized("Content-Encoding: gzip\r\n", bomb)) == "the body is too large on 1");
  std::string nothing;
  for (const std::string member = gzip_whole("", 1); nothing.size() < 200'000;) nothing += member;
  CHECK(twice(sized("Content-Encoding: gzip, gzip\r\n", gzip_whole(nothing, 6))) ==
        "the body is too large on 1");
  settings.decompress = false;
  CHECK(twice(sized("Content-Encoding: gzip\r\n", once)) == once + " on 1");
}

TEST_CASE_FIXTURE(scripted, "an early answer ends the call, and the upload goes on if it is read") {
  std::size_t made = 0;
  play([&]() -> task<> {
    const auto hasty = [&](bool reads) {
      return script([&, reads](tcp_stream peer) -> task<> {
        co_await read_through(peer, "\r\n\r\n");
        co_await peer.write_all(sized("", "ok"));
        if (!reads) co_await test::forever();
        heard = co_await read_through(peer, "0\r\n\r\n");
      });
    };
    CHECK(co_await text_of(web.post(hasty(true), "a/b", ticks(2, 1s))) == "ok");
    CHECK(co_await text_of(web.post(hasty(false), "a/b", flood(made))) == "ok");
    CHECK(sim::elapsed() < 1s);
    co_await sleep(1min);
    CHECK(heard == "4\r\ntick\r\n4\r\ntick\r\n0\r\n\r\n");
    CHECK(reports.empty());
    co_await web.post(hasty(true), "a/b", ticks(2, 1h));
  });
  CHECK(std::ranges::count(reports, "the body of a request failed after its response") == 1);
}

TEST_CASE_FIXTURE(site,
                  "a caller's Content-Length is honoured or refused, and credentials are sent") {
  in_each_version();
  routes.put("/field/{name}", [](request& asked) -> task<response> {
    co_await asked.body.text();
    co_return plain(asked.headers.get(asked.param("name")).value_or("none"));
  });
  routes.put("/moved", [](request& asked) { return http::redirect(*asked.query("to"), 307); });
  visit([&]() -> task<> {
    const auto put = [&](const char* length, http::body content) {
      return attempt(text_of(web.send({"PUT",
                                       url("/field/Content-Length"),
                                       {{"Content-Length", length}},
                                       std::move(content)})));
    };
    CHECK(*co_await put("5", cut_up("hello", 2)) == "5");
    CHECK(says(co_await put("6", cut_up("hello", 2)), "fewer"));
    CHECK(says(co_await put("4", "hello"), "not the body's"));
    CHECK(says(co_await put("five", "hello"), "no number"));
    const std::string with_user = url("/field/Authorization").insert(7, "Aladdin:open%20sesame@");
    CHECK(co_await text_of(web.send({"PUT", with_user})) == "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
    const std::string moved = url("/moved?to=" + http::percent_encode(with_user));
    CHECK(co_await text_of(web.send({"PUT", moved})) == "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
  });
}

TEST_CASE("a URL is read as browsers read it, and its errors give no password away") {
  const http::url base("http://h/a/b/%2e%2E/%2E/c");
  CHECK(base.target() == "/a/c");
  CHECK(base.resolve("d;t=12:30").target() == "/a/d;t=12:30");
  CHECK_THROWS_WITH(http::url("http://me:se/cret@h"), Contains("\"...@h\" has a bad host or port"));
}

TEST_CASE("no_proxy takes domains, ports, addresses and networks") {
  const http::proxy_options among{"p:1", "https://q",
                                  "Example.org, .lan *.home,h:81,10.1.0.0/15,::1"};
  const auto via = [&](const char* to) {
    const std::optional<http::url> proxy = http::detail::proxy_for(http::url(to), among);
    return proxy ? proxy->origin() : "none";
  };
  for (const char* direct : {"http://example.org.", "https://a.example.org", "http://lan",
                             "http://a.home", "http://h:81", "http://10.0.9.9", "http://[0::1]:5"})
    CHECK(via(direct) == "none");
  for (const char* far : {"http://badexample.org", "http://h", "http://10.2.0.1", "http://[::2]"})
    CHECK(via(far) == "http://p:1");
  CHECK(via("https://h") == "https://q");
  CHECK_THROWS_WITH(http::detail::proxy_for(http::url("http://h"), {"socks5://me:secret@p"}),
                    Contains("cannot use the proxy for http (weft::http::url: \"...@p\""));
}

TEST_CASE_FIXTURE(scripted, "a proxy is asked for plain pages, and for a tunnel to secure ones") {
  secure();
  with_server([&]() -> task<> {
    const std::string proxy = script([&](tcp_stream peer) -> task<> {
      heard = co_await read_through(peer, "\r\n\r\n");
      if (heard.find("Proxy-Authorization: Basic YTpi\r\n") == std::string::npos)
        co_return co_await peer.write_all("HTTP/1.1 407 No\r\n\r\n");
      if (!heard.starts_with("CONNECT")) co_return co_await peer.write_all(sized("", "cached"));
      tcp_stream far = co_await tcp_stream::connect(where);
      co_await peer.write_all("HTTP/1.0 200 Connected\n\n");
      (void)co_await attempt(when_any(copy(peer, far), copy(far, peer)));
    });
    const auto through = [](const std::string& proxy) {
      return http::client({.tls = tls_client({.trusted = test::test_authority().public_part()}),
                           .proxies = http::proxy_options{proxy, proxy}});
    };
    const http::client known = through(std::string(proxy).insert(7, "a:b@"));
    CHECK(co_await text_of(known.get("http://far.test/x?y")) == "cached");
    CHECK(heard.starts_with("GET http://far.test/x?y HTTP/1.1\r\nHost: far.test\r\n"));
    CHECK(co_await text_of(known.get("https://localhost/hello")) == "hello");
    CHECK(heard.starts_with("CONNECT localhost:443 HTTP/1.1\r\n"));
    const auto refused = co_await attempt(through(proxy).get("https://localhost/"));
    CHECK(refused.error() == http::errc::proxy_refused);
    CHECK(says(refused, "407"));
  });
}

}  // namespace
