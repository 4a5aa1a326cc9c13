// set_cookie(response, cookie): has the browser keep a cookie. request::cookie() reads one.
//
//   weft::http::set_cookie(answer, {.name = "session", .value = token, .max_age = 24h});
//
// Errors: std::invalid_argument, with nothing changed, for one that a browser would misread or
// drop.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <weft/io/http/response.h>

namespace weft::http {

enum class same_site : std::uint8_t { strict, lax, none };

struct cookie {
  std::string name;
  // ASCII with no space, quote, comma, semicolon or backslash. percent_encode() makes any text so.
  std::string value;
  // With none it lasts until the browser closes. Zero deletes it.
  std::optional<std::chrono::seconds> max_age;
  std::string path = "/";
  // With none, only this host gets it back.
  std::string domain;
  // Sent back only over HTTPS, or to the browser's own machine.
  bool secure = true;
  // Hidden from scripts.
  bool http_only = true;
  http::same_site same_site = http::same_site::lax;
};

void set_cookie(response& in, const cookie& kept);

}  // namespace weft::http
