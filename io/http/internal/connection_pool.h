// A client's idle connections, by origin, and the making of new ones. It runs no G of its own:
// connections that have been idle for too long are closed when it is next used.
//
// All pools together keep to a share of the descriptors. When that is used up, a pool makes room by
// closing its oldest connection, unless it has less than an even part: so one that nobody uses any
// more cannot starve the others.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <weft/io/http/client.h>
#include <weft/io/http/internal/wire.h>
#include <weft/io/net/internal/descriptor_share.h>
#include <weft/sched/sync/mutex.h>

namespace weft::http::detail {

struct client_connection {
  client_connection(transport connected, const client_options& options, const std::string& origin);

  transport stream;
  const abandon_guard unless_closed{stream};
  const std::string reading;
  wire over;
};

class connection_pool {
 public:
  explicit connection_pool(client_options settings);
  ~connection_pool();

  const client_options options;

  task<std::unique_ptr<client_connection>> connect(const url& to, time_point end);
  // Null if there is none that seems to be open.
  task<std::unique_ptr<client_connection>> reuse(const std::string& origin);
  void keep(const std::string& origin, std::unique_ptr<client_connection> connection);

 private:
  struct idle_connection {
    std::unique_ptr<client_connection> connection;
    time_point expiry;
    weft::detail::descriptor_share::claim descriptor;
  };
  using by_origin = std::map<std::string, std::deque<idle_connection>>;

  task<transport> dial(const url& to);
  task<tls_client> tls();
  std::unique_ptr<client_connection> take(const std::string& origin);
  // False if there was none.
  bool close_idle();
  // These are called under the lock.
  void sweep(time_point present);
  [[nodiscard]] bool holds_its_part() const noexcept;
  void close_oldest();

  std::mutex idle_mutex_;
  by_origin idle_;  // oldest first; none is empty
  time_point next_sweep_{};

  weft::mutex making_tls_;
  std::optional<tls_client> default_tls_;
};

}  // namespace weft::http::detail
