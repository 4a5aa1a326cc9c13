#include <weft/core/greenlet.h>

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include <weft/test/support/drive.h>

using weft::greenlet;

// With external linkage, so that they have names in every build.
[[gnu::noinline]] int pause_in_inner_function() {
  return greenlet::current().parent().switch_to().as<int>() + 1;
}
[[gnu::noinline]] int pause_in_outer_function(std::size_t scratch_size) {
  // A realigned frame of variable size needs both the frame pointer and the base pointer.
  alignas(64) volatile int aligned = 1;
  auto* scratch = static_cast<volatile char*>(__builtin_alloca(scratch_size));
  scratch[0] = 1;
  const int inner = pause_in_inner_function();
  return inner + aligned + scratch[0];
}

namespace {

using weft::greenlet_error;
using weft::greenlet_exit;
using weft::value;
using lines = std::vector<std::string>;

template <class... Arguments>
value to_parent(Arguments&&... arguments) {
  return greenlet::current().parent().switch_to(std::forward<Arguments>(arguments)...);
}

greenlet dead_greenlet(const greenlet& parent) {
  greenlet made([] {});
  made.switch_to();
  made.set_parent(parent);
  return made;
}

template <class T>
bool is_stored_inside(const value& holder) {
  const void* object = &holder.as<T>();
  return object >= &holder && object < &holder + 1;
}

TEST_CASE("a value holds any movable type, and small ones in place") {
  CHECK(value().empty());
  CHECK(value::of().empty());
  CHECK(is_stored_inside<int>(7));
  CHECK(is_stored_inside<std::string>("a literal"));
  CHECK(value::of(1, "two").as<std::tuple<int, std::string>>() == std::tuple(1, "two"));

  struct alignas(128) large {
    std::shared_ptr<int> counted;
  };
  const auto counted = std::make_shared<int>(5);
  for (const bool small : {true, false}) {
    value first = small ? value(counted) : value(large{counted});
    value second = std::move(first);
    CHECK(first.empty());  // NOLINT(*-use-after-move, *.Move)
    CHECK(second.is<large>() == !small);
    CHECK(counted.use_count() == 2);
    second = std::make_unique<int>(3);
    CHECK(counted.use_count() == 1);
    CHECK(*std::move(second).as<std::unique_ptr<int>>() == 3);
  }
}

TEST_CASE("a value holds a type that has an operator new and an operator& of its own") {
  struct word {
    void operator&() const = delete;
    int number;
  };
  struct off_heap {
    static void* operator new(std::size_t) = delete;
    std::shared_ptr<int> counted;
  };
  CHECK(value(word{7}).as<word>().number == 7);
  value first = off_heap{std::make_shared<int>(8)};
  const value second = std::move(first);
  CHECK(*second.as<off_heap>().counted == 8);
}

TEST_CASE("a value can be replaced by a part of itself") {
  value outer = std::make_unique<value>("inner");
  outer = std::move(*outer.as<std::unique_ptr<value>>());
  CHECK(outer.as<std::string>() == "inner");
}

TEST_CASE("asking a value for the wrong type names both types") {
  CHECK_THROWS_WITH_AS(std::ignore = value("text").as<int>(),
                       "weft::value: wanted int, but it holds std::string", weft::bad_value_cast);
  CHECK_THROWS_WITH(std::ignore = value().as<long>(),
                    "weft::value: wanted long, but it holds nothing");
}

TEST_CASE("two greenlets print 12, 56 and 34, and never 78") {
  std::vector<int> printed;
  greenlet gr1;
  greenlet gr2;
  gr1 = greenlet([&] {
    printed.push_back(12);
    gr2.switch_to();
    printed.push_back(34);
  });
  gr2 = greenlet([&] {
    printed.push_back(56);
    gr1.switch_to();
    printed.push_back(78);
  });
  gr1.switch_to();
  CHECK(gr1.dead());
  gr2 = {};
  CHECK(printed == std::vector{12, 56, 34});
}

TEST_CASE("two greenlets print hello world and 42") {
  lines printed;
  greenlet gr2;
  const greenlet gr1([&](const std::string& x, const std::string& y) {
    printed.push_back(std::to_string(gr2.switch_to(x + y).as<int>()));
  });
  gr2 = greenlet([&](const std::string& u) {
    printed.push_back(u);
    gr1.switch_to(42);
  });
  gr1.switch_to("hello", " world");
  CHECK(printed == lines{"hello world", "42"});
}

int negate(int n) { return -n; }

TEST_CASE("the first switch fills the parameters of the body") {
  CHECK(greenlet(negate).switch_to(3).as<int>() == -3);
  CHECK(greenlet([](value all) { return all; }).switch_to(1, 2.5).is<std::tuple<int, double>>());
  CHECK(greenlet([](auto all) { return all.empty(); }).switch_to().as<bool>());
  CHECK(greenlet([](std::unique_ptr<int> n) noexcept { return *n; })
            .switch_to(std::make_unique<int>(4))
            .as<int>() == 4);
  int changed = 0;
  greenlet([](int& target, int to) { target = to; }).switch_to(std::ref(changed), 9);
  CHECK(changed == 9);

  CHECK_THROWS_WITH(greenlet(negate).switch_to("x"),
                    "weft::value: wanted int, but it holds std::string");
  CHECK_THROWS_WITH(greenlet([] {}).switch_to(1), "weft::value: wanted nothing, but it holds int");
  CHECK_THROWS_AS(greenlet(std::function<void()>()), greenlet_error);
  CHECK_THROWS_AS(greenlet(static_cast<void (*)()>(nullptr)), greenlet_error);
  static_assert(!weft::greenlet_body<int>);
}

struct accumulator {
  int run(int first) {
    total = first;
    total += to_parent().as<int>();
    return total;
  }
  int total = 0;
};

TEST_CASE("an object that defines run is a body, which cannot be reached after the start") {
  const greenlet owning{accumulator{}};
  CHECK(owning.body<accumulator>() != nullptr);
  CHECK(owning.body<int>() == nullptr);
  owning.switch_to(1);
  CHECK(owning.body<accumulator>() == nullptr);
  CHECK(owning.switch_to(2).as<int>() == 3);

  const auto shared = std::make_shared<accumulator>();
  const greenlet sharing(shared);
  sharing.switch_to(5);
  CHECK(shared->total == 5);
  sharing.switch_to(1);
  CHECK(shared.use_count() == 1);

  accumulator borrowed;
  greenlet(std::ref(borrowed)).switch_to(7);
  CHECK(borrowed.total == 7);
}

TEST_CASE("a greenlet is true from its start to its death") {
  const greenlet child([] { to_parent(); });
  CHECK((!child && !child.dead()));
  child.switch_to();
  CHECK((child && !child.dead()));
  child.switch_to();
  CHECK((!child && child.dead()));
  CHECK(greenlet::current());
  CHECK(greenlet::current().parent().empty());
}

TEST_CASE("switching to oneself returns at once") {
  for (const int sent : {5, 6}) CHECK(greenlet::current().switch_to(sent).as<int>() == sent);
  CHECK_THROWS_AS(greenlet::current().throw_in(), greenlet_exit);
}

TEST_CASE("a result or an exception goes to the parent, not to who switched") {
  const greenlet returns([] { return 1; });
  const greenlet throws([] { throw std::out_of_range("typo"); });
  const greenlet first([&] { returns.switch_to(); });
  const greenlet second([&] { throws.switch_to(); });
  CHECK(first.switch_to().as<int>() == 1);
  CHECK_THROWS_AS(second.switch_to(), std::out_of_range);
  CHECK((first && second && throws.dead()));
}

TEST_CASE("a dead greenlet stands for its nearest ancestor that is not dead, even unstarted") {
  const greenlet unstarted([](int n) { return n + 1; });
  const greenlet grandchild = dead_greenlet(dead_greenlet(unstarted));
  CHECK(grandchild.switch_to(1).as<int>() == 2);
  CHECK(grandchild.switch_to(1).as<int>() == 1);
  const greenlet takes_exit([](greenlet_exit /*exit*/) { return 3; });
  CHECK(dead_greenlet(takes_exit).throw_in().as<int>() == 3);
  CHECK(greenlet([] { return 5; }, greenlet(negate)).switch_to().as<int>() == -5);
}

TEST_CASE("throw_in raises in the target") {
  const greenlet child([] {
    try {
      to_parent();
    } catch (const std::out_of_range& error) {
      to_parent(std::string(error.what()));
    }
  });
  child.switch_to();
  CHECK(child.throw_in(std::out_of_range("caught")).as<std::string>() == "caught");
  CHECK(child.throw_in().is<greenlet_exit>());
  CHECK(child.dead());
  CHECK(child.throw_in().is<greenlet_exit>());
  CHECK_THROWS_AS(child.throw_in(std::out_of_range("passed on")), std::out_of_range);
  CHECK_THROWS_AS(child.throw_in(std::exception_ptr()), greenlet_error);
}

TEST_CASE("an unstarted greenlet that is thrown in dies without running") {
  bool ran = false;
  const greenlet parent([&] { ran = true; });
  const greenlet child([&] { ran = true; }, parent);
  CHECK_THROWS_AS(child.throw_in(std::out_of_range("")), std::out_of_range);
  CHECK(greenlet([&] { ran = true; }).throw_in().is<greenlet_exit>());
  CHECK((child.dead() && parent.dead() && !ran));
}

TEST_CASE("a parent that makes no sense is refused, and nothing changes") {
  const greenlet main = greenlet::current();
  const greenlet upper([] {});
  const greenlet lower([] {}, upper);
  CHECK_THROWS_WITH(upper.set_parent(lower), doctest::Contains("cycle"));
  CHECK_THROWS_AS(upper.set_parent(upper), greenlet_error);
  CHECK_THROWS_WITH(main.set_parent(upper), doctest::Contains("main greenlet"));
  CHECK_THROWS_WITH(upper.set_parent({}), doctest::Contains("empty handle"));
  CHECK_THROWS_AS(greenlet().switch_to(), greenlet_error);
  CHECK((upper.parent() == main && lower.parent() == upper && main.parent().empty()));
}

void check_is_foreign(const greenlet& foreign) {
  const greenlet mine([] {});
  CHECK(greenlet::current() != foreign.parent());
  CHECK_THROWS_WITH_AS(foreign.switch_to(), doctest::Contains("another thread or G"),
                       greenlet_error);
  CHECK_THROWS_AS(foreign.throw_in(), greenlet_error);
  CHECK_THROWS_AS(foreign.set_parent(mine), greenlet_error);
  CHECK_THROWS_AS(mine.set_parent(foreign), greenlet_error);
  CHECK_THROWS_AS(greenlet([] {}, foreign), greenlet_error);
  CHECK_THROWS_AS(std::ignore = foreign.backtrace(), greenlet_error);
}

weft::task<> check_in_task(const greenlet& foreign) {
  check_is_foreign(foreign);
  co_return;
}

TEST_CASE("each thread and each G has a tree of its own") {
  const greenlet paused([] { return to_parent(); });
  paused.switch_to();
  std::thread(check_is_foreign, paused).join();
  weft::test::drive(check_in_task(paused));
  CHECK(paused.switch_to(1).as<int>() == 1);
}

TEST_CASE("the trace sees switches, throws and ends, and runs in the target") {
  const greenlet main = greenlet::current();
  const greenlet child([] {
    to_parent();
    to_parent();
  });
  lines seen;
  const auto name = [&](const greenlet& who) { return who == main ? "main" : "child"; };
  CHECK(!greenlet::set_trace([&](greenlet::event kind, const auto& origin, const auto& target) {
    CHECK(target == greenlet::current());
    seen.push_back(std::string(name(origin)) +
                   (kind == greenlet::event::throw_in ? " throws " : " switches ") + name(target));
  }));
  child.switch_to();
  child.switch_to();
  CHECK_THROWS(child.throw_in(std::out_of_range("")));
  CHECK(greenlet::get_trace());
  CHECK(greenlet::set_trace(nullptr));
  CHECK(seen == lines{"main switches child", "child switches main", "main switches child",
                      "child switches main", "main throws child", "child throws main"});
}

TEST_CASE("a trace that throws is removed, and its exception goes on") {
  const greenlet child([] { to_parent(); });
  child.switch_to();
  greenlet::set_trace([](auto&&...) { throw std::out_of_range("from the trace"); });
  CHECK_THROWS_WITH(child.switch_to(), "from the trace");
  CHECK(child.dead());
  CHECK(!greenlet::get_trace());
}

std::ptrdiff_t place_of(const std::vector<weft::stack_frame>& frames, const char* function) {
  return std::ranges::find_if(
             frames, [&](const auto& each) { return each.function.starts_with(function); }) -
         frames.begin();
}

TEST_CASE("the backtrace of a paused greenlet names its functions and stops at its entry") {
  const greenlet child(pause_in_outer_function);
  CHECK(child.backtrace().empty());
  child.switch_to(std::size_t{100});
  const auto frames = child.backtrace();
  CHECK(place_of(frames, "pause_in_inner_function") < place_of(frames, "pause_in_outer_function"));
  CHECK(place_of(frames, "pause_in_outer_function") < std::ssize(frames));
  CHECK(place_of(frames, "weft_context_entry") == std::ssize(frames) - 1);
  CHECK(child.switch_to(1).as<int>() == 4);
  CHECK(child.backtrace().empty());
}

TEST_CASE("a greenlet can take its own backtrace and that of the main greenlet") {
  greenlet([] {
    const auto own = greenlet::current().backtrace();
    CHECK(place_of(own, "weft_context_entry") == std::ssize(own) - 1);
    const auto of_main = greenlet::current().parent().backtrace();
    CHECK(place_of(of_main, "main") < std::ssize(of_main));
  }).switch_to();
}

}  // namespace
