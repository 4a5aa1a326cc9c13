#include <weft/io/http/internal/server/parting.h>

#include <algorithm>
#include <string>

#include <weft/core/task/attempt.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/time/sleep.h>

namespace weft::http::detail {
namespace {

// Closing with input unread resets the connection, and the client may lose the response. So the
// server first reads on, until the client closes or has fallen silent.
task<> read_to_the_end(transport& client, duration at_most) {
  std::atomic<time_point> heard_at = now();
  const auto drop_input = [&]() -> task<> {
    std::string ignored(16384, '\0');
    while (co_await client.read(ignored) != 0) heard_at = now();
  };
  co_await client.shutdown();
  co_await when_any(drop_input(), wait_for_silence(client, heard_at, {lingering_time, at_most}));
}

}  // namespace

task<> wait_for_silence(transport& peer, std::atomic<time_point>& heard_at, patience limits) {
  co_await peer.wait_until_taken();
  heard_at = now();
  const time_point end = limits.at_most.after(now());
  for (time_point until; (until = std::min(end, limits.silence.after(heard_at))) > now();)
    co_await sleep(until);
}

task<> part_from(transport& client, bool may_still_send, duration at_most) {
  if (may_still_send) {
    const result<> read = co_await attempt(read_to_the_end(client, at_most));
    if (!read) co_return;
  }
  (void)co_await attempt(client.close());
}

}  // namespace weft::http::detail
