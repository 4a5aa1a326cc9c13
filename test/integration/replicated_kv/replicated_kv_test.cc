// examples/kv, unchanged, on three simulated hosts.
#include <weft/io/sim/doctest.h>

#include <memory>
#include <string>
#include <vector>

#include <weft/test/support/runtime.h>

#include "examples/kv/client.h"
#include "examples/kv/replica.h"

namespace {

using namespace std::chrono_literals;
namespace sim = weft::sim;
using weft::task;
using weft::test::scaled;

// Its disk outlives its crashes.
sim::host add_replica(const std::string& name, kv::variant kind) {
  const auto lines = std::make_shared<std::vector<std::string>>();
  const kv::disk disk{[lines] { return *lines; },
                      [lines](const std::string& line) { lines->push_back(line); }};
  return sim::add_host(name, [disk, kind]() -> task<> {
    kv::replica mine(disk, kind);
    co_await mine.serve(weft::tcp_listener::bind("0.0.0.0:7000"));
  });
}

struct cluster {
  explicit cluster(kv::variant kind = kv::variant::sound)
      : replicas{add_replica("a", kind), add_replica("b", kind), add_replica("c", kind)} {}

  std::vector<sim::host> replicas;
  kv::client service{{"a:7000", "b:7000", "c:7000"}};
};

WEFT_SIM_TEST_CASE("any text that was put outlives a crash of every replica",
                   .sim = {.seeds = scaled(30)}) {
  const cluster all;
  const std::string awkward("two words\r\n%41 .\0\xff", 18);
  CHECK_FALSE((co_await all.service.get(awkward)).has_value());
  co_await all.service.put(awkward, awkward);
  co_await all.service.put("", "");
  for (const sim::host& each : all.replicas) each.restart();
  CHECK((co_await all.service.get(awkward) == awkward));
  CHECK((co_await all.service.get("") == ""));
}

WEFT_SIM_TEST_CASE("it works without one replica, waits without two, and goes on when they return",
                   .sim = {.seeds = scaled(30)}) {
  const cluster all;
  all.replicas[0].crash();
  co_await all.service.put("key", "first");
  sim::isolate(all.replicas[1]);
  auto second = weft::go(all.service.put("key", "second"));
  co_await weft::sleep(1min);
  CHECK_FALSE(second.done());
  all.replicas[0].restart();
  co_await second;
  sim::heal();
  all.replicas[2].kill();
  CHECK((co_await all.service.get("key") == "second"));
}

task<> cause_trouble(const cluster& all, const std::vector<sim::host>& clients) {
  for (;;) {
    co_await weft::sleep(sim::random(40) * 1ms);
    const sim::host& replica = all.replicas[sim::random(3)];
    const sim::host& client = clients[sim::random(clients.size())];
    switch (sim::random(7)) {
      case 0: replica.crash(); break;
      case 1: replica.kill(); break;
      case 2: sim::partition(replica, client); break;
      case 3: sim::reset_connections(replica, client); break;
      case 4: sim::heal(); break;
      default: replica.restart();
    }
  }
}

// One writer counts up. A get must give no less than any put or get that ended before it began,
// and no more than has been put.
WEFT_SIM_TEST_CASE("gets never go back in time, whatever fails", .sim = {.seeds = scaled(100)}) {
  const cluster all;
  const std::vector clients{sim::add_host("writer"), sim::add_host("left"), sim::add_host("right")};
  sim::set_link({.latency = 1ms, .jitter = 10ms});
  int begun = 0, known = 0;

  const auto write = [&]() -> task<> {
    while (begun < 8) {
      const int count = ++begun;
      co_await all.service.put("count", std::to_string(count));
      known = std::max(known, count);
    }
  };
  const auto read = [&]() -> task<> {
    for (int seen = 0; seen < 8;) {
      const int before = known;
      seen = std::stoi((co_await all.service.get("count")).value_or("0"));
      CHECK(seen >= before);
      CHECK(seen <= begun);
      known = std::max(known, seen);
    }
  };
  co_await weft::when_any(
      cause_trouble(all, clients),
      weft::when_all(clients[0].go(write), clients[1].go(read), clients[2].go(read)));
}

// After two puts have ended, either value may have won, but every majority must agree on which.
task<> two_puts_at_once(kv::variant kind) {
  const cluster all(kind);
  const auto put_soon = [&](const char* value) -> task<> {
    co_await weft::sleep(10ms + sim::random(2000) * 1us);
    co_await all.service.put("key", value);
  };
  co_await weft::when_all(put_soon("left"), put_soon("right"));
  std::string first;
  for (const sim::host& left_out : all.replicas) {
    sim::isolate(left_out);
    const std::string got = (co_await all.service.get("key")).value();
    sim::heal();
    if (first.empty()) first = got;
    if (got != first)
      throw std::logic_error("the value changed at " + std::to_string(sim::elapsed().count()));
  }
}

TEST_CASE("a planted race passes a plain run, is found within 1,000 seeds, and replays") {
  const auto racy = [] { return two_puts_at_once(kv::variant::with_race); };
  CHECK_NOTHROW(sim::run(racy));
  try {
    sim::explore(racy, {.seeds = 1000});
    FAIL("no seed found it");
  } catch (const sim::seed_failed& found) {
    try {
      sim::run(racy, {.seed = found.seed()});
      FAIL("it did not replay");
    } catch (const std::logic_error& again) {
      CHECK(std::string(found.what()).find(again.what()) != std::string::npos);
    }
  }
  sim::explore([] { return two_puts_at_once(kv::variant::sound); }, {.seeds = scaled(200)});
}

}  // namespace
