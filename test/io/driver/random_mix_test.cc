// A seeded mix of everything that Gs do, on runtimes of every shape. WEFT_MIX_RUNS makes it longer.
#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdlib>
#include <random>
#include <thread>

#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

// Counts what is alive and what was sent and received, whatever is cancelled.
struct random_mix {
  task<> act(unsigned seed, int depth) {
    const tracer alive(ended);
    ++begun;
    std::minstd_rand random(seed);
    for (int step = 0; step < 3; ++step) {
      const unsigned next = random();
      const auto brief = next / 16 % 300 * 1us;
      switch (random() % (depth == 0 ? 10 : 17)) {
        case 0: co_await yield(); break;
        case 1: co_await sleep(brief); break;
        case 2: sent += co_await link.near.write("x"); break;
        case 3: co_await receive(brief); break;
        case 4: co_await blocking([] { std::this_thread::yield(); }); break;
        case 5: hold_thread(brief, next % 2 == 0); break;
        case 6: co_await pass_value(brief); break;
        case 7: REQUIRE(co_await fib(9) == 34); break;
        case 8: co_await go_fiber([brief] { wait(sleep(brief)); }); break;
        case 9: disturb(next); break;
        case 10: co_await pinned(next, depth - 1); break;
        case 11: co_await when_all(act(next, depth - 1), act(next + 1, depth - 1)); break;
        case 12: co_await when_any(act(next, depth - 1), act(next + 1, depth - 1)); break;
        case 13: (void)co_await attempt(timeout(brief, act(next, depth - 1))); break;
        case 14: co_await shield(act(next, depth - 1)); break;
        case 15: co_await in_scope(next, depth - 1, brief); break;
        default: co_await start_and_cancel(next, depth - 1, brief);
      }
    }
  }

  static void hold_thread(std::chrono::microseconds length, bool spins) {
    if (!spins) std::this_thread::sleep_for(length);
    for (const time_point end = now() + length; spins && now() < end;) {
    }
  }

  task<> pass_value(std::chrono::microseconds pause) {
    const auto chosen = co_await select(values.send(1), values.recv(), sleep(pause));
    balance += chosen.index() == 0 ? 1 : chosen.index() == 1 ? -1 : 0;
  }

  static void disturb(unsigned seed) {
    if (seed % 8 == 0) set_procs(1 + seed / 8 % 32);
    if (seed % 128 == 1) REQUIRE_FALSE(dump().empty());
  }

  task<> pinned(unsigned seed, int depth) {
    const auto pin = pin_thread();
    const pid_t own = gettid();
    co_await act(seed, depth);
    REQUIRE(gettid() == own);
  }

  task<> receive(std::chrono::microseconds pause) {
    std::array<char, 4> buffer{};
    const auto got = co_await attempt(timeout(pause, link.far.read(buffer)));
    if (got) received += got.value();
  }

  task<> in_scope(unsigned seed, int depth, std::chrono::microseconds pause) {
    co_await with_scope([&](scope& children) -> task<> {
      for (unsigned i = 0; i < 3; ++i) children.go(act(seed + i, depth));
      co_await sleep(pause);
      if (seed % 2 == 0) children.cancel();
    });
  }

  task<> start_and_cancel(unsigned seed, int depth, std::chrono::microseconds pause) {
    auto handle = go(act(seed, depth));
    co_await shield(sleep(pause));
    handle.cancel();
    try {
      co_await shield(handle);
    } catch (const cancelled&) {
    }
  }

  connection link;
  channel<int> values;
  std::atomic<int> balance = 0;
  std::atomic<int> begun = 0, ended = 0;
  std::atomic<std::size_t> sent = 0, received = 0;
};

task<> play(unsigned seed) {
  random_mix mix{co_await connected_pair()};
  co_await with_scope([&](scope& all) {
    for (unsigned g = 1; g <= (sanitized ? 20 : 60); ++g)
      all.go(mix.act(seed * 104729 + g * 7919, 3));
  });
  mix.link.near.shutdown();
  const std::string unread = co_await read_text(mix.link.far);
  CHECK(mix.begun == mix.ended);
  CHECK(mix.balance == 0);
  CHECK(mix.received + unread.size() == mix.sent);
}

TEST_CASE("a random mix of spawning, stalling, cancelling and I/O loses nothing") {
  const char* const asked = std::getenv("WEFT_MIX_RUNS");  // NOLINT(concurrency-mt-unsafe)
  constexpr std::array<std::chrono::nanoseconds, 4> limits{1ns, 20us, 200us, 10ms};
  constexpr std::array procs{1U, 2U, 3U, 8U, 32U};
  for (unsigned seed = 0; seed < (asked != nullptr ? std::stoul(asked) : 40); ++seed) {
    CAPTURE(seed);
    const std::string before = open_descriptors();
    run(play(seed), {.procs = procs[seed % 5],
                     .io = seed / 20 % 2 == 0 ? io_kind::uring : io_kind::epoll,
                     .stall_limit = limits[seed % 4],
                     .max_computing = 1 + seed % 3,
                     .thread_idle_time = 1ms,
                     .on_stall = [](const stall& /*found*/) {}});
    CHECK(open_descriptors() == before);
  }
}

}  // namespace
