// A client of the replicas. Each step needs a majority, and any two majorities share a replica, so
// a get sees every put that has ended (the protocol of Attiya, Bar-Noy and Dolev).
//
// While no majority answers, it keeps trying: put a timeout around a call. A put that is cancelled
// may or may not take effect.
#pragma once

#include <weft/weft.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "examples/kv/protocol.h"

namespace kv {

class client {
 public:
  // Each is "HOST:PORT".
  explicit client(std::vector<std::string> replicas) : replicas_(std::move(replicas)) {}

  weft::task<> put(std::string key, std::string value) const {
    record offered{std::move(key), {}};
    const entry newest = co_await offer_to_majority(offered);
    offered.held = {newest.version + 1, std::move(value)};
    co_await offer_to_majority(offered);
  }

  weft::task<std::optional<std::string>> get(std::string key) const {
    record found{std::move(key), {}};
    found.held = co_await offer_to_majority(found);
    if (found.held.version == 0) co_return std::nullopt;
    // It may be from a put that has reached only one replica. No later get may miss it.
    co_await offer_to_majority(found);
    co_return found.held.value;
  }

 private:
  // Gives the newest of the replies.
  weft::task<entry> offer_to_majority(const record& offered) const {
    const std::string request = to_line(offered);
    const weft::channel<entry> replies(replicas_.size());
    entry newest;
    co_await weft::with_scope([&](weft::scope& calls) -> weft::task<> {
      for (const std::string& where : replicas_)
        calls.go(call_until_answered(where, request, replies));
      for (std::size_t heard = 0; heard <= replicas_.size() / 2; ++heard)
        newest = std::max(newest, *co_await replies.recv());
      calls.cancel();
    });
    co_return newest;
  }

  static weft::task<> call_until_answered(const std::string& where, const std::string& request,
                                          weft::channel<entry> replies) {
    using namespace std::chrono_literals;
    for (auto pause = 10ms;; pause = std::min(pause * 2, 1000ms)) {
      try {
        entry reply = co_await weft::timeout(1s, call(where, request));
        co_await replies.send(std::move(reply));
        co_return;
      } catch (const std::system_error&) {
        // The network's fault, which may pass.
      }
      co_await weft::sleep(pause);
    }
  }

  static weft::task<entry> call(const std::string& where, const std::string& request) {
    weft::tcp_stream peer = co_await weft::tcp_stream::connect(where);
    co_await peer.write_all(request);
    weft::buffered_reader in(peer);
    const std::optional<std::string> line = co_await in.read_line();
    const std::optional<record> reply = from_line(line.value_or(""));
    if (!reply) throw std::system_error(weft::io_errc::unexpected_end, where);
    co_return reply->held;
  }

  std::vector<std::string> replicas_;
};

}  // namespace kv
