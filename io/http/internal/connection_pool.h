// A client's idle connections, by origin, and the making of new ones. It runs no G of its own:
// connections that have been idle for too long are closed when it is next used.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <weft/io/http/client.h>
#include <weft/io/http/internal/wire.h>
#include <weft/sched/sync/mutex.h>

namespace weft::http::detail {

class connection_pool {
 public:
  explicit connection_pool(client_options settings) : options(std::move(settings)) {}

  const client_options options;

  task<std::unique_ptr<wire>> connect(const url& to, time_point end);
  // Null if there is none that seems to be open.
  task<std::unique_ptr<wire>> reuse(const std::string& origin);
  void keep(const std::string& origin, std::unique_ptr<wire> connection);

 private:
  struct idle_connection {
    std::unique_ptr<wire> connection;
    time_point expiry;
  };

  task<transport> dial(const url& to);
  task<tls_client> tls();
  std::unique_ptr<wire> take(const std::string& origin);
  void sweep(time_point present);

  std::mutex idle_mutex_;
  std::map<std::string, std::deque<idle_connection>> idle_;  // oldest first; none is empty
  time_point next_sweep_{};

  weft::mutex making_tls_;
  std::optional<tls_client> default_tls_;
};

}  // namespace weft::http::detail
