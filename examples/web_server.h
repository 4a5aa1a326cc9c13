// What the web servers among the examples share: their options, and serving until a signal.
#pragma once

#include <weft/io/http.h>
#include <weft/weft.h>

#include <cstdio>
#include <optional>
#include <string>

#include "examples/command_line.h"

namespace example {

struct web_options {
  explicit web_options(command_line& line)
      : listen(line.option("--listen", "127.0.0.1:8080")),
        certificate(line.option("--cert")),
        key(line.option("--key")) {
    line.require(certificate.has_value() == key.has_value(), "--cert and --key go together");
  }

  [[nodiscard]] weft::tls_identity identity() const {
    return {weft::pem::file(*certificate), weft::pem::file(*key)};
  }

  std::string listen;
  std::optional<std::string> certificate;
  std::optional<std::string> key;
};

// SIGHUP has the certificate read again.
inline weft::task<> serve_until_stopped(web_options given, weft::http::router routes) {
  raise_descriptor_limit();
  weft::http::server_options options;
  if (given.certificate) options.tls = weft::tls_server(given.identity());
  weft::signal_set signals{SIGINT, SIGTERM, SIGHUP};
  auto listener = weft::tcp_listener::bind(given.listen);
  std::printf("listening on %s://%s\n", options.tls ? "https" : "http",
              listener.local_address().to_string().c_str());
  (void)std::fflush(stdout);

  const auto until_stopped = [&]() -> weft::task<> {
    while (co_await signals.next() == SIGHUP && options.tls) {
      const auto renewed = co_await weft::attempt(
          weft::blocking([&] { options.tls->replace_identity(given.identity()); }));
      std::printf("%s\n",
                  renewed ? "read the certificate again" : renewed.failure().message().c_str());
      (void)std::fflush(stdout);
    }
    // A second signal has its usual effect, and so does not wait for slow clients.
    signals.close();
  };
  co_await weft::when_any(weft::http::serve(listener, routes, options), until_stopped());
}

}  // namespace example
