// A client's idle connections of HTTP/1, by origin. It runs no G of its own:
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
#include <weft/io/http/internal/h1/wire.h>
#include <weft/io/net/internal/descriptor_share.h>

namespace weft::http::detail {

struct client_connection {
  client_connection(transport connected, const client_options& options, const std::string& origin);

  transport stream;
  const abandon_guard unless_closed{stream};
  const std::string reading;
  wire over;
};

inline bool keeps_connections(const client_options& options) noexcept {
  return options.max_idle_per_origin != 0 && options.idle_timeout.length().count() != 0;
}

class idle_pool {
 public:
  // It bounds the search for the oldest.
  static constexpr std::size_t most_origins = 256;

  explicit idle_pool(const client_options& options) noexcept;
  ~idle_pool();

  // Null if there is none that seems to be open.
  task<std::unique_ptr<client_connection>> reuse(const std::string& origin);
  void keep(const std::string& origin, std::unique_ptr<client_connection> connection);
  // False if there was none.
  bool close_all();

 private:
  struct idle_connection {
    std::unique_ptr<client_connection> connection;
    time_point expiry;
    weft::detail::descriptor_share::claim descriptor;
  };
  using by_origin = std::map<std::string, std::deque<idle_connection>>;

  std::unique_ptr<client_connection> take(const std::string& origin);
  // These are called under the lock.
  void sweep(time_point present);
  [[nodiscard]] bool holds_its_part() const noexcept;
  void close_oldest();

  const client_options& options_;
  std::mutex idle_mutex_;
  by_origin idle_;  // oldest first; none is empty
  time_point next_sweep_{};
};

}  // namespace weft::http::detail
