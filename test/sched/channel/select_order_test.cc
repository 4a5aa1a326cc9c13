// Every form of select acts as if at one instant.
#include <doctest/doctest.h>

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include <weft/io/stream/pipe.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/sync/semaphore.h>
#include <weft/sched/time/ticker.h>
#include <weft/test/support/channels.h>
#include <weft/test/support/parking.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::channel;
using weft::task;

// Never ready. Polling it does what another thread might do in the middle of a select.
class meddling_arm final : public weft::select_arm {
 public:
  explicit meddling_arm(std::function<void()> meddle) : meddle_(std::move(meddle)) {}
  weft::result<> finish() { return outcome(); }

 private:
  bool poll() override {
    meddle_();
    return false;
  }
  bool enlist() override { return false; }
  bool withdraw() noexcept override { return true; }

  std::function<void()> meddle_;
};

TEST_CASE_TEMPLATE("no arm overtakes one that became ready before it", T, flat, tracked) {
  on_one_thread([]() -> task<> {
    const channel<T> items(1);
    weft::event stop;
    meddling_arm both([&] {
      CHECK(items.try_send(T(1)));
      stop.set();
    });
    CHECK((co_await weft::select_in_order(items.recv(), both, stop.wait())).index() == 0);

    weft::semaphore permits(0);
    weft::ticker beat(1h);
    meddling_arm permit_then_item([&] {
      permits.release();
      CHECK(items.try_send(T(2)));
    });
    const auto got =
        co_await weft::select_in_order(beat, permits.acquire(), permit_then_item, items.recv());
    CHECK(got.index() == 1);
    CHECK(permits.available() == 0);
    CHECK(items.size() == 1);
  });
}

TEST_CASE("try_select finds a token that moves between its arms") {
  channel<int> with(1);
  channel<int> without(1);
  meddling_arm move_token([&] {
    CHECK(without.try_send(0));
    CHECK(with.try_recv());
  });
  for (int round = 0; round < 100; ++round) {
    CHECK(with.try_send(0));
    REQUIRE(weft::try_select(with.recv(), without.recv(), move_token));
  }
}

TEST_CASE("a select that waits prefers a descriptor or a timer that was ready first") {
  on_one_thread([]() -> task<> {
    weft::event stop;
    const channel<int> ended;
    auto [in, out] = weft::open_pipe();
    const auto wait_for = [](auto early, auto late) -> task<std::size_t> {
      co_return (co_await weft::select_in_order(early, late)).index();
    };
    auto reading = weft::go(wait_for(in.readable(), stop.wait()));
    const auto due = weft::now() + 2ms;
    auto sleeping = weft::go(wait_for(weft::sleep(due), ended.recv()));
    co_await settle();
    co_await out.write_all("x");
    stop.set();
    spin_until([&] { return weft::now() >= due; });
    ended.close();
    CHECK(co_await reading == 0);
    CHECK(co_await sleeping == 0);
  });
}

TEST_CASE("an event that was set and reset still wins, if it was first") {
  on_one_thread([]() -> task<> {
    weft::event pulse;
    weft::ticker beat(1h);
    auto waiting = weft::go([&]() -> task<std::size_t> {
      co_return (co_await weft::select_in_order(beat, pulse.wait())).index();
    });
    co_await settle();
    pulse.set();
    pulse.reset();
    beat.reset(1ns);
    CHECK(co_await waiting == 1);
  });
}

TEST_CASE("select_in_order keeps the order in which another thread sends") {
  constexpr int rounds = scaled(100'000);
  const channel<int> first(weft::unbounded);
  const channel<int> second(weft::unbounded);
  const std::jthread sender([&] {
    for (int i = 0; i < rounds; ++i) CHECK((first.try_send(i) && second.try_send(i)));
  });
  on_one_thread([&]() -> task<> {
    int lead = 0;
    for (int i = 0; i < 2 * rounds && lead >= 0; ++i)
      lead += (co_await weft::select_in_order(first.recv(), second.recv())).index() == 0 ? 1 : -1;
    CHECK(lead == 0);
  });
}

// One of the two flags is set at all times. The readers take their locks in any order.
TEST_CASE("try_select on several threads always finds an arm that is ready") {
  weft::event left;
  weft::event right;
  const channel<int> idle;
  left.set();
  std::atomic<int> missed = 0;
  std::atomic<int> reading = 2;
  const auto read = [&] {
    for (int i = 0; i < scaled(100'000); ++i)
      if (!weft::try_select(left.wait(), idle.recv(), right.wait(), idle.send(0))) ++missed;
    --reading;
  };
  const std::jthread one(read);
  const std::jthread other(read);
  while (reading != 0) {
    right.set();
    left.reset();
    left.set();
    right.reset();
  }
  CHECK(missed == 0);
}

}  // namespace
