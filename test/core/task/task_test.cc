#include <weft/core/task/task.h>

#include <doctest/doctest.h>

#include <memory>
#include <stdexcept>
#include <string>

#include <weft/core/task/attempt.h>
#include <weft/test/support/drive.h>
#include <weft/test/support/sanitized.h>
#include <weft/test/support/tracked.h>

namespace {

using weft::task;
using weft::test::drive;
using weft::test::tracked;

// ASan's frames are slow, and large enough that fewer would overflow the stack.
constexpr int deep = WEFT_ASAN ? 100'000 : 1'000'000;

task<int> number(int value) { co_return value; }

task<int> broken() {
  throw std::runtime_error("broken");
  co_return 0;
}

// No `?:` here: in a co_return, g++ 16 awaits in the branch that is not taken too.
task<int> depth_of(int left) {
  if (left == 0) co_return 0;
  co_return 1 + co_await depth_of(left - 1);
}

task<int> plus_one(task<int> inner) { co_return 1 + co_await inner; }

task<int> chain_of(int length) {
  task<int> chain = number(0);
  for (int i = 0; i < length; ++i) chain = plus_one(std::move(chain));
  return chain;
}

struct message {
  tracked first, second;
};

task<int> sum_of(message sent) { co_return sent.first.number() + sent.second.number(); }
task<int> value_of(tracked held) { co_return held.number(); }
task<int> call(std::invocable auto callable) { co_return callable(); }

TEST_CASE("a task runs only when it is awaited") {
  bool ran = false;
  auto body = [&]() -> task<> {
    ran = true;
    co_return;
  };
  {
    const task<> dropped = body();
  }
  task<> kept = body();
  CHECK_FALSE(ran);
  drive(std::move(kept));
  CHECK(ran);
}

TEST_CASE("a task returns move-only values, references and braced lists") {
  int target = 1;
  CHECK(*drive([]() -> task<std::unique_ptr<int>> { co_return std::make_unique<int>(7); }()) == 7);
  CHECK(&drive([](int& place) -> task<int&> { co_return place; }(target)) == &target);
  CHECK(drive([]() -> task<std::pair<int, int>> { co_return {1, 2}; }()).second == 2);
}

TEST_CASE("an exception is thrown at the await") {
  CHECK_THROWS_WITH_AS(drive(plus_one(broken())), "broken", std::runtime_error);
}

TEST_CASE("awaiting a task twice, or a moved-from one, is an error") {
  drive([]() -> task<> {
    task<int> once = number(1);
    CHECK(once.valid());
    CHECK(co_await once == 1);
    CHECK_FALSE(once.valid());
    const auto again = co_await weft::attempt(once);
    CHECK_THROWS_WITH_AS(again.value(), doctest::Contains("awaited twice"), std::logic_error);
    const auto empty = co_await weft::attempt(task<int>());
    CHECK_THROWS_AS(empty.value(), std::logic_error);
  }());
}

TEST_CASE("a long loop of awaits that finish at once uses bounded stack") {
  static constexpr int awaits = weft::test::sanitized ? 300'000 : 10'000'000;
  CHECK(drive([]() -> task<int> {
          int sum = 0;
          for (int i = 0; i < awaits; ++i) sum += co_await number(1);
          co_return sum;
        }()) == awaits);
}

TEST_CASE("a chain of awaits a million deep uses bounded stack") {
  CHECK(drive(depth_of(deep)) == deep);
  CHECK(drive(chain_of(deep)) == deep);
}

TEST_CASE("dropping a chain of a million unstarted tasks uses bounded stack") {
  task<int> chain = value_of(tracked(1));
  for (int i = 0; i < deep; ++i) chain = plus_one(std::move(chain));
  CHECK(tracked::alive == 1);
  chain = {};
  CHECK(tracked::alive == 0);
}

TEST_CASE("temporaries in a co_await expression are destroyed exactly once") {
  drive([](bool choice) -> task<> {
    const tracked a(1);
    const tracked b(2);
    int sum = co_await sum_of(message{a, b});
    sum += co_await value_of(tracked(4));
    sum += co_await call([a] { return a.number() * 8; });
    sum += co_await (choice ? value_of(tracked(16)) : value_of(b));
    sum += choice ? co_await value_of(tracked(32)) : co_await value_of(b);
    CHECK(sum == 63);
    CHECK(tracked::alive == 2);
  }(true));
  CHECK(tracked::alive == 0);
}

TEST_CASE("attempt gives the value, or the error and its code") {
  drive([]() -> task<> {
    const auto good = co_await weft::attempt(number(3));
    CHECK(good.value() == 3);
    CHECK_FALSE(good.error());
    CHECK_FALSE(good.exception());

    const auto bad = co_await weft::attempt(broken());
    CHECK_FALSE(bad);
    CHECK(bad.error());
    CHECK_THROWS_WITH(std::rethrow_exception(bad.exception()), "broken");

    const auto refused = co_await weft::attempt([]() -> task<> {
      throw std::system_error(std::make_error_code(std::errc::connection_refused));
      co_return;
    }());
    CHECK(refused.error() == std::errc::connection_refused);
  }());
}

TEST_CASE("attempt also gives what an operation throws as it finishes") {
  struct spoiled {
    static bool start(weft::strand& /*self*/) { return true; }
    static weft::result<int> finish() { throw std::length_error("no move"); }
  };
  drive([]() -> task<> {
    const auto got = co_await weft::attempt(spoiled());
    CHECK_THROWS_WITH(got.value(), "no move");
  }());
}

TEST_CASE("* and -> reach a result's value, or throw its error") {
  weft::result<std::unique_ptr<int>> owned(std::in_place, std::make_unique<int>(7));
  CHECK(owned->get() == (*std::as_const(owned)).get());
  const std::unique_ptr<int> taken = *std::move(owned);
  CHECK(*taken == 7);

  int target = 0;
  const weft::result<int&> lent(std::in_place, target);
  CHECK(&*lent == &target);
  CHECK(lent.operator->() == &target);

  auto bad =
      drive([]() -> task<weft::result<int>> { co_return co_await weft::attempt(broken()); }());
  CHECK_THROWS_WITH(*bad, "broken");
  CHECK_THROWS_WITH(bad.operator->(), "broken");
}

TEST_CASE("attempt lets cancellation pass") {
  CHECK_THROWS_AS(drive([]() -> task<> {
                    (void)co_await weft::attempt([]() -> task<> {
                      throw weft::cancelled{};
                      co_return;
                    }());
                  }()),
                  weft::cancelled);
}

}  // namespace
