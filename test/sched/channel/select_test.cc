#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/sync/mutex.h>
#include <weft/sched/time/ticker.h>
#include <weft/test/support/parking.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::channel;
using weft::task;
using box = std::unique_ptr<int>;

TEST_CASE("each kind of arm can end a wait, and the others have no effect") {
  on_one_thread([]() -> task<> {
    const channel<int> in;
    const channel<int> out;
    const channel<int> finish;
    weft::event flag;
    weft::ticker beat(1h);
    weft::mutex lock;
    auto held = co_await lock.lock();
    auto worker = weft::go([&]() -> task<int> { co_return (co_await finish.recv()).value(); });

    const std::array<std::function<void()>, 6> triggers{[&] { CHECK(in.try_send(1)); },
                                                        [&] { CHECK(out.try_recv().value() == 2); },
                                                        [&] { flag.set(); },
                                                        [&] { beat.reset(1us); },
                                                        [&] { held.unlock(); },
                                                        [&] { CHECK(finish.try_send(3)); }};
    for (std::size_t i = 0; i < triggers.size(); ++i) {
      weft::go(triggers[i]);
      auto got = co_await weft::select(in.recv(), out.send(2), flag.wait(), beat, lock.lock(),
                                       worker, weft::sleep(1h));
      REQUIRE(got.index() == i);
      if (i == 0) CHECK(std::get<0>(got) == 1);
      if (i == 4) held = std::move(std::get<4>(got));
      if (i == 5) CHECK(std::get<5>(got) == 3);
      flag.reset();
      beat.stop();
      CHECK(in.try_send(0).full());
      CHECK(out.try_recv().empty());
    }
    CHECK((co_await weft::select(in.recv(), weft::sleep(1ms))).index() == 1);
  });
}

TEST_CASE("select is fair to the arms that are ready, and select_in_order is not") {
  on_one_thread([]() -> task<> {
    weft::event on;
    const weft::event off;
    on.set();
    std::array<int, 4> fair{};
    std::array<int, 4> ordered{};
    for (int i = 0; i < 3000; ++i) {
      ++fair[(co_await weft::select(off.wait(), on.wait(), on.wait(), weft::sleep(0s))).index()];
      ++ordered[(co_await weft::select_in_order(off.wait(), on.wait(), on.wait())).index()];
    }
    CHECK(fair[0] == 0);
    for (std::size_t i = 1; i < 4; ++i) CHECK(std::abs(fair[i] - 1000) < 150);
    CHECK(ordered[1] == 3000);
  });
}

WEFT_SIM_TEST_CASE("a sleep that is over and a tick that is due are ready") {
  weft::event on;
  on.set();
  weft::ticker beat(1us);
  co_await weft::sleep(2us);
  CHECK((co_await weft::select_in_order(weft::sleep(weft::now()), on.wait())).index() == 0);
  CHECK((co_await weft::select_in_order(weft::sleep(1h), on.wait())).index() == 1);
  CHECK((co_await weft::select_in_order(on.wait(), beat)).index() == 0);
  CHECK((co_await weft::select_in_order(beat, on.wait())).index() == 0);
  co_await weft::sleep(2us);
  CHECK(weft::try_select(weft::sleep(1h), beat).value().index() == 1);
}

TEST_CASE("a ticker that is reset after expiring unread gives a select no stale tick") {
  on_one_thread([]() -> task<> {
    weft::event flag;
    weft::ticker beat(1h);
    // Its timer fires after the event has won, but before the select has withdrawn it.
    weft::go([&] {
      flag.set();
      beat.reset(1ns);
    });
    CHECK((co_await weft::select(flag.wait(), beat)).index() == 0);
    co_await weft::sleep(1us);
    beat.reset(1h);
    CHECK(!weft::try_select(beat));
    CHECK((co_await weft::select_in_order(beat, weft::sleep(1ms))).index() == 1);
  });
}

TEST_CASE("try_select needs no runtime, and only_if turns an arm off") {
  const channel<int> numbers(1);
  CHECK(!weft::try_select(numbers.recv(), weft::only_if(false, numbers.send(1))));
  CHECK(weft::try_select(numbers.recv(), weft::only_if(true, numbers.send(2))).value().index() ==
        1);
  CHECK(std::get<0>(weft::try_select(numbers.recv(), numbers.send(3)).value()) == 2);
  numbers.close();
  CHECK(std::get<0>(weft::try_select(numbers.recv()).value()) == std::nullopt);
  CHECK_THROWS_AS((void)weft::try_select(numbers.send(4)), weft::channel_closed);
}

TEST_CASE("a select never meets itself, and may offer one value twice") {
  on_one_thread([]() -> task<> {
    const channel<box> first;
    const channel<box> second;
    box mine = std::make_unique<int>(1);
    const auto offer = [&]() -> task<std::size_t> {
      const auto got = co_await weft::select(first.send(std::move(mine)), first.recv(),
                                             second.send(std::move(mine)));
      co_return got.index();
    };
    auto cancelled = weft::go(offer);
    co_await settle();
    CHECK(co_await stop(cancelled));
    CHECK(first.try_recv().empty());

    auto taken = weft::go(offer);
    co_await settle();
    CHECK(*second.try_recv().value() == 1);
    CHECK(first.try_recv().empty());
    CHECK(co_await taken == 2);
  });
}

TEST_CASE("a select that fails or is cancelled leaves its handles and tickers usable") {
  on_one_thread([]() -> task<> {
    weft::event flag;
    weft::ticker beat(1h);
    auto worker = weft::go([&]() -> task<> {
      co_await flag.wait();
      throw std::length_error("from the worker");
    });
    CHECK(co_await throws<weft::timed_out>(weft::timeout(1ms, weft::select(worker, beat))));
    CHECK(co_await throws<std::logic_error>(weft::select_in_order(worker, beat, beat)));
    flag.set();
    CHECK(co_await throws<std::length_error>(weft::select(worker, beat)));
    beat.reset(1us);
    co_await beat;
  });
}

// An arm of a user's own, whose enlist() runs a script.
class scripted_arm final : public weft::select_arm {
 public:
  std::function<bool(scripted_arm&)> script;
  using select_arm::retract;
  weft::result<> finish() { return outcome(); }

 private:
  bool poll() override { return false; }
  bool enlist() override { return script(*this); }
  bool withdraw() noexcept override { return true; }
};

TEST_CASE("an arm that throws or retracts while it enlists loses nothing") {
  on_one_thread([]() -> task<> {
    const channel<int> numbers(1);
    scripted_arm arm;
    arm.script = [](scripted_arm&) -> bool { throw std::length_error("no room"); };
    CHECK(co_await throws<std::length_error>(weft::select_in_order(numbers.recv(), arm)));

    // The receive has won by the time that it throws.
    arm.script = [&](scripted_arm&) -> bool {
      CHECK(numbers.try_send(1));
      throw std::length_error("no room");
    };
    CHECK(std::get<0>(co_await weft::select_in_order(numbers.recv(), arm)) == 1);

    // The channel passes over the receive while the arm holds the claim.
    arm.script = [&](scripted_arm& self) {
      CHECK(self.claim());
      CHECK(numbers.try_send(2));
      return self.retract();
    };
    CHECK(std::get<0>(co_await weft::select_in_order(numbers.recv(), arm)) == 2);
  });
}

TEST_CASE("selects that cross on two threads always pair up") {
  constexpr int rounds = scaled(30'000);
  const channel<int> left;
  const channel<int> right;
  // What it sent, less what it received.
  const auto trade = [](channel<int> to, channel<int> from) -> task<long> {
    long balance = 0;
    for (int i = 0; i < rounds; ++i) {
      const auto got = co_await weft::select(to.send(i), from.recv());
      balance += got.index() == 0 ? i : -std::get<1>(got).value();
    }
    co_return balance;
  };
  weft::runtime one({.procs = 1});
  weft::runtime other({.procs = 1});
  auto theirs = other.go(trade(left, right));
  const long mine = one.run(trade(right, left));
  CHECK(mine + one.run([&]() -> task<long> { co_return co_await theirs; }) == 0);
}

// Senders and receivers use two channels in every way that there is, while timeouts, cancels and
// closes come at random. Each numbered value must end up in exactly one place.
template <class T>
class lottery {
 public:
  explicit lottery(unsigned seed) : random_(seed) {}

  task<> play() {
    std::vector<weft::join_handle<>> players;
    for (int i = 0; i < senders; ++i) {
      players.push_back(weft::go(send_all(i * each, random_())));
      players.push_back(weft::go(receive_all(random_())));
    }
    std::shuffle(players.begin(), players.end(), random_);
    for (auto& player : players) {
      co_await weft::sleep(random_() % 150 * 1us);
      if (random_() % 8 == 0) channels_[random_() % 2].close();
      player.cancel();
    }
    for (auto& player : players) co_await throws<weft::cancelled>(player);
    for (const auto& one : channels_)
      while (const auto left = one.try_recv()) ++places_[number_of(*left)];
  }

  [[nodiscard]] bool each_in_one_place() const {
    return std::count(places_.begin(), places_.end(), 1) == senders * each;
  }
  std::atomic<int> received = 0;

 private:
  static constexpr int senders = 3;
  static constexpr int each = 150;

  static int number_of(const T& value) {
    if constexpr (std::same_as<T, box>)
      return *value;
    else
      return value;
  }

  // NOLINTBEGIN(bugprone-use-after-move,performance-move-const-arg): a failed send moves nothing.
  task<bool> send(T& value, std::minstd_rand& random) {
    const auto& to = channels_[random() % 2];
    const auto patience = random() % 30 * 1us;
    switch (random() % 4) {
      case 0: co_return static_cast<bool>(to.try_send(std::move(value)));
      case 1: co_await to.send(std::move(value)); co_return true;
      case 2: co_await weft::timeout(patience, to.send(std::move(value))); co_return true;
      default:
        const auto got =
            co_await weft::select(channels_[0].send(std::move(value)),
                                  channels_[1].send(std::move(value)), weft::sleep(patience));
        co_return got.index() != 2;
    }
  }
  // NOLINTEND(bugprone-use-after-move,performance-move-const-arg)

  task<> send_all(int first, unsigned seed) {
    std::minstd_rand random(seed);
    bool cancelled = false;
    for (int number = first; number < first + each; ++number) {
      T value{};
      if constexpr (std::same_as<T, box>)
        value = std::make_unique<int>(number);
      else
        value = number;
      bool sent = false;
      try {
        if (!cancelled) sent = (co_await weft::attempt(send(value, random))).optional() == true;
      } catch (const weft::cancelled&) {
        cancelled = true;
      }
      if (!sent) ++places_[number_of(value)];
    }
  }

  task<std::optional<T>> receive(std::minstd_rand& random) {
    const auto& from = channels_[random() % 2];
    const auto patience = random() % 30 * 1us;
    switch (random() % 4) {
      case 0: co_return from.try_recv();
      case 1: co_return co_await from.recv();
      case 2: co_return co_await weft::timeout(patience, from.recv());
      default:
        auto got =
            co_await weft::select(channels_[0].recv(), channels_[1].recv(), weft::sleep(patience));
        if (got.index() == 2) co_return std::nullopt;
        co_return std::move(got.index() == 0 ? std::get<0>(got) : std::get<1>(got));
    }
  }

  task<> receive_all(unsigned seed) {
    for (std::minstd_rand random(seed);;) {
      const auto got = co_await weft::attempt(receive(random));
      if (!got || !got.value()) continue;
      ++places_[number_of(*got.value())];
      ++received;
    }
  }

  std::size_t any_capacity() {
    return std::array<std::size_t, 5>{0, 0, 1, 3, weft::unbounded}[random_() % 5];
  }

  std::mt19937 random_;
  std::array<channel<T>, 2> channels_{channel<T>(any_capacity()), channel<T>(any_capacity())};
  std::array<std::atomic<int>, std::size_t{senders} * each> places_{};
};

TEST_CASE_TEMPLATE("under random cancellation each value arrives once or is still the sender's", T,
                   int, box) {
  weft::runtime runtime({.procs = 3});
  int received = 0;
  for (unsigned seed = 1; seed <= scaled(150); ++seed) {
    CAPTURE(seed);
    lottery<T> game(seed);
    runtime.run(game.play());
    CHECK(game.each_in_one_place());
    received += game.received;
  }
  CHECK(received > 0);
}

TEST_CASE("a select that races a send, a timeout and a close has one winner") {
  weft::runtime runtime({.procs = 2});
  for (int round = 0; round < scaled(2000); ++round) {
    const channel<box> boxes(round % 2);
    auto selecting = runtime.go([&]() -> task<int> {
      const auto got = co_await weft::select(boxes.recv(), weft::sleep(round % 40 * 1us));
      co_return got.index() == 0 && std::get<0>(got) ? 1 : 0;
    });
    auto sending = runtime.go([&]() -> task<int> {
      box mine = std::make_unique<int>(round);
      const bool sent = static_cast<bool>(co_await weft::attempt(boxes.send(std::move(mine))));
      CHECK(sent == (mine == nullptr));  // NOLINT(bugprone-use-after-move)
      co_return sent ? 0 : 1;
    });
    runtime.run([&]() -> task<> {
      if (round % 3 != 0) co_await weft::sleep(round % 37 * 1us);
      boxes.close();
      const int delivered = co_await selecting;
      const int kept = co_await sending;
      CHECK(delivered + kept + boxes.size() == 1);
    });
  }
}

}  // namespace
