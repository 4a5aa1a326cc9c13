#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <weft/core/attempt.h>
#include <weft/io/tcp_listener.h>
#include <weft/sched/channel.h>
#include <weft/sched/internal/fence.h>
#include <weft/sched/timeout.h>
#include <weft/sched/wait.h>
#include <weft/sched/when_all.h>
#include <weft/test/support/parking.h>
#include <weft/test/support/tracked.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::channel;
using weft::task;

// The two ways in which a value travels: as bytes, and in a parcel.
struct flat {
  explicit flat(int number) : numbers{number, -number, number} {}
  [[nodiscard]] int number() const { return numbers[0] + numbers[1] + numbers[2]; }
  std::array<int, 3> numbers;
};
static_assert(weft::detail::flat<flat> && !weft::detail::flat<tracked>);

template <std::movable T>
task<> send(channel<T> to, int number) {
  co_await to.send(T(number));
}

// -1 at the end.
template <std::movable T>
task<int> receive(channel<T> from) {
  const std::optional<T> got = co_await from.recv();
  co_return got ? got->number() : -1;
}

TEST_CASE_TEMPLATE("senders wait for room, and are served oldest first", T, flat, tracked) {
  on_one_thread([]() -> task<> {
    for (const std::size_t capacity : {0, 1, 3}) {
      const channel<T> numbers(capacity);
      std::vector<weft::join_handle<>> senders;
      senders.reserve(6);
      for (int i = 0; i < 6; ++i) senders.push_back(weft::go(send(numbers, i)));
      for (std::size_t i = 0; i < 6; ++i) {
        co_await settle();
        for (std::size_t j = 0; j < 6; ++j) CHECK(senders[j].done() == (j < i + capacity));
        CHECK(numbers.size() == std::min(capacity, 6 - i));
        CHECK(co_await receive(numbers) == i);
      }
    }
  });
  CHECK(tracked::alive == 0);
  CHECK(tracked::copies == 0);
}

TEST_CASE_TEMPLATE("receivers are served oldest first, and close wakes the rest", T, flat,
                   tracked) {
  on_one_thread([]() -> task<> {
    for (const std::size_t capacity : {0, 2}) {
      const channel<T> numbers(capacity);
      std::array<weft::join_handle<int>, 4> receivers;
      for (auto& each : receivers) each = weft::go(receive(numbers));
      co_await settle();
      CHECK(numbers.try_send(T(10)));
      co_await send(numbers, 11);
      numbers.close();
      std::vector<int> got;
      for (auto& each : receivers) got.push_back(co_await each);
      CHECK(got == std::vector{10, 11, -1, -1});
    }
  });
}

TEST_CASE_TEMPLATE("the try forms tell full and empty from closed", T, flat, tracked) {
  const channel<T> numbers(1);
  CHECK(numbers.try_recv().empty());
  CHECK(!numbers.try_recv().closed());
  CHECK(numbers.try_send(T(1)));
  CHECK(numbers.try_send(T(2)).full());
  CHECK(!numbers.closed());
  numbers.close();
  numbers.close();
  CHECK(numbers.closed());
  CHECK(numbers.try_send(T(3)).closed());
  CHECK(numbers.try_recv().value().number() == 1);
  CHECK(numbers.try_recv().closed());
  CHECK(!numbers.try_recv().empty());
  CHECK(channel<T>().try_send(T(4)).full());
}

TEST_CASE_TEMPLATE("an unbounded channel keeps its order as it grows and shrinks", T, flat,
                   tracked) {
  const channel<T> numbers(weft::unbounded);
  int sent = 0;
  int received = 0;
  int wrong = 0;
  const auto take = [&] { wrong += numbers.try_recv().value().number() != received++ ? 1 : 0; };
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 8000; ++i) {
      wrong += numbers.try_send(T(sent++)) ? 0 : 1;
      if (i % 3 == 0) take();
    }
    for (auto left = sent - received; left > 0; --left) take();
  }
  CHECK(wrong == 0);
  CHECK(numbers.size() == 0);
}

TEST_CASE("a send that fails leaves the value with the sender") {
  on_one_thread([]() -> task<> {
    for (const std::size_t capacity : {0, 1}) {
      const channel<std::unique_ptr<int>> boxes(capacity);
      if (capacity != 0) co_await boxes.send(std::make_unique<int>(1));
      auto mine = std::make_unique<int>(2);
      const auto offer = [&]() -> task<> { co_await boxes.send(std::move(mine)); };

      // NOLINTBEGIN(bugprone-use-after-move): that it is still there is the point.
      CHECK(boxes.try_send(std::move(mine)).full());
      CHECK(co_await throws<weft::timed_out>(weft::timeout(1ms, boxes.send(std::move(mine)))));
      auto cancelled = weft::go(offer);
      co_await settle();
      CHECK(co_await stop(cancelled));
      auto refused = weft::go(offer);
      co_await settle();
      boxes.close();
      CHECK(co_await throws<weft::channel_closed>(refused));
      const auto late = co_await weft::attempt(boxes.send(std::move(mine)));
      CHECK(late.error() == std::errc::broken_pipe);
      CHECK((mine != nullptr && *mine == 2));
      // NOLINTEND(bugprone-use-after-move)

      CHECK((co_await boxes.recv()).has_value() == (capacity != 0));
      CHECK(!(co_await boxes.recv()).has_value());
    }
  });
}

TEST_CASE("a send that outlives its expression takes the value along") {
  on_one_thread([]() -> task<> {
    const channel<tracked> numbers(weft::unbounded);
    auto first = weft::go(numbers.send(tracked(1)));
    auto second = weft::go(weft::timeout(1h, numbers.send(tracked(2))));
    auto stored = numbers.send(tracked(3));
    std::vector<decltype(stored)> many;
    // NOLINTNEXTLINE(performance-inefficient-vector-operation): growing moves them again.
    for (int i = 4; i < 7; ++i) many.push_back(numbers.send(tracked(i)));
    REQUIRE(tracked::alive == 6);
    co_await first;
    co_await second;
    co_await stored;
    co_await weft::when_all(std::move(many));
    for (int i = 1; i < 7; ++i) CHECK(co_await receive(numbers) == i);
    CHECK(stored.unsent() == nullptr);
    CHECK(co_await throws<std::logic_error>(stored));

    auto refused = numbers.send(tracked(7));
    numbers.close();
    CHECK(co_await throws<weft::channel_closed>(refused));
    CHECK(refused.unsent()->number() == 7);
  });
  CHECK(tracked::alive == 0);
  CHECK(tracked::copies == 0);
}

TEST_CASE("a send in another G keeps its channel alive") {
  on_one_thread([]() -> task<> {
    weft::join_handle<> sender;
    {
      const channel<tracked> numbers(2);
      CHECK(numbers.try_send(tracked(1)));
      sender = weft::go(numbers.send(tracked(2)));
    }
    REQUIRE(tracked::alive == 2);
    co_await sender;
    CHECK(tracked::alive == 0);
  });
}

TEST_CASE("a send may run on another thread while its expression ends") {
  constexpr int count = scaled(3000);
  const channel<tracked> numbers(weft::unbounded);
  weft::runtime runtime({.procs = 2});
  // Keeps the expression going for a while, or until the value has gone.
  const auto linger = [](const weft::join_handle<>& sender, int turns) {
    while (turns > 0 && !sender.done()) --turns;
  };
  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    linger(runtime.go(numbers.send(tracked(i))), i * 10);
    wrong += weft::wait(numbers.recv()).value().number() != i ? 1 : 0;
  }
  runtime.shutdown();
  CHECK(wrong == 0);
  CHECK(tracked::alive == 0);
}

TEST_CASE("a send copies an lvalue, and converts what is no T") {
  on_one_thread([]() -> task<> {
    const channel<std::string> words(4);
    std::string kept(40, 'x');
    co_await words.send(kept);
    co_await weft::go(words.send("literal"));
    CHECK(words.try_send({'a', 'b'}));
    auto braced = words.send({'c', 'd'});
    co_await braced;
    CHECK(kept.size() == 40);
    CHECK(words.try_recv().value() == kept);
    CHECK(words.try_recv().value() == "literal");
    CHECK(words.try_recv().value() == "ab");
    CHECK(words.try_recv().value() == "cd");
  });
}

TEST_CASE("a value may be large, over-aligned, or hold a channel of its own type") {
  struct alignas(256) wide {
    std::array<int, 100> numbers;
  };
  const channel<wide> large(1);
  wide sent{};
  sent.numbers.back() = 7;
  CHECK(large.try_send(sent));
  CHECK(large.try_recv().value().numbers.back() == 7);

  struct request {
    channel<request> reply;
  };
  const channel<request> requests(1);
  const channel<request> replies;
  CHECK(requests.try_send(request{replies}));
  CHECK(requests.try_recv().value().reply == replies);
  CHECK(requests != replies);
}

// Its move throws while `broken` is set.
struct fragile {
  static inline bool broken = false;
  explicit fragile(int number) : held(std::make_unique<int>(number)) {}
  // NOLINTNEXTLINE(*-noexcept-move-*,bugprone-exception-escape)
  fragile(fragile&& other) {
    if (broken) throw std::length_error("no move");
    held = std::move(other.held);
  }
  fragile& operator=(fragile&&) = default;
  ~fragile() = default;
  [[nodiscard]] int number() const { return *held; }
  std::unique_ptr<int> held;
};

TEST_CASE("a move that throws loses no value and no place in the buffer") {
  on_one_thread([]() -> task<> {
    const channel<fragile> buffered(1);
    fragile mine(2);
    const auto offer = [&](const channel<fragile>& to) -> task<> {
      co_await to.send(std::move(mine));
    };
    fragile::broken = true;
    CHECK(co_await throws<std::length_error>(offer(buffered)));
    auto stored = buffered.send(std::move(mine));
    fragile::broken = false;
    CHECK(co_await throws<std::length_error>(stored));
    CHECK(buffered.try_send(fragile(1)));

    // One receive fails to move the first value out, and the waiting sender's value in.
    auto waiting = weft::go(offer(buffered));
    co_await settle();
    fragile::broken = true;
    CHECK(co_await throws<std::length_error>(buffered.recv()));
    CHECK(co_await throws<std::length_error>(waiting));
    CHECK_THROWS_AS((void)buffered.try_recv(), std::length_error);

    const channel<fragile> unbuffered;
    auto met = weft::go(receive(unbuffered));
    co_await settle();
    CHECK(co_await throws<std::length_error>(offer(unbuffered)));
    CHECK(co_await throws<std::length_error>(met));

    fragile::broken = false;
    CHECK(co_await receive(buffered) == 1);
    co_await offer(buffered);
    CHECK(co_await receive(buffered) == 2);
    CHECK(buffered.try_recv().empty());
  });
}

// Calls `hook` whenever it is moved or destroyed, unless the hook is running.
struct meddler {
  static inline std::function<void()> hook;
  static void meddle() noexcept {
    if (auto running = std::exchange(hook, nullptr)) {
      running();
      hook = std::move(running);
    }
  }
  meddler() = default;
  meddler(meddler&& /*other*/) noexcept { meddle(); }
  meddler& operator=(meddler&&) = delete;
  ~meddler() { meddle(); }
};

TEST_CASE("a value's constructors and destructor may use its channel, even as that goes") {
  int calls = 0;
  {
    const channel<meddler> values(8);
    meddler::hook = [&] { calls += channel(values).size() <= 8 ? 1 : 0; };
    for (int i = 0; i < 3; ++i) CHECK(values.try_send(meddler()));
    CHECK(values.try_recv().has_value());
    CHECK(calls == 9);
  }
  meddler::hook = nullptr;
  CHECK(calls == 11);
}

TEST_CASE("a send that is under way when the channel closes still arrives, before the end") {
  on_one_thread([]() -> task<> {
    const channel<meddler> values(1);
    auto first = weft::go(values.recv());
    auto second = weft::go(values.recv());
    co_await settle();
    meddler sent;
    meddler::hook = [&] {
      values.close();
      CHECK(values.try_recv().empty());
    };
    CHECK(values.try_send(std::move(sent)));
    meddler::hook = nullptr;
    CHECK((co_await first).has_value());
    CHECK(!(co_await second).has_value());
  });
}

TEST_CASE("misuse of a channel is an error") {
  CHECK_THROWS_WITH_AS(channel<int>(-1), doctest::Contains("negative"), std::logic_error);
  channel<int> moved;
  const channel<int> taker = std::move(moved);
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  CHECK_THROWS_WITH_AS(moved.close(), doctest::Contains("moved from"), std::logic_error);
}

TEST_CASE_TEMPLATE("tasks, fibers and threads share a channel", T, flat, tracked) {
  constexpr int each = scaled(2000);
  for (const std::size_t capacity : {0, 4}) {
    const channel<T> numbers(capacity);
    std::vector<std::atomic<int>> arrivals(std::size_t{3} * each);
    const auto produce = [&](int which) {
      for (int i = 0; i < each; ++i) weft::wait(numbers.send(T(which * each + i)));
    };
    const auto consume = [&] {
      while (const auto got = weft::wait(numbers.recv())) ++arrivals[got->number()];
    };
    weft::runtime runtime({.procs = 2});
    std::thread producing(produce, 0);
    std::thread consuming(consume);
    auto fiber_producer = runtime.go_fiber(produce, 1);
    auto fiber_consumer = runtime.go_fiber(consume);
    auto task_consumer = runtime.go([&]() -> task<> {
      while (const auto got = co_await numbers.recv()) ++arrivals[got->number()];
    });
    runtime.run([&]() -> task<> {
      for (int i = 0; i < each; ++i) co_await numbers.send(T(2 * each + i));
      co_await fiber_producer;
    });
    producing.join();
    numbers.close();
    consuming.join();
    weft::wait(fiber_consumer);
    weft::wait(task_consumer);
    CHECK(std::count(arrivals.begin(), arrivals.end(), 1) == 3 * each);
  }
}

constexpr int uses_before_bias = weft::detail::biased_lock::uses_before_bias;

TEST_CASE("a biased lock keeps its favourite out once another thread has it") {
  if (!weft::detail::can_fence_all_threads()) return;
  weft::runtime runtime(steady(1));
  for (int round = 0; round < scaled(50); ++round) {
    weft::detail::biased_lock lock;
    long count = 0;
    std::atomic<int> biases = 0;
    // It wins the bias, loses it, and wins it again.
    auto favourite = runtime.go([&] {
      long own = 0;
      for (bool was_biased = false; biases < 2; ++own) {
        const std::lock_guard hold(lock);
        ++count;
        if (!std::exchange(was_biased, lock.is_biased()) && was_biased) ++biases;
      }
      return own;
    });
    spin_until([&] { return biases != 0; });
    bool ever_biased = false;
    for (int i = 0; i < 100; ++i) {
      const std::lock_guard hold(lock);
      ++count;
      ever_biased = ever_biased || lock.is_biased();
    }
    const long of_favourite = weft::wait(favourite);
    CHECK(count == of_favourite + 100);
    CHECK(!ever_biased);
  }
}

TEST_CASE("a lock is biased only with one P, and only ever to one thread") {
  weft::detail::biased_lock lock;
  const auto wins_bias = [&] {
    bool biased = false;
    for (int i = 0; i < 4 * uses_before_bias; ++i) {
      const std::lock_guard hold(lock);
      biased = biased || lock.is_biased();
    }
    return biased;
  };
  weft::runtime first(steady(1));
  weft::runtime second(steady(1));
  CHECK(!wins_bias());
  CHECK(!weft::run(wins_bias, steady(2)));
  CHECK(first.run(wins_bias) == weft::detail::can_fence_all_threads());
  CHECK(!second.run(wins_bias));
}

TEST_CASE_TEMPLATE("a thread may join in on a channel that one P has had to itself", T, flat,
                   tracked) {
  const channel<T> numbers(4);
  std::atomic<bool> warm = false;
  std::atomic<bool> joined = false;
  weft::runtime runtime(steady(1));
  auto sum = runtime.go([&]() -> task<int> {
    int total = 0;
    while (const auto got = co_await numbers.recv()) total += got->number();
    co_return total;
  });
  runtime.go([&]() -> task<> {
    for (int i = 0; !joined; ++i) {
      co_await numbers.send(T(0));
      if (i == uses_before_bias) warm = true;
    }
    numbers.close();
  });
  spin_until([&] { return warm.load(); });
  for (int i = 1; i <= 100; ++i) weft::wait(numbers.send(T(i)));
  joined = true;
  CHECK(weft::wait(sum) == 5050);
}

TEST_CASE_TEMPLATE("a receiver may destroy the channel as soon as it has its value", T, flat,
                   tracked) {
  weft::runtime runtime({.procs = 2});
  int sum = 0;
  for (int i = 0; i < scaled(2000); ++i) {
    auto numbers = std::make_unique<channel<T>>(i % 2);
    runtime.go([&to = *numbers]() -> task<> { co_await to.send(T(1)); });
    sum += weft::wait(numbers->recv()).value().number();
  }
  CHECK(sum == scaled(2000));
}

TEST_CASE("two Gs that wake each other forever starve neither timers, I/O nor the global queue") {
  weft::runtime runtime(steady(1));
  const channel<int> ping;
  const channel<int> pong;
  std::atomic<int> trips = 0;
  const auto relay = [&](const channel<int>& from, const channel<int>& to) -> task<> {
    for (;; ++trips) co_await to.send((co_await from.recv()).value());
  };
  runtime.go(relay(ping, pong));
  runtime.go(relay(pong, ping));
  weft::wait(ping.send(0));
  spin_until([&] { return trips > 100; });
  CHECK(runtime.run([]() -> task<char> {
    co_await weft::sleep(1ms);
    auto listener = weft::tcp_listener::bind("127.0.0.1:0");
    auto client = co_await weft::tcp_stream::connect(listener.local_address());
    auto server = co_await listener.accept();
    auto writer = weft::go([&]() -> task<> { co_await client.write_all("x"); });
    std::array<char, 1> got{};
    co_await server.read(got);
    co_await writer;
    co_return got[0];
  }) == 'x');
  const int so_far = trips;
  spin_until([&] { return trips > so_far; });
  runtime.shutdown();
}

TEST_CASE("a G that sends and then spins does not keep the receiver from running") {
  for (const weft::options& settings : {steady(2), weft::options{.procs = 1}}) {
    std::atomic<int> got = 0;
    weft::run(
        [&]() -> task<> {
          const channel<int> numbers;
          weft::go([&got, numbers]() -> task<> { got = (co_await numbers.recv()).value(); });
          while (!numbers.try_send(5)) co_await weft::yield();
          spin_until([&] { return got != 0; });
        },
        settings);
    CHECK(got == 5);
  }
}

}  // namespace
