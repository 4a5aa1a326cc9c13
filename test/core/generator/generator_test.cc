#include <weft/core/generator.h>

#include <doctest/doctest.h>

#include <memory>
#include <ranges>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/core/async_generator.h>
#include <weft/core/task/attempt.h>
#include <weft/test/support/drive.h>
#include <weft/test/support/nap.h>
#include <weft/test/support/tracked.h>

// NOLINTBEGIN(bugprone-unchecked-optional-access): value() throws, which fails the test.
namespace {

using weft::async_generator;
using weft::generator;
using weft::task;
using weft::yield_from;
using weft::test::drive;
using weft::test::nap;
using weft::test::tracked;
using numbers = std::vector<int>;

static_assert(std::ranges::view<generator<int>> && std::ranges::input_range<generator<int&>>);
static_assert(weft::operation<async_generator<int>::next_operation>);

// Bodies that suit both kinds take the kind as a parameter, and these read either.
template <class T, class Send, class Return>
auto next(generator<T, Send, Return>& source) {
  return source.next();
}
template <class T>
auto next(async_generator<T>& source) {
  return drive(
      [&]() -> task<std::optional<weft::storable<T>>> { co_return co_await source.next(); }());
}
template <class Send>
void close(generator<int, Send>& source) {
  source.close();
}
void close(async_generator<int>& source) {
  drive([&]() -> task<> { co_await source.close(); }());
}
template <class Source>
numbers rest_of(Source&& source) {
  numbers all;
  while (const auto item = next(source)) all.push_back(*item);
  return all;
}

struct plain {
  template <class T>
  using of = generator<T>;
};
struct two_way {
  template <class T>
  using of = generator<T, std::monostate>;
};
struct waiting {
  template <class T>
  using of = async_generator<T>;
};
template <class Kind, class T = int>
using generator_of = typename Kind::template of<T>;

template <class Kind = plain>
generator_of<Kind> between(int first, int last) {
  for (int i = first; i <= last; ++i) co_yield i;
}

template <class Kind>
generator_of<Kind> broken_after(int count) {
  for (int i = 1; i <= count; ++i) co_yield i;
  throw std::runtime_error("broken");
}

template <class Kind>
generator_of<Kind> nested(int depth, int count) {
  if (depth == 0)
    co_yield yield_from(between<Kind>(1, count));
  else
    co_yield yield_from(nested<Kind>(depth - 1, count));
}

template <class Kind>
generator_of<Kind> around(generator_of<Kind> inner) {
  co_yield yield_from(std::move(inner));
}

struct note_on_exit {
  ~note_on_exit() { log += text; }
  std::string& log;
  const char* text;
};

generator<int> count(std::string& printed) {
  int c = 1;
  for (int i = 0; i < 5; ++i) {
    printed += std::to_string(c) + "\n";
    co_yield c;
    c += 1;
  }
}

generator<char> chars(std::string& printed) {
  for (char c = 'a'; c <= 'z'; ++c) {
    printed += std::string{c, '\n'};
    co_yield c;
  }
}

TEST_CASE("calling a generator function runs none of it, and next() runs to the first yield") {
  std::string printed;
  auto t = count(printed);
  printed += "###\n";
  CHECK(printed == "###\n");
  printed.clear();
  CHECK(t.next() == 1);
  printed += "###\n";
  CHECK(printed == "1\n###\n");
}

TEST_CASE("two generators take turns on one thread") {
  std::string printed;
  auto t1 = count(printed);
  auto t2 = chars(printed);
  t1.next();
  t2.next();
  t1.next();
  t2.next();
  printed += "###\n";
  CHECK(printed == "1\na\n2\nb\n###\n");
}

TEST_CASE("a loop that breaks leaves the rest for the next one") {
  auto source = between(1, 5);
  for (const int i : source)
    if (i == 2) break;
  numbers seen;
  for (const int i : source) seen.push_back(i);
  CHECK(seen == numbers{3, 4, 5});
  CHECK_THROWS_AS(*source.begin(), std::logic_error);
}

TEST_CASE("the standard views work on a generator, and make no item too many") {
  std::string printed;
  numbers seen;
  for (const int i : count(printed) | std::views::drop(1) | std::views::filter([](int i) {
                       return i != 3;
                     }) | std::views::transform([](int i) { return i * 10; }))
    seen.push_back(i);
  CHECK(seen == numbers{20, 40, 50});
  printed.clear();
  for (const int i : count(printed) | std::views::take(2)) seen.push_back(i);
  CHECK(printed == "1\n2\n");
}

TEST_CASE_TEMPLATE("the end is final", Kind, plain, waiting) {
  auto source = between<Kind>(1, 2);
  CHECK_FALSE(source.done());
  CHECK(rest_of(source) == numbers{1, 2});
  CHECK(source.done());
  CHECK_FALSE(next(source));
}

TEST_CASE_TEMPLATE("only a yielded variable is copied", Kind, plain, waiting) {
  tracked::copies = 0;
  auto source = []() -> generator_of<Kind, tracked> {
    co_yield tracked(1);
    tracked mine(2);
    co_yield mine;
    co_yield std::move(mine);
  }();
  CHECK(next(source).value().number() == 1);
  CHECK(tracked::copies == 0);
  CHECK(next(source).value().number() == 2);
  CHECK(next(source).value().number() == 2);
  CHECK(tracked::copies == 1);
}

TEST_CASE_TEMPLATE("items may be move-only or references", Kind, plain, waiting) {
  auto owned = []() -> generator_of<Kind, std::unique_ptr<int>> {
    co_yield std::make_unique<int>(7);
  }();
  CHECK(*next(owned).value() == 7);

  numbers places{1, 2};
  auto lent = [](numbers& all) -> generator_of<Kind, int&> { co_yield yield_from(all); }(places);
  CHECK(&next(lent).value().get() == places.data());

  auto temporary = []() -> generator_of<Kind, const std::string&> {
    co_yield std::string(40, 'x');
  }();
  CHECK(next(temporary).value().get() == std::string(40, 'x'));
}

TEST_CASE_TEMPLATE("an exception reaches the consumer once", Kind, plain, waiting) {
  auto source = broken_after<Kind>(1);
  CHECK(next(source) == 1);
  CHECK_THROWS_WITH_AS(next(source), "broken", std::runtime_error);
  CHECK_FALSE(next(source));
}

TEST_CASE_TEMPLATE("dropping runs destructors, innermost first", Kind, plain, waiting) {
  std::string log;
  const auto inner = [&]() -> generator_of<Kind> {
    const note_on_exit note{log, "inner "};
    try {
      co_yield 1;
    } catch (...) {
      log += "caught ";
    }
  };
  const auto outer = [&]() -> generator_of<Kind> {
    const note_on_exit note{log, "outer"};
    co_yield yield_from(inner());
  };
  auto source = outer();
  next(source);
  CHECK(log.empty());
  source = {};
  CHECK(log == "inner outer");
}

TEST_CASE("closing a one-way generator destroys its locals") {
  auto source = around<plain>([]() -> generator<int> {
    const tracked local;
    co_yield 1;
    co_yield 2;
  }());
  source.next();
  source.close();
  CHECK(tracked::alive == 0);
  CHECK_FALSE(source.next());
}

TEST_CASE_TEMPLATE("close throws generator_exit at every level", Kind, two_way, waiting) {
  std::string log;
  const auto swallowing = [&](generator_of<Kind> inner, const char* name) -> generator_of<Kind> {
    try {
      co_yield yield_from(std::move(inner));
      log += "went on ";
    } catch (const weft::generator_exit&) {
      log += name;
    }
  };
  auto source = swallowing(swallowing(between<Kind>(1, 9), "inner "), "outer");
  next(source);
  close(source);
  CHECK(log == "inner outer");
  CHECK(source.done());
  CHECK_FALSE(next(source));
  close(source);

  auto fresh = swallowing(between<Kind>(1, 9), " fresh");
  close(fresh);
  CHECK_FALSE(next(fresh));
  CHECK(log == "inner outer");
}

TEST_CASE_TEMPLATE("close reports a clean-up that fails or yields", Kind, two_way, waiting) {
  const auto stubborn = [](bool throws) -> generator_of<Kind> {
    const tracked local;
    try {
      co_yield 1;
    } catch (const weft::generator_exit&) {
      if (throws) throw std::runtime_error("clean-up");
    }
    co_yield 2;
  };
  auto failing = stubborn(true);
  auto yielding = stubborn(false);
  next(failing);
  next(yielding);
  CHECK_THROWS_WITH(close(failing), "clean-up");
  CHECK_THROWS_WITH_AS(close(yielding), doctest::Contains("yielded while"), std::logic_error);
  CHECK(tracked::alive == 0);
}

TEST_CASE_TEMPLATE("a moved-from or running generator is refused", Kind, plain, waiting) {
  generator_of<Kind> source;
  CHECK_FALSE(source);
  CHECK_THROWS_WITH_AS(next(source), doctest::Contains("moved from"), std::logic_error);

  const auto reentrant = [&](int before) -> generator_of<Kind> {
    if (before != 0) co_yield before;
    co_yield next(source).value();
  };
  for (const int before : {0, 1}) {
    source = around<Kind>(reentrant(before));
    CHECK_THROWS_WITH_AS(rest_of(source), doctest::Contains("is running"), std::logic_error);
  }
}

TEST_CASE_TEMPLATE("yield_from takes generators in any state, and ranges", Kind, plain, waiting) {
  auto borrowed = between<Kind>(6, 7);
  const auto body = [&]() -> generator_of<Kind> {
    auto begun = nested<Kind>(3, 3);
    next(begun);
    co_yield yield_from(std::move(begun));
    auto ended = between<Kind>(1, 2);
    rest_of(ended);
    co_yield yield_from(std::move(ended));
    const std::vector<short> shorts{4, 5};
    co_yield yield_from(shorts);
    co_yield yield_from(borrowed);
    co_yield yield_from(between<plain>(8, 8));
    int after = 0;
    try {
      co_yield yield_from(broken_after<Kind>(1));
    } catch (const std::runtime_error&) {
      after = 9;
    }
    co_yield after;
  };
  CHECK(rest_of(body()) == numbers{2, 3, 4, 5, 6, 7, 8, 1, 9});
  CHECK(borrowed.done());
}

// Were an item to cost a step for each level, this would take two billion.
TEST_CASE_TEMPLATE("deep delegation needs no stack and no time per level", Kind, plain, waiting) {
  CHECK(rest_of(nested<Kind>(100'000, 20'000)).size() == 20'000);

  auto dropped_midway = nested<Kind>(100'000, 2);
  CHECK(next(dropped_midway) == 1);

  auto never_begun = between<Kind>(1, 2);
  for (int i = 0; i < 100'000; ++i) never_begun = around<Kind>(std::move(never_begun));
}

TEST_CASE("many items that are ready at once need no stack") {
  CHECK(drive([]() -> task<int> {
          int seen = 0;
          for (auto source = between<waiting>(1, 500'000); co_await source.next();) ++seen;
          co_return seen;
        }()) == 500'000);
}

TEST_CASE("a long chain of async generators that read one another needs no stack") {
  const auto plus_one = [](async_generator<int> inner) -> async_generator<int> {
    while (const auto item = co_await inner.next()) co_yield *item + 1;
  };
  auto chain = between<waiting>(0, 5);
  for (int i = 0; i < 100'000; ++i) chain = plus_one(std::move(chain));
  CHECK(next(chain) == 100'000);
}

struct message {
  tracked first, second;
};

TEST_CASE_TEMPLATE("temporaries in a co_yield are destroyed exactly once", Kind, plain, waiting) {
  const auto body = [](bool flag) -> generator_of<Kind, message> {
    const tracked a(1);
    const tracked b(2);
    const message kept{a, b};
    co_yield message{a, b};
    co_yield {tracked(1), tracked(2)};
    co_yield flag ? message{a, b} : message{tracked(1), b};
    co_yield flag ? kept : message{a, b};
    co_yield [a, b] { return message{a, b}; }();
    co_yield kept;
    co_yield yield_from([a](tracked second) -> generator_of<Kind, message> {
      co_yield message{a, std::move(second)};
    }(b));
  };
  for (int read = 0; read <= 8; ++read) {
    for (const bool flag : {false, true}) {
      int sum = 0;
      {
        auto source = body(flag);
        for (int i = 0; i < read; ++i)
          if (const auto item = next(source)) sum += item->first.number() + item->second.number();
      }
      CHECK(sum == 3 * std::min(read, 7));
      CHECK(tracked::alive == 0);
    }
  }
}

generator<int, int, std::string> running_total() {
  int total = 0;
  while (const std::optional<int> sent = co_yield total) total += *sent;
  co_return "total " + std::to_string(total);
}

TEST_CASE("send gives the paused co_yield a value, and co_return ends with one") {
  auto totals = running_total();
  CHECK_THROWS_WITH_AS(totals.send(1), doctest::Contains("first next()"), std::logic_error);
  CHECK(totals.next() == 0);
  CHECK(totals.send(2) == 2);
  CHECK(totals.send(3) == 5);
  CHECK_THROWS_AS(totals.returned(), std::logic_error);
  CHECK_FALSE(totals.next());
  CHECK(totals.returned() == "total 5");
  CHECK_FALSE(totals.send(1));
}

TEST_CASE("delegation passes sent values in and the return value out") {
  auto outer = []() -> generator<int, int, std::string> {
    const std::string inner = co_yield yield_from(running_total());
    co_return inner + "!";
  }();
  outer.next();
  CHECK(outer.send(4) == 4);
  CHECK_FALSE(outer.next());
  CHECK(outer.returned() == "total 4!");
}

TEST_CASE("sent values may be move-only or references") {
  auto owning = []() -> generator<int, std::unique_ptr<int>> {
    const auto sent = co_yield 0;
    co_yield *sent.value();
  }();
  owning.next();
  CHECK(owning.send(std::make_unique<int>(3)) == 3);

  auto writing = []() -> generator<int, int&> {
    const auto sent = co_yield 0;
    sent.value().get() = 8;
  }();
  int place = 0;
  writing.next();
  writing.send(place);
  CHECK(place == 8);
}

TEST_CASE("throw_in throws at the innermost paused co_yield") {
  auto source = around<two_way>([]() -> generator_of<two_way> {
    int answer = 0;
    try {
      co_yield 1;
    } catch (const std::range_error&) {
      answer = 2;
    }
    co_yield answer;
  }());
  source.next();
  CHECK(source.throw_in(std::range_error("caught")) == 2);
  CHECK_THROWS_WITH(source.throw_in(std::range_error("uncaught")), "uncaught");
  CHECK_THROWS_WITH(source.throw_in(std::range_error("ended")), "ended");

  auto fresh = between<two_way>(1, 2);
  CHECK_THROWS_AS(fresh.throw_in(std::exception_ptr()), std::logic_error);
  CHECK_THROWS_WITH(fresh.throw_in(std::range_error("fresh")), "fresh");
  CHECK_FALSE(fresh.next());
}

TEST_CASE("an async generator waits between yields, and while it is closed") {
  std::string log;
  const auto body = [&]() -> async_generator<int> {
    try {
      co_await nap{};
      co_yield co_await []() -> task<int> { co_return 1; }();
    } catch (const weft::generator_exit&) {
      log += "closing ";
    }
    co_await nap{};
    log += "closed";
  };
  auto source = around<waiting>(body());
  CHECK(next(source) == 1);
  close(source);
  CHECK(log == "closing closed");
}

TEST_CASE("after a cancelled next() the generator never looks as if it had ended") {
  auto source = around<waiting>([]() -> async_generator<int> {
    co_await nap{weft::failure::cancellation()};
    co_yield 1;
  }());
  CHECK_THROWS_AS(next(source), weft::cancelled);
  CHECK_THROWS_WITH_AS(next(source), doctest::Contains("cancelled"), std::logic_error);
  CHECK_THROWS_AS(next(source), std::logic_error);
}

TEST_CASE("attempt gives an async generator's error as a result") {
  drive([]() -> task<> {
    auto source = broken_after<waiting>(0);
    const auto got = co_await weft::attempt(source.next());
    CHECK_THROWS_WITH(got.value(), "broken");
  }());
}

}  // namespace
// NOLINTEND(bugprone-unchecked-optional-access)
