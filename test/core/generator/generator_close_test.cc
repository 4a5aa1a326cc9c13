// close() and throw_in() through yield_from. Each trace is what the same script gives in Python.
#include <doctest/doctest.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/greenlet_generator.h>
#include <weft/test/support/generator_script.h>

namespace {

using weft::async_generator;
using weft::generator;
using weft::yield_from;
using weft::test::trace;
using weft::test::tracked;
using weft::test::two_way_ints;

struct example {
  std::string_view script, calls, trace;
};

template <class Generator>
void check_each(const std::vector<example>& all) {
  for (const example& each : all) {
    CAPTURE(each.script);
    CHECK(trace<Generator>(each.script, each.calls) == each.trace);
    CHECK(tracked::alive == 0);
  }
}

TEST_CASE_TEMPLATE("close ends each level as Python does", Kind, two_way_ints,
                   async_generator<int>) {
  check_each<Kind>({
      {"y?(A)B", "nc", "[item] exit A B [end]"},
      {"(y?(A(B))C)?(D)E", "nc", "[item] exit A B C exit D E [end]"},
      {"y?(x)?A", "nc", "[item] exit exit A [end]"},
      {"(y?t)?A", "nc", "[item] exit error A [end]"},
      {"(y?t)A", "nc", "[item] exit [error]"},
      {"(y?yA)?B", "nc", "[item] exit ignored B [end]"},
      {"((y?(yA)B)C)?!", "nc", "[item] exit ignored [ignored]"},
      {"(y?A)?y", "nc", "[item] exit A exit [ignored]"},
      {"<y?A>?B", "nc", "[item] exit A exit B [end]"},
      {"<(y?t)>?B", "nc", "[item] exit error B [end]"},
      {"<y?y>?B", "nc", "[item] exit ignored B [end]"},
  });
}

TEST_CASE("throw_in passes through each level as in Python") {
  check_each<two_way_ints>({
      {"(y?A)y", "nx", "[item] exit A [exit]"},
      {"(y?A)?yB", "nxn", "[item] exit A exit [item] B [end]"},
      {"(y?yA)?y", "nx", "[item] exit ignored [item]"},
      {"((y?A)?t)?y", "nx", "[item] exit A exit error [item]"},
      {"(y?(A)B)?", "nx", "[item] exit A B exit [end]"},
      {"(y?yA)B", "ntn", "[item] error [item] A B [end]"},
      {"(y?A)By", "nt", "[item] error A B [item]"},
      {"((y)A)?y", "nt", "[item] error [item]"},
      {"<y?yA>B", "ntn", "[item] error [item] A B [end]"},
      {"<y?A>By", "nt", "[item] error A B [item]"},
      {"<y?A>?y", "nx", "[item] exit A exit [item]"},
  });
}

generator<int> failing_to_clean_up() {
  return weft::greenlet_generator<int>([](auto& yield) {
    const tracked local;
    if (!yield.offer(1)) throw std::range_error("clean-up");
  });
}

template <class Generator>
Generator around(generator<int> inner) {
  co_yield yield_from(std::move(inner));
}

TEST_CASE("close throws the error of a greenlet generator's clean-up, also through yield_from") {
  auto alone = failing_to_clean_up();
  auto one_way = around<generator<int>>(failing_to_clean_up());
  auto two_way = around<two_way_ints>(failing_to_clean_up());
  auto waiting = around<async_generator<int>>(failing_to_clean_up());
  alone.next();
  one_way.next();
  two_way.next();
  CHECK_THROWS_WITH(alone.close(), "clean-up");
  CHECK_THROWS_WITH(one_way.close(), "clean-up");
  CHECK_THROWS_WITH(two_way.close(), "clean-up");
  // A greenlet belongs to the strand that began it.
  const auto read_and_close = [&]() -> weft::task<> {
    co_await waiting.next();
    co_await waiting.close();
  };
  CHECK_THROWS_WITH(weft::test::drive(read_and_close()), "clean-up");
  CHECK(tracked::alive == 0);
}

TEST_CASE("close leaves a borrowed generator open") {
  std::string log;
  auto borrowed = weft::test::scripted<two_way_ints>("y?yA", log);
  auto outer = [](two_way_ints& inner) -> two_way_ints { co_yield yield_from(inner); }(borrowed);
  outer.next();
  outer.close();
  CHECK(borrowed.next() == 1);
  CHECK(log.empty());
}

}  // namespace
