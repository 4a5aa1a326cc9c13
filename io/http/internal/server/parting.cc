#include <weft/io/http/internal/server/parting.h>

#include <chrono>
#include <string>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/timeout.h>

namespace weft::http::detail {
namespace {

// Closing with input unread resets the connection, and the client may lose the response. So the
// server first reads on, until the client closes or for this long.
task<> read_to_the_end(transport& stream) {
  const time_point until = now() + std::chrono::seconds(2);
  co_await timeout(until, stream.shutdown());
  std::string ignored(16384, '\0');
  while (now() < until) {
    const std::size_t count = co_await timeout(until, stream.read(ignored));
    if (count == 0) break;
  }
}

}  // namespace

task<> part_from(transport& client, bool may_still_send) {
  if (may_still_send) {
    const result<> read = co_await attempt(read_to_the_end(client));
    if (!read) co_return;
  }
  (void)co_await attempt(client.close());
}

}  // namespace weft::http::detail
