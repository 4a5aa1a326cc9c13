// The server of http_listener.h with weft's own client, in each version of HTTP.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <string>
#include <utility>

#include <weft/test/support/http_listener.h>

namespace weft::test::raw_http {

struct site : served {
  void use_http2() { settings.http2 = http::http2_use::prior_knowledge; }
  void in_each_version() {
    SUBCASE("HTTP/1.1") {}
    SUBCASE("HTTP/2") { use_http2(); }
  }
  [[nodiscard]] bool uses_http2() const {
    return settings.http2 == http::http2_use::prior_knowledge;
  }

  void visit(std::function<task<>()> clients) {
    with_server([&]() -> task<> {
      if (options.tls) settings.tls = tls_client({.trusted = test_authority().public_part()});
      web = http::client(settings);
      co_await clients();
      web = http::client();
    });
  }

  [[nodiscard]] std::string url(const std::string& target) const {
    return (options.tls ? "https://" : "http://") + where.to_string() + target;
  }
  task<http::client_response> fetch(const std::string& target, http::headers fields = {}) const {
    return web.get(url(target), std::move(fields));
  }
  task<http::client_response> submit(const std::string& target, http::body content) const {
    return web.post(url(target), "text/plain", std::move(content));
  }

  http::client_options settings;
  http::client web;
};

inline task<std::string> text_of(task<http::client_response> call) {
  http::client_response got = co_await call;
  co_return co_await got.body.text();
}

inline async_generator<std::string> cut_up(std::string all, std::size_t size) {
  for (std::size_t at = 0; at < all.size(); at += size) co_yield all.substr(at, size);
}

// It never ends, and counts the bytes that it has made.
inline async_generator<std::string> flood(std::size_t& made) {
  for (;; made += 10'000) co_yield std::string(10'000, 'x');
}

}  // namespace weft::test::raw_http
