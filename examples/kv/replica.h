// One replica: a table, and a log from which it gets the table back after a crash.
#pragma once

#include <weft/weft.h>

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "examples/kv/protocol.h"

namespace kv {

// Both functions block.
struct disk {
  std::function<std::vector<std::string>()> read_lines;
  std::function<void(const std::string&)> append;
};

enum class variant : bool {
  sound,
  // Lets go of the lock while it writes to the disk, so an older entry can land on a newer one.
  with_race,
};

class replica {
 public:
  explicit replica(disk log, variant kind = variant::sound) : log_(std::move(log)), kind_(kind) {}

  weft::task<> serve(weft::tcp_listener listener) {
    for (const std::string& line : co_await weft::blocking(log_.read_lines))
      if (const auto found = from_line(line))
        table_[found->key] = std::max(table_[found->key], found->held);
    co_await listener.serve([this](weft::tcp_stream peer) { return answer(std::move(peer)); });
  }

 private:
  weft::task<> answer(weft::tcp_stream peer) {
    weft::buffered_reader in(peer);
    // A client that has its majority hangs up on the rest, so a broken connection is no news.
    for (;;) {
      const auto line = co_await weft::attempt(in.read_line());
      if (!line || !line.value()) co_return;
      auto request = from_line(*line.value());
      if (!request) throw std::runtime_error("a request is malformed");
      request->held = co_await offer(*request);
      const std::string reply = to_line(*request);
      if (!co_await weft::attempt(peer.write_all(reply))) co_return;
    }
  }

  weft::task<entry> offer(const record& offered) {
    auto guard = co_await lock_.lock();
    const auto found = table_.find(offered.key);
    const entry present = found != table_.end() ? found->second : entry();
    if (offered.held <= present) co_return present;
    if (kind_ == variant::with_race) guard.unlock();
    co_await weft::blocking([&] { log_.append(to_line(offered)); });
    if (!guard) guard = co_await lock_.lock();
    co_return table_[offered.key] = offered.held;
  }

  const disk log_;
  const variant kind_;
  weft::mutex lock_;
  std::map<std::string, entry> table_;
};

}  // namespace kv
