// What is particular to HTTP/2: how it is chosen, shared connections, refusals and limits.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <weft/test/support/http_site.h>

namespace {

using namespace weft;
using namespace test::raw_http;

enum type : char { data, head, priority, reset, setting, ping = 6, goaway, window, continuation };
constexpr char ends_stream = 1, ends_head = 4;

std::string number(std::size_t value, int bytes) {
  std::string made;
  while (bytes-- > 0) made += static_cast<char>(value >> (8 * bytes));
  return made;
}

std::string frame(type kind, char flags, std::size_t stream, const std::string& payload = "") {
  return number(payload.size(), 3) + static_cast<char>(kind) + flags + number(stream, 4) + payload;
}

std::string literal(const std::string& name, const std::string& value) {
  return '\0' + number(name.size(), 1) + name + number(value.size(), 1) + value;
}

std::string ask_for(std::size_t stream, const std::string& path,
                    const std::string& method = "GET") {
  return frame(head, ends_stream | ends_head, stream,
               literal(":method", method) + literal(":scheme", "http") +
                   literal(":authority", "h") + literal(":path", path));
}

const std::string preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(setting, 0, 0);

struct seen_frame {
  char kind;
  std::size_t stream;
  std::string payload;
};

task<std::optional<seen_frame>> next_frame(buffered_reader& from) {
  const result<std::string> top = co_await attempt(from.read_exact(9));
  if (!top) co_return std::nullopt;
  const auto field = [&](std::size_t at, std::size_t size) {
    std::size_t value = 0;
    for (const char each : top->substr(at, size))
      value = value * 256 + static_cast<std::uint8_t>(each);
    return value;
  };
  co_return seen_frame{top->at(3), field(5, 4), co_await from.read_exact(field(0, 3))};
}

// The bodies, resets and goodbyes that the server sends until it closes.
task<std::string> outline_of(any_reader peer) {
  buffered_reader from(std::move(peer));
  std::string said;
  while (const std::optional<seen_frame> next = co_await next_frame(from)) {
    if (next->kind == data) said += next->payload + ';';
    if (next->kind == reset) said += "reset " + std::to_string(next->payload[3]) + ';';
    if (next->kind == goaway && next->payload[7] != 0)
      said += "goaway " + std::to_string(next->payload[7]) + ' ' + next->payload.substr(8) + ';';
  }
  co_return said;
}

struct raw_site : site {
  raw_site() { options.header_timeout = options.idle_timeout = options.stall_timeout = 10s; }

  std::string answer_to(const std::string& bytes, std::size_t capacity = 1 << 20) {
    std::string said;
    talk(
        [&](memory_stream& peer) -> task<> {
          said = std::get<1>(co_await when_all(attempt(peer.write_all(bytes)), outline_of(peer)));
        },
        capacity);
    return said;
  }
};

template <std::invocable<std::size_t> Make>
std::string repeated(std::size_t count, Make make) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += make(2 * i + 1);
  return all;
}

TEST_CASE_FIXTURE(site, "over TLS it is used unless either side leaves it out") {
  secure();
  http::version expected = http::version::v1_1;
  SUBCASE("by default") { expected = http::version::v2; }
  SUBCASE("the server's list") {
    options.tls = tls_server(test::localhost_certificate().identity(), {.alpn = {"http/1.1"}});
  }
  SUBCASE("the server's option") { options.http2.enabled = false; }
  SUBCASE("the client's option") { settings.http2 = http::http2_use::never; }
  visit([&]() -> task<> { CHECK((co_await fetch("/hello")).version == expected); });
}

TEST_CASE_FIXTURE(raw_site, "on a plain port it begins with its preface, however that is split") {
  CHECK(answer_to(preface + ask_for(1, "/hello"), 1) == "hello;");
  CHECK(answer_to("PRI * HTTP/2.0\r\n\r\nXX\r\n\r\n") == "goaway 1 bad preface;");
  CHECK(outline(ask("PUT /hello" + host + "\r\n", true, 1)) == "200");
  options.http2.enabled = false;
  CHECK(outline(ask(preface)) == "400 close");
}

TEST_CASE_FIXTURE(site, "requests share a connection until its streams are used up") {
  secure();
  std::size_t connections = 1;
  bool is_streamed = false;
  SUBCASE("with room for all") {}
  SUBCASE("with room for a quarter") {
    options.http2.max_streams = 10;
    connections = 4;
  }
  SUBCASE("with room for two that are streamed") {
    options.http2.max_streams = 2;
    connections = 20;
    is_streamed = true;
  }
  routes.post("/port", [](request& asked) -> task<response> {
    CHECK(co_await asked.body.text() == "x");
    co_await sleep(10s);
    co_return plain(std::to_string(asked.peer().port()));
  });
  visit([&]() -> task<> {
    std::vector<task<std::string>> calls;
    for (int i = 0; i < 40; ++i)
      calls.push_back(text_of(submit("/port", is_streamed ? http::body(cut_up("x", 1)) : "x")));
    const std::vector<std::string> ports = co_await when_all(std::move(calls));
    CHECK(std::set(ports.begin(), ports.end()).size() == connections);
    CHECK(sim::elapsed() < 11s);
  });
}

TEST_CASE_FIXTURE(raw_site, "a large response starves no other") {
  routes.get("/huge", [](request&) { return plain(std::string(5'000'000, 'x')); });
  routes.get("/large", [](request&) { return plain(std::string(100'000, 'y')); });
  // So that flow control does not make the first one give way.
  const std::string wide_windows = frame(setting, 0, 0, number(4, 2) + number(1 << 30, 4)) +
                                   frame(window, 0, 0, number(1 << 30, 4));
  const std::string said =
      answer_to(preface + wide_windows + ask_for(1, "/huge") + ask_for(3, "/large"), 16'384);
  CHECK(std::ranges::count(said, 'y') == 100'000);
  CHECK(said.rfind('y') < 1'000'000);
}

TEST_CASE_FIXTURE(raw_site, "each flood is refused by name, and a little of each is not") {
  const auto with = [&](const std::string& noise) {
    return answer_to(preface + noise + ask_for(99'999, "/hello"));
  };
  const auto pings = [](std::size_t) { return frame(ping, 0, 0, "12345678"); };
  const auto changes = [](std::size_t) { return frame(setting, 0, 0); };
  const auto hints = [](std::size_t id) { return frame(priority, 0, id, number(0, 5)); };
  const auto resets = [](std::size_t id) {
    return ask_for(id, "/wait") + frame(reset, 0, id, number(8, 4));
  };
  CHECK(with(repeated(100, resets) + repeated(90, pings) + repeated(90, changes)) == "hello;");
  CHECK(with(repeated(101, pings)) == "goaway 11 too many PING frames;");
  CHECK(with(repeated(101, changes)) == "goaway 11 too many SETTINGS frames;");
  CHECK(with(repeated(1001, hints)) == "goaway 11 too many empty frames;");
  CHECK(with(repeated(5000, resets)).ends_with("goaway 11 too many streams were reset;"));
  CHECK_FALSE(entered.is_set());
  options.http2.resets = {5000, 0};
  CHECK(with(repeated(1500, resets)).find("goaway") == std::string::npos);
  options.http2.max_continuations = 3;
  const auto more = [](std::size_t) { return frame(continuation, 0, 1, literal("a", "b")); };
  CHECK(with(frame(head, 0, 1) + repeated(4, more)) == "goaway 11 too many CONTINUATION frames;");

  // One entry of the table, and then 10,000 references to it.
  const std::string entry = '\x40' + literal("a", std::string(120, 'x')).substr(1);
  const std::string start = ask_for(1, "/hello").substr(9);
  CHECK(with(frame(head, ends_head, 1, start + entry + std::string(10'000, '\xbe'))) ==
        "goaway 11 a header is far too large;");
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(raw_site, "handlers that run on after a reset are bounded too") {
  options.http2.max_streams = 2;
  int running = 0;
  routes.post("/slow", [&](request&) -> task<response> {
    ++running;
    co_await sleep(5s);
    co_return plain("");
  });
  const auto post_and_reset = [](std::size_t id) {
    return ask_for(id, "/slow", "POST") + frame(reset, 0, id, number(8, 4));
  };
  (void)answer_to(preface + repeated(50, post_and_reset));
  CHECK(running == 4);
}

TEST_CASE_FIXTURE(raw_site, "a client that stalls is given up on") {
  const std::string no_window = frame(setting, 0, 0, number(4, 2) + number(0, 4));
  CHECK(answer_to(preface + no_window + ask_for(1, "/pieces")) == "reset 8;");
  CHECK(took < 40s);
  for (const std::string& stuck : {no_window + ask_for(1, "/hello"), frame(head, 0, 1)}) {
    CHECK(answer_to(preface + stuck).empty());
    CHECK(took < 40s);
  }
  std::string unfinished = ask_for(1, "/text", "POST");
  unfinished[4] = ends_head;
  CHECK(answer_to(preface + unfinished) == "Request Timeout\n;reset 0;");
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(site, "a slow client gets the end of a response although the server drains") {
  constexpr std::size_t size = 600'000;
  options.drain_timeout = 1h;
  routes.get("/large", [](request&) { return plain(std::string(size, 'y')); });
  with_server([&]() -> task<> {
    const std::string wide = frame(setting, 0, 0, number(4, 2) + number(size, 4));
    wrapped peer = co_await client(preface + wide + frame(window, 0, 0, number(size, 4)) +
                                   ask_for(1, "/large"));
    buffered_reader from(peer);
    std::size_t got = 0;
    while (got < size) {
      const seen_frame next = (co_await next_frame(from)).value();
      if (next.kind != data) continue;
      got += next.payload.size();
      server->cancel();
      co_await sleep(1s);
      co_await peer.write_all(frame(window, 0, 0, number(next.payload.size(), 4)));
    }
    CHECK(got == size);
  });
}

TEST_CASE_FIXTURE(raw_site, "an upload that was answered early may finish, or end at no cost") {
  options.http2.resets = {1, 0};
  talk([&](memory_stream& peer) -> task<> {
    co_await peer.write_all(preface);
    for (const std::size_t id : {1, 3, 5, 7, 9}) {
      std::string post = ask_for(id, "/hello", "POST");
      post[4] = ends_head;
      co_await peer.write_all(post);
      co_await sleep(1s);
      co_await peer.write_all(id == 1 ? frame(data, ends_stream, id, "late")
                                      : frame(reset, 0, id, number(8, 4)));
    }
    CHECK(co_await outline_of(peer) == "hello;hello;hello;hello;hello;");
  });
}

TEST_CASE_FIXTURE(raw_site, "damaged frames never crash the server or make it report") {
  std::string post = ask_for(3, "/echo", "POST");
  post[4] = ends_head;
  const std::string sound = ask_for(1, "/pieces") + post + frame(data, 0, 3, "abc") +
                            frame(head, ends_head | ends_stream, 3, literal("t", "v")) +
                            frame(window, 0, 0, number(9, 4)) + frame(reset, 0, 1, number(8, 4));
  CHECK(answer_to(preface + sound).find("abc;") != std::string::npos);
  std::mt19937 random(1);
  for (int round = 0; round < test::scaled(500); ++round) {
    std::string bytes = sound;
    for (int times = 0; times < 2; ++times)
      bytes[random() % bytes.size()] =
          static_cast<char>(random() % 2 == 0 ? random() % 10 : random());
    (void)answer_to(preface + bytes, 1 + random() % 200);
  }
  CHECK(reports.empty());
}

// Answers the nth request that it gets with what `reply` makes of n and the stream.
task<> scripted(tcp_listener& on, std::function<std::string(int, std::size_t)> reply) {
  int count = 0;
  co_await on.serve([&](tcp_stream peer) -> task<> {
    buffered_reader from(peer);
    co_await from.read_exact(24);
    co_await peer.write_all(frame(setting, 0, 0));
    while (const std::optional<seen_frame> next = co_await next_frame(from))
      if (next->kind == head) co_await peer.write_all(reply(++count, next->stream));
  });
}

TEST_CASE_FIXTURE(on_virtual_time, "what a server refused is sent again, and nothing else is") {
  const auto outcome = [&](http::body content, auto first_answer) {
    std::error_code error;
    play([&]() -> task<> {
      auto listener = tcp_listener::bind("127.0.0.1:0");
      const http::client web({.http2 = http::http2_use::prior_knowledge});
      const auto reply = [&](int count, std::size_t id) {
        return count <= 3 ? first_answer(id) : frame(head, ends_head | ends_stream, id, "\x88");
      };
      const std::string url = "http://" + listener.local_address().to_string();
      const auto first = co_await when_any(attempt(web.post(url, "a/b", std::move(content))),
                                           scripted(listener, reply));
      error = std::get<0>(first)->error();
    });
    return error;
  };
  const auto refuse = [](std::size_t id) { return frame(reset, 0, id, number(7, 4)); };
  const auto leave = [](std::size_t) { return frame(goaway, 0, 0, number(0, 8)); };
  const auto fail = [](std::size_t id) { return frame(reset, 0, id, number(2, 4)); };
  for (const std::size_t size : {1, 200'000}) {
    CHECK_FALSE(outcome(std::string(size, 'x'), refuse));
    CHECK_FALSE(outcome(std::string(size, 'x'), leave));
    CHECK(outcome(std::string(size, 'x'), fail) == http::errc::reset);
  }
  CHECK(outcome(ticks(3, 1s), refuse) == http::errc::refused);
  const auto no_status = [](std::size_t id) {
    return frame(head, ends_head, id, literal("a", "b"));
  };
  CHECK(outcome("", no_status) == http::errc::malformed);
}

TEST_CASE_FIXTURE(on_virtual_time, "a crowd gets through a server that takes one per connection") {
  const auto take_the_first = [](int, std::size_t id) {
    return id != 1 ? ""
                   : frame(goaway, 0, 0, number(1, 4) + number(0, 4)) +
                         frame(head, ends_head | ends_stream, id, "\x88");
  };
  play([&]() -> task<> {
    auto listener = tcp_listener::bind("127.0.0.1:0");
    const std::string url = "http://" + listener.local_address().to_string();
    const http::client web({.http2 = http::http2_use::prior_knowledge});
    std::vector<task<http::client_response>> calls(100);
    for (auto& each : calls) each = web.post(url, "a/b", "x");
    const auto [answers, server] =
        co_await when_any(when_all(std::move(calls)), scripted(listener, take_the_first));
    CHECK(std::ranges::all_of(*answers, &http::client_response::ok));
  });
}

TEST_CASE_FIXTURE(on_virtual_time, "a request that had not left at a GOAWAY is sent elsewhere") {
  constexpr std::size_t size = 20'000'000;
  // An upload that it does not read keeps the next request from being written.
  const auto leave_unread = [](tcp_listener& on) -> task<> {
    tcp_stream peer = co_await on.accept();
    co_await peer.write_all(frame(setting, 0, 0, number(4, 2) + number(size, 4)) +
                            frame(window, 0, 0, number(size, 4)));
    co_await sleep(2s);
    co_await peer.write_all(frame(goaway, 0, 0, number(1, 4) + number(0, 4)));
    peer.shutdown();
    co_await scripted(
        on, [](int, std::size_t id) { return frame(head, ends_head | ends_stream, id, "\x88"); });
  };
  play([&]() -> task<> {
    auto listener = tcp_listener::bind("127.0.0.1:0");
    const std::string url = "http://" + listener.local_address().to_string();
    const http::client web({.http2 = http::http2_use::prior_knowledge});
    const auto post_later = [&](http::body content) -> task<> {
      co_await sleep(1s);
      CHECK((co_await web.post(url, "a/b", std::move(content))).ok());
    };
    const auto [calls, server] =
        co_await when_any(when_all(attempt(web.post(url, "a/b", std::string(size, 'x'))),
                                   post_later("x"), post_later(cut_up("x", 1))),
                          leave_unread(listener));
    CHECK(std::get<0>(*calls).error() == http::errc::truncated);
  });
}

TEST_CASE("a client goes on working while a single_thread runtime that used it stands still") {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  const std::string url = "http://" + listener.local_address().to_string();
  runtime serving({.procs = 1});
  serving.go(http::serve(listener, [](request&) { return plain("hi"); }));
  const http::client web({.http2 = http::http2_use::prior_knowledge});
  runtime driven({.single_thread = true});
  CHECK(driven.run(text_of(web.get(url))) == "hi");
  CHECK(wait(text_of(web.get(url))) == "hi");
}

TEST_CASE("a connection whose path has died is not used for later requests") {
  sim::run([]() -> task<> {
    const sim::host server = sim::add_host("web", []() -> task<> {
      auto listener = tcp_listener::bind("[::]:80");
      co_await http::serve(listener,
                           [](request& r) { return plain(std::to_string(r.peer().port())); });
    });
    const http::client web({.http2 = http::http2_use::prior_knowledge});
    const std::string port = co_await text_of(web.get("http://web/"));
    sim::isolate(server);
    CHECK_FALSE(co_await attempt(timeout(5s, web.get("http://web/"))));
    co_await sleep(2s);
    sim::heal();
    CHECK(co_await text_of(web.get("http://web/")) != port);
  });
}

}  // namespace
