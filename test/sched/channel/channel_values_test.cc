// Who owns a value on its way through a channel, also if the send fails or the value misbehaves.
#include <doctest/doctest.h>

#include <array>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/channels.h>
#include <weft/test/support/parking.h>
#include <weft/test/support/tracked.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::channel;
using weft::task;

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

}  // namespace
