// Finds a connection for a request: one of HTTP/2 with room, an idle one of HTTP/1, or a new one.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <weft/io/http/internal/client/dialer.h>
#include <weft/io/http/internal/client/exchange.h>
#include <weft/io/http/internal/h1/idle_pool.h>
#include <weft/sched/sync/event.h>

namespace weft::http::detail {

// Which of the connections that are open a request may have.
enum class reuse : std::uint8_t { any, only_shared, none };

class connection_pool : public std::enable_shared_from_this<connection_pool> {
 public:
  explicit connection_pool(client_options settings);
  ~connection_pool();

  const client_options options;

  task<std::unique_ptr<exchange>> begin(const outgoing& request, reuse allowed);

 private:
  // What is known of an origin that may speak HTTP/2.
  struct origin_state {
    std::vector<std::shared_ptr<shared_connection>> connections;
    // While one G connects the others wait, since they may be able to share what it gets.
    std::shared_ptr<event> connected;
    bool lacks_http2 = false;
    std::size_t usual_room = SIZE_MAX;
    std::uint64_t last_use = 0;
  };
  class first_dial;

  task<std::unique_ptr<exchange>> connect(const route& way, const std::string& origin,
                                          time_point until);
  std::unique_ptr<exchange> over_http1(std::unique_ptr<client_connection> connection,
                                       const route& way, std::string origin, bool was_idle);
  // These are called under the lock.
  origin_state& state_of(const std::string& origin);
  static std::unique_ptr<exchange> share(origin_state& among);

  dialer dialer_;
  idle_pool idle_;
  std::mutex mutex_;
  std::map<std::string, origin_state> origins_;
  std::uint64_t uses_ = 0;
};

}  // namespace weft::http::detail
