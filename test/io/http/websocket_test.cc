// Upgrades, and WebSocket on both sides.
#include <doctest/doctest.h>

#include <random>
#include <string>
#include <vector>

#include <weft/io/http/internal/websocket/frames.h>
#include <weft/test/support/http_site.h>
#include <weft/test/support/pattern.h>

namespace {

using namespace std::string_literals;
using namespace weft;
using namespace test::raw_http;
using http::websocket;

const std::string opening = "GET /ws" + host +
                            "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n"
                            "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
                            "Sec-WebSocket-Version: 13\r\n";

// A client's, with a mask that changes every byte.
std::string frame(int first, const std::string& payload) {
  std::string made;
  http::detail::append_frame(made, http::detail::opcode::text, payload, true);
  made[0] = static_cast<char>(first);
  return made;
}

const std::string goodbye = frame(0x88, "\x03\xe8");

task<> echo(websocket peer) {
  while (const auto message = co_await peer.receive()) co_await peer.send(*message);
}

struct chat : site {
  chat() {
    routes.get("/ws", [this](request& asked) { return websocket::accept(asked, handler, limits); });
  }

  std::string answer_to(const std::string& frames, std::size_t capacity = 1 << 20) {
    const std::string said = ask(opening + "\r\n" + frames, true, capacity);
    return said.substr(said.find("\r\n\r\n") + 4);
  }
  int close_code_after(const std::string& frames) {
    const std::string said = answer_to(frames);
    return said.starts_with('\x88') ? said[2] * 256 + static_cast<std::uint8_t>(said[3]) : 0;
  }
  task<websocket> connect(http::websocket_options own = {}) const {
    return websocket::connect(web, "ws" + url("/ws").substr(4), {}, std::move(own));
  }

  std::function<task<>(websocket)> handler = echo;
  http::websocket_options limits;
};

TEST_CASE_FIXTURE(site,
                  "an upgrade comes after middleware, and keeps unread bytes and task_locals") {
  task_local<std::string> user;
  routes.use([&](request& asked, const http::handler& next) -> task<response> {
    user.set("ada ");
    response answer = co_await next(asked);
    answer.headers.add("Seen", "yes");
    co_return answer;
  });
  routes.any("/raw", [&](request& asked) {
    return http::upgrade(asked, "echo", [&](any_stream peer) -> task<> {
      co_await peer.write_all(user.get());
      co_await copy(peer, peer);
    });
  });
  const std::string wish = "GET /raw" + host + "Connection: upgrade\r\nUpgrade: echo\r\n";
  for (const std::size_t capacity : {1, 1000}) {
    CHECK(ask(wish + "\r\nearly", true, capacity) ==
          "HTTP/1.1 101 Switching Protocols\r\nUpgrade: echo\r\nSeen: yes\r\n"
          "Connection: Upgrade\r\n\r\nada early");
  }
  CHECK(outline(ask(get("/raw") + wish + "Content-Length: 1\r\n\r\nx" + get("/status/101"))) ==
        "400 400 500");
}

TEST_CASE_FIXTURE(chat, "a handshake is checked, and only the site's own pages may make it") {
  CHECK(ask(opening + "\r\n").find("Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n") !=
        std::string::npos);
  const auto from = [&](const std::string& origin) {
    return outline(ask(opening + "Origin: " + origin + "\r\n\r\n"));
  };
  for (const char* own : {"http://h", "https://H", "http://h:80"}) CHECK(from(own) == "101");
  for (const char* other : {"http://h:81", "http://h.evil.test", "http://friend", "null", ""})
    CHECK(from(other) == "403");
  limits.allowed_origins = {"http://friend"};
  CHECK(from("http://friend") == "101");
  CHECK(from("https://friend") == "403");

  const auto with = [&](const std::string& old, const std::string& other) {
    return outline(
        ask(std::string(opening).replace(opening.find(old), old.size(), other) + "\r\n"));
  };
  CHECK(with("Version: 13", "Version: 8") == "426");
  CHECK(with("ZQ==", "") == "400");
  CHECK(with("Upgrade: WebSocket", "Upgrade: h2c") == "400");
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(chat, "fragments are joined around pings, however the bytes are split") {
  const std::string frames = frame(0x01, "a\xe2") + frame(0x89, "p") + frame(0x00, "") +
                             frame(0x8a, "unasked") + frame(0x80, "\x82\xac") +
                             frame(0x82, "\xff") + goodbye + frame(0x81, "late");
  for (const std::size_t capacity : {1, 3, 1000})
    CHECK(answer_to(frames, capacity) ==
          "\x8a\x01p\x81\x04"
          "a€\x82\x01\xff\x88\x02\x03\xe8");
}

TEST_CASE_FIXTURE(chat, "what breaks the protocol is told so, and is not the handler's fault") {
  limits.max_message_bytes = 10;
  for (const std::string& bad :
       {frame(0xc1, ""), frame(0x83, ""), frame(0x8b, ""), frame(0x80, ""), frame(0x09, ""),
        frame(0x89, std::string(126, 'x')), frame(0x01, "") + frame(0x81, ""), "\x81\x00"s,
        frame(0x88, "\x03"), frame(0x88, "\x03\xed")})
    CHECK(close_code_after(bad) == 1002);
  for (const std::string& bad : {frame(0x81, "\xc0\x80"), frame(0x81, "\xe2\x82"),
                                 frame(0x01, "\xed\xa0\x80"), frame(0x88, "\x03\xe8\xff")})
    CHECK(close_code_after(bad) == 1007);
  CHECK(close_code_after(frame(0x02, "123456") + frame(0x80, "12345")) == 1009);
  CHECK(close_code_after("\x82\xff\xff\xff\xff\xff\xff\xff\xff\xff"
                         "mask") == 1009);
  CHECK(answer_to(frame(0x81, "cut off").substr(0, 9)).empty());
  CHECK(reports.empty());

  handler = [](websocket) -> task<> { throw std::runtime_error("a bug"); };
  CHECK(close_code_after(goodbye) == 1011);
  CHECK(reports.size() == 1);
}

TEST_CASE("random messages survive any fragments and splits, and damage is found or harmless") {
  using reader = http::detail::frame_reader;
  std::mt19937 random(1);
  const auto read_all = [&](const std::string& bytes) {
    reader from(100'000, true);
    std::string held, found;
    for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
      held += bytes.substr(at, size = 1 + random() % 300);
      std::string_view rest = held;
      for (reader::step step; (step = from.read(rest)).found != reader::step::kind::needs_more;) {
        if (step.found == reader::step::kind::violation) return found + "violation";
        if (step.found == reader::step::kind::message) found += from.take_message() + '|';
      }
      held = std::string(rest);
    }
    return found;
  };
  for (int round = 0; round < test::scaled(1000); ++round) {
    std::string text, bytes;
    for (std::size_t count = random() % 400; count-- > 0;)
      text += std::array{"a", "é", "€", "😀"}[random() % 4];
    std::size_t at = 0;
    do {
      const std::size_t size = random() % 500;
      bytes += frame((at + size >= text.size() ? 0x80 : 0) | (bytes.empty() ? 1 : 0),
                     text.substr(at, size));
      if (random() % 3 == 0) bytes += frame(0x89, "ping");
      at += size;
    } while (at < text.size());
    REQUIRE(read_all(bytes) == text + '|');
    bytes[random() % bytes.size()] = static_cast<char>(random());
    const std::string once = read_all(bytes);
    REQUIRE((once == read_all(bytes) || !once.ends_with('|')));
  }
}

TEST_CASE_FIXTURE(chat, "a client talks, agrees on a protocol and closes, also from a fiber") {
  plain_or_secure();
  limits.protocols = {"v2", "v1"};
  visit([&]() -> task<> {
    co_await go_fiber([&] {
      const websocket peer = wait(connect({.protocols = {"v1", "v2"}}));
      CHECK(peer.protocol() == "v2");
      for (const std::size_t size : {0, 125, 126, 65'535, 65'536}) {
        const std::string sent = test::pattern(size);
        wait(peer.send_binary(sent));
        wait(peer.ping());
        const auto got = wait(peer.receive());
        CHECK((got->data == sent && !got->is_text));
      }
      CHECK_THROWS_AS(wait(peer.send("\xff")), std::invalid_argument);
      CHECK_THROWS_AS(wait(peer.close(1005)), std::invalid_argument);
      wait(peer.close(4000, "done"));
      CHECK(peer.closed_with()->code == 4000);
      CHECK_FALSE(wait(peer.receive()));
      CHECK(wait(attempt(peer.send("more"))).error() == http::errc::closed);
      CHECK_THROWS_WITH(wait(websocket::connect(web, url("/teapot"))), doctest::Contains("418"));
    });
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(chat, "a receive that times out loses nothing of a message") {
  std::string got;
  int timeouts = 0;
  handler = [&](websocket peer) -> task<> {
    for (;;) {
      const auto next = co_await attempt(timeout(15ms, peer.receive()));
      if (!next) ++timeouts;
      if (next && !*next) co_return;
      if (next) got += (*next)->data;
    }
  };
  talk([&](memory_stream& peer) -> task<> {
    co_await peer.write_all(opening + "\r\n");
    for (const char byte : frame(0x01, "one ") + frame(0x89, "") + frame(0x80, "two") + goodbye) {
      co_await peer.write_all(std::string_view(&byte, 1));
      co_await sleep(20ms);
    }
  });
  CHECK(got == "one two");
  CHECK(timeouts > 20);
}

TEST_CASE("many Gs send while one receives, on two Ps and through full buffers") {
  constexpr int senders = 4, each = test::scaled(200);
  const auto main = []() -> task<> {
    auto listener = tcp_listener::bind("127.0.0.1:0");
    go(http::serve(listener, [](request& asked) { return websocket::accept(asked, echo); }));
    const websocket peer =
        co_await websocket::connect({}, "ws://" + listener.local_address().to_string());
    const auto send = [&](char mark) -> task<> {
      for (int i = 0; i < each; ++i) {
        co_await peer.send(std::string(static_cast<std::size_t>(1 + i * 331), mark));
        co_await peer.ping();
      }
    };
    const auto receive = [&]() -> task<> {
      std::array<std::size_t, senders> counts{};
      for (int i = 0; i < senders * each; ++i) {
        const std::string got = (co_await peer.receive())->data;
        REQUIRE((got == std::string(1 + counts.at(got[0] - 'a')++ * 331, got[0])));
      }
    };
    co_await when_all(send('a'), send('b'), send('c'), send('d'), receive());
    co_await peer.close();
  };
  run(main, {.procs = 2});
}

TEST_CASE_FIXTURE(chat, "a handler that only sends is held back, and still hears a close") {
  options.stall_timeout = 30s;
  std::size_t sent = 0;
  std::error_code ended;
  std::chrono::milliseconds pause = 0ms;
  handler = [&](websocket peer) -> task<> {
    while (!(ended = (co_await attempt(peer.send(std::string(1000, 'x')))).error())) {
      sent += 1000;
      co_await sleep(pause);
    }
  };
  visit([&]() -> task<> {
    const websocket deaf = co_await connect();
    co_await sleep(1min);
    CHECK(ended == std::errc::timed_out);
    CHECK(sent < 10'000'000);

    pause = 100ms;
    const websocket polite = co_await connect();
    co_await polite.send("subscribe");
    co_await polite.close();
    CHECK(ended == http::errc::closed);
  });
}

TEST_CASE_FIXTURE(chat, "what came while a handler only sent is received in order") {
  handler = [](websocket peer) -> task<> {
    for (int i = 0; i < 5; ++i) {
      co_await sleep(2s);
      co_await peer.ping();
    }
    co_await echo(peer);
  };
  visit([&]() -> task<> {
    const websocket peer = co_await connect();
    for (char c = 'a'; c <= 'z'; ++c) co_await peer.send(std::string(4000, c));
    for (char c = 'a'; c <= 'z'; ++c)
      CHECK(((co_await peer.receive())->data == std::string(4000, c)));
  });
}

TEST_CASE_FIXTURE(chat, "a slow client gets all that a handler sent before it returned") {
  plain_or_secure();
  constexpr int count = 60;
  handler = [](websocket peer) -> task<> {
    for (int i = 0; i < count; ++i) co_await peer.send(std::string(20'000, 'x'));
  };
  visit([&]() -> task<> {
    const websocket peer = co_await connect();
    int got = 0;
    for (; co_await peer.receive(); ++got) co_await sleep(2s);
    CHECK(got == count);
    CHECK(peer.closed_with()->code == 1000);
  });
}

TEST_CASE_FIXTURE(chat, "a close waits longer for a peer that talks, but not for ever") {
  options.stall_timeout = 30s;
  std::error_code ended;
  time_point ended_at;
  handler = [&](websocket peer) -> task<> {
    for (int i = 0; i < 20; ++i) co_await peer.send("x");
    ended = (co_await attempt(peer.close())).error();
    ended_at = now();
  };
  visit([&]() -> task<> {
    const websocket slow = co_await connect();
    int got = 0;
    for (; co_await slow.receive(); ++got) {
      co_await sleep(1s);
      (void)co_await attempt(slow.ping());
    }
    co_await sleep(1s);
    CHECK(got == 20);
    CHECK_FALSE(ended);

    wrapped deaf = co_await client(opening + "\r\n");
    const time_point start = now();
    for (int i = 0; i < 60 && co_await attempt(deaf.write_all(frame(0x89, ""))); ++i)
      co_await sleep(1s);
    CHECK(ended == std::errc::timed_out);
    CHECK(ended_at - start < 31s);
  });
}

TEST_CASE_FIXTURE(chat, "a server that does not wait for the answer to its close is not reported") {
  routes.get("/curt", [](request& asked) {
    const std::string proof(*websocket::accept(asked, echo).headers.get("Sec-WebSocket-Accept"));
    response answer = http::upgrade(asked, "websocket", [](any_stream peer) -> task<> {
      co_await peer.write_all("\x88\x02\x03\xe8"s);
      co_await peer.close();
    });
    answer.headers.add("Sec-WebSocket-Accept", proof);
    return answer;
  });
  play([&]() -> task<> {
    sim::add_host("web", [&]() -> task<> {
      auto on = tcp_listener::bind("[::]:80");
      co_await http::serve(on, routes);
    });
    {
      const websocket peer = co_await websocket::connect({}, "ws://web/curt");
      co_await sleep(1min);
      CHECK_FALSE(co_await peer.receive());
    }
    co_await sleep(1min);
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(chat, "a client that vanishes is not reported, however many Gs were sending") {
  handler = [](websocket peer) -> task<> {
    const auto send = [&]() -> task<> {
      for (;;) co_await peer.send(std::string(50'000, 'x'));
    };
    co_await when_all(shield(send()), shield(send()), shield(echo(peer)));
  };
  with_server([&]() -> task<> {
    wrapped peer = co_await client(opening + "\r\n");
    co_await sleep(1s);
    peer.abort();
    co_await sleep(1s);
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(chat, "a server that drains closes with 1001, whatever the handler is doing") {
  options.idle_timeout = 1s;
  SUBCASE("receiving") {}
  SUBCASE("waiting for something else") {
    handler = [](websocket) -> task<> { co_await test::forever(); };
  }
  visit([&]() -> task<> {
    const websocket peer = co_await connect();
    co_await sleep(1h);
    server->cancel();
    CHECK_FALSE(co_await timeout(1s, peer.receive()));
    CHECK(peer.closed_with()->code == 1001);
  });
  CHECK(reports.empty());
}

}  // namespace
