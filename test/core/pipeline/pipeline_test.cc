#include <weft/core/pipeline.h>

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <random>
#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/greenlet_generator.h>
#include <weft/test/support/drive.h>
#include <weft/test/support/nap.h>
#include <weft/test/support/tracked.h>

// NOLINTBEGIN(bugprone-unchecked-optional-access): value() throws, which fails the test.
namespace {

using namespace weft;  // NOLINT(*-using-namespace)
using test::drive;
using test::nap;
using test::tracked;
using numbers = std::vector<int>;

generator<int> naturals() {
  for (int i = 0;; ++i) co_yield i;
}

// Yields `count` numbers. However it ends, it waits once and then logs its name.
async_generator<int> logging(std::string& log, const char* name, int count, failure at_end = {}) {
  try {
    for (int i = 0; i < count; ++i) {
      co_await nap();
      co_yield i;
    }
  } catch (const generator_exit&) {
    log += "stopped ";
  }
  co_await nap();
  log += name;
  co_await nap(at_end);
}

failure error(const char* what) { return failure(std::make_exception_ptr(std::range_error(what))); }

// Each type of pipeline that waits is slow to compile, so most tests read through this one.
numbers first_of(async_generator<int> items, int most = 1 << 30) {
  return drive(std::move(items) | take(most) | collect());
}

constexpr auto is_even = [](int i) { return i % 2 == 0; };
constexpr auto same = [](int i) { return i; };

TEST_CASE("a pipeline makes each item when it is asked for, and none too many") {
  int made = 0;
  auto evens = naturals() | map([&](int i) { return ++made, i * 3; }) | filter(is_even) | take(3);
  static_assert(std::ranges::view<decltype(evens)>);
  CHECK(made == 0);
  CHECK(evens.next() == 0);
  CHECK(made == 1);
  numbers rest;
  for (const int i : std::move(evens) | std::views::transform(same)) rest.push_back(i);
  CHECK(rest == numbers{6, 12});
  CHECK(made == 5);
}

TEST_CASE("pure stages are one object, with no frame in between") {
  // Each level of frames or of type erasure would hand on a copy, at another address.
  const int* yielded = nullptr;
  const auto source = [&]() -> async_generator<int> {
    int item = 2;
    yielded = &item;
    co_yield std::move(item);  // NOLINT(*-move-const-arg)
  };
  int seen = 0;
  drive(source() | filter([](int) -> task<bool> { co_return true; }) | drop(0) |
        take_while(is_even) | take(1) | for_each([&](int& item) { seen += &item == yielded; }));
  CHECK(seen == 1);
}

TEST_CASE("an lvalue is borrowed and left open") {
  auto source = naturals();
  CHECK((source | take(2) | collect()) == numbers{0, 1});
  auto doubled = source | map([](int i) { return i * 2; });
  CHECK((doubled | take(2) | collect()) == numbers{4, 6});
  CHECK(doubled.next() == 8);

  numbers places{1, 2};
  places | for_each([](int& place) { ++place; });
  CHECK(places == numbers{2, 3});

  std::string log;
  auto waiting = logging(log, "a", 3);
  CHECK(drive(waiting | take(2) | collect()) == numbers{0, 1});
  CHECK(log.empty());
  CHECK(drive(waiting | take(9) | collect()) == numbers{2});
}

TEST_CASE("items are moved through, and only references are copied by collect") {
  std::vector<tracked> items(4);
  tracked::copies = 0;
  CHECK((items | enumerate() | collect()).size() == 4);
  CHECK(tracked::copies.exchange(0) == 4);
  const auto moved = std::move(items) | map([](tracked item) { return item; }) |
                     filter([](const tracked& item) { return item.number() == 0; }) |
                     zip(naturals()) | enumerate(1) | chunk(3) | collect();
  CHECK(moved.at(1).at(0).first == 4);
  CHECK(std::get<1>(moved.at(1).at(0).second) == 3);
  CHECK(tracked::copies == 0);

  CHECK((naturals() | map([](int i) { return std::make_unique<int>(i); }) | take(4) |
         reduce(0, [](int sum, std::unique_ptr<int> item) { return sum + *item; })) == 6);
}

generator<std::string_view> words(const std::string& line) {
  for (std::size_t at = 0, end = 0; at < line.size(); at = end + 1) {
    end = std::min(line.find(' ', at), line.size());
    co_yield std::string_view(line).substr(at, end - at);
  }
}

TEST_CASE("an item outlives whatever a function made from it") {
  const auto line = [](int i) { return std::string(30, static_cast<char>('a' + i)) + " z"; };
  const auto first_letter = [](const std::string_view& word) -> task<char> {
    co_await nap();
    co_return word.front();
  };
  CHECK(drive(naturals() | take(2) | map(line) | flat_map(words) | map(first_letter) |
              collect<std::string>()) == "azbz");
}

TEST_CASE("stages can be kept, joined and reused") {
  const auto first_evens = filter(is_even) | take(2);
  CHECK((naturals() | first_evens | collect()) == numbers{0, 2});
  CHECK((numbers{5, 6, 7} | first_evens | collect()) == numbers{6});
  CHECK((std::views::iota(3, 5) | enumerate() | collect<std::map<std::size_t, int>>()).at(1) == 4);
  CHECK((chain(numbers{1}, std::vector{2.5}, naturals()) | take(3) | collect()) ==
        std::vector{1.0, 2.5, 0.0});
}

TEST_CASE("counts that make no sense are refused") {
  CHECK_THROWS_WITH_AS((void)take(-1), "weft::take: the count must be at least 0, but is -1",
                       std::invalid_argument);
  CHECK_THROWS_AS((void)drop(-1), std::invalid_argument);
  CHECK_THROWS_AS((void)chunk(0U), std::invalid_argument);
}

TEST_CASE("misuse of a pipeline is an error that names it") {
  auto midway = naturals() | flat_map([](int) { return std::string("ab"); });
  CHECK(midway.next() == 'a');
  CHECK_THROWS_WITH_AS((void)(std::move(midway) | take(1)), doctest::Contains("middle of an item"),
                       std::logic_error);

  std::function<void()> reenter;
  auto reentrant = naturals() | map([&](int i) { return reenter(), i; });
  reenter = [&] { reentrant.next(); };
  CHECK_THROWS_WITH_AS(reentrant.next(), doctest::Contains("running"), std::logic_error);

  auto moved = naturals() | take(1);
  const auto taker = std::move(moved);
  // NOLINTNEXTLINE(*-use-after-move, *.Move)
  CHECK_THROWS_WITH_AS(moved.next(), doctest::Contains("moved from"), std::logic_error);
}

TEST_CASE("the end or an error destroys a plain pipeline's source at once") {
  const auto source = []() -> generator<int> {
    const tracked local;
    co_yield yield_from(naturals());
  };
  auto stopping = source() | take(1);
  auto failing = source() | map([](int) -> int { throw std::range_error("callback"); });
  stopping.next();
  CHECK(tracked::alive == 1);
  CHECK_FALSE(stopping.next());
  CHECK_THROWS_WITH(failing.next(), "callback");
  CHECK(tracked::alive == 0);
  CHECK_FALSE(failing.next());
}

TEST_CASE("an early stop, an error or a cancellation waits for every source to clean up") {
  std::string log;
  const auto sources = [&] {
    return logging(log, "outer ", 9) | flat_map([&](int) { return logging(log, "inner ", 9); }) |
           zip(logging(log, "zipped", 9)) | map([](auto both) { return std::get<0>(both); });
  };
  const auto failing_with = [](const failure& why) {
    return for_each([=](int) { return nap(why); });
  };
  SUBCASE("stop") { drive(sources() | take(1) | collect()); }
  SUBCASE("error") { CHECK_THROWS_WITH(drive(sources() | failing_with(error("e"))), "e"); }
  SUBCASE("cancellation") {
    CHECK_THROWS_AS(drive(sources() | failing_with(failure::cancellation())), cancelled);
  }
  SUBCASE("close") {
    auto by_hand = sources();
    drive(by_hand.next());
    drive(by_hand.close());
    CHECK_FALSE(drive(by_hand.next()));
  }
  SUBCASE("as a generator") { first_of(sources(), 1); }
  CHECK(log == "stopped inner stopped outer stopped zipped");
}

TEST_CASE("a source that had begun is closed, though the pipeline never reads it") {
  std::string log;
  auto begun = logging(log, "a", 9);
  drive(begun | take(1) | collect());
  first_of(std::move(begun) | drop(1), 0);
  CHECK(log == "stopped a");
}

TEST_CASE("chain and flat_map close each part before the next begins") {
  std::string log;
  const auto part = [&](int) { return logging(log, "a ", 9) | take(1); };
  drive(chain(part(0), numbers{0, 0} | flat_map(part)) | for_each([&](int) { log += "item "; }));
  CHECK(log == "item stopped a item stopped a item stopped a ");
}

TEST_CASE("an error from cleaning up is reported, behind the one that caused it") {
  std::string log;
  const auto source = [&] { return logging(log, "", 9, error("clean-up")); };
  CHECK_THROWS_WITH(first_of(source(), 1), "clean-up");
  CHECK_THROWS_WITH(drive(source() | take(1) | chain(naturals()) | collect()), "clean-up");
  std::size_t later = 0;
  drive([&]() -> task<> {
    try {
      co_await (source() | for_each([](int) { throw std::domain_error("first"); }));
    } catch (const std::domain_error&) {
      later = later_errors().size();
    }
  }());
  CHECK(later == 1);
}

TEST_CASE("after a cancelled next() a pipeline never looks as if it had ended") {
  auto cut_off = naturals() | map([](int) { return nap(failure::cancellation()); });
  CHECK_THROWS_AS(drive(cut_off.next()), cancelled);
  CHECK_THROWS_WITH_AS(drive(cut_off.next()), doctest::Contains("cancelled"), std::logic_error);
}

generator<int> twice(generator<int> items) {
  for (const int i : items) {
    co_yield i;
    co_yield i;
  }
}

TEST_CASE("a generator function is a stage, and keeps its captures") {
  CHECK((naturals() | twice | take(3) | collect()) == numbers{0, 0, 1});
  const numbers source{1, 2};
  auto shifted = source |
                 through([by = std::make_unique<int>(10)](generator<int> items) -> generator<int> {
                   for (const int i : items) co_yield i + *by;
                 }) |
                 twice;
  CHECK((std::move(shifted) | collect()) == numbers{11, 11, 12, 12});
  CHECK(*(naturals() | std::views::all).begin() == 0);
}

TEST_CASE("the stages before a generator function are closed, though it only drops them") {
  std::string log;
  const auto first_two = [](async_generator<int> items) -> async_generator<int> {
    for (int i = 0; i < 2; ++i) co_yield (co_await items.next()).value();
  };
  CHECK(drive(logging(log, "a ", 9) | first_two | take(9) | collect()) == numbers{0, 1});
  CHECK(drive(logging(log, "b", 9) | first_two | take(1) | collect()) == numbers{0});
  CHECK(log == "stopped a stopped b");
  CHECK(drive(naturals() | first_two | collect()) == numbers{0, 1});
}

TEST_CASE("both kinds of generator yield from a pipeline") {
  const auto plain = []() -> generator<int> { co_yield yield_from(naturals() | take(2)); };
  std::string log;
  const auto waiting = [&]() -> async_generator<int> {
    co_yield yield_from(plain() | drop(1));
    co_yield yield_from(logging(log, "a", 9) | drop(5));
  };
  CHECK(first_of(waiting(), 2) == numbers{1, 5});
  CHECK(log == "stopped a");
}

TEST_CASE("memory stays flat when the input grows tenfold") {
  const auto peak_for = [](int count) {
    return naturals() | take(count) | map([](int i) { return tracked(i); }) | chunk(8) |
           flat_map([](std::vector<tracked> group) { return group; }) |
           reduce(0, [](int peak, const tracked&) { return std::max<int>(peak, tracked::alive); });
  };
  CHECK(peak_for(10'000) == peak_for(1'000));
}

// Random pipelines. A stage's type depends on what is before it, so they are built from pieces,
// some of several fused stages, that each convert to one type of generator.

struct plain_functions {
  using stream = generator<int>;
  static auto wrap(auto function) { return function; }
  static stream stream_of(numbers items) { co_yield yield_from(items); }
  static numbers read(stream items) { return std::move(items) | collect(); }
};

template <std::movable T>
task<T> after_a_nap(T value) {
  co_await nap();
  co_return value;
}

struct waiting_functions {
  using stream = async_generator<int>;
  static auto wrap(auto function) {
    return [function](auto... arguments) { return after_a_nap(function(arguments...)); };
  }
  static stream stream_of(numbers items) {
    for (const int item : items) {
      if (item % 3 != 0) co_await nap();
      co_yield item;
    }
  }
  static numbers read(stream items) { return first_of(std::move(items)); }
};

constexpr int piece_count = 7;

template <class Kind>
typename Kind::stream with_piece(typename Kind::stream in, int piece, int k, const numbers& other) {
  const auto mix = [k](int a, int b) { return (a * k + b) % 101; };
  const auto repeat = [](int i) { return Kind::stream_of(numbers(i % 3, i)); };
  switch (piece) {
    case 0:
      return std::move(in) | map(Kind::wrap([k](int i) { return i + k; })) |
             filter(Kind::wrap([k](int i) { return i % (k + 2) != 0; }));
    case 1: return std::move(in) | flat_map(Kind::wrap(repeat)) | drop(k);
    case 2: return std::move(in) | take_while(Kind::wrap([k](int i) { return i != k; }));
    case 3: return std::move(in) | take(k * 5) | chain(Kind::stream_of(other));
    case 4: return std::move(in) | scan(k, Kind::wrap(mix));
    case 5:
      return std::move(in) | zip(Kind::stream_of(other)) | enumerate() | map([mix](auto item) {
               return std::apply(mix, item.second) + static_cast<int>(item.first);
             });
    default:
      return std::move(in) | chunk(k + 1) |
             map([mix](const numbers& group) { return group | reduce(0, mix); });
  }
}

numbers with_loop(const numbers& in, int piece, int k, const numbers& other) {
  numbers out;
  const auto size = static_cast<std::size_t>(k);
  int total = k;
  for (std::size_t at = 0; at < in.size(); ++at) {
    const int i = in[at];
    if (piece == 0 && (i + k) % (k + 2) != 0) out.push_back(i + k);
    if (piece == 1) out.insert(out.end(), i % 3, i);
    if (piece == 2 && i == k) break;
    if (piece == 2 || (piece == 3 && at < size * 5)) out.push_back(i);
    if (piece == 4) out.push_back(total = (total * k + i) % 101);
    if (piece == 5 && at < other.size())
      out.push_back((i * k + other[at]) % 101 + static_cast<int>(at));
    if (piece == 6 && at % (size + 1) == 0) out.push_back(0);
    if (piece == 6) out.back() = (out.back() * k + i) % 101;
  }
  if (piece == 1) out.erase(out.begin(), out.begin() + std::min<long>(k, std::ssize(out)));
  if (piece == 3) out.insert(out.end(), other.begin(), other.end());
  return out;
}

TEST_CASE_TEMPLATE("random pipelines equal plain loops", Kind, plain_functions, waiting_functions) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const auto some_numbers = [&] {
      numbers made(below(40));
      for (int& each : made) each = below(50);
      return made;
    };
    numbers expected = some_numbers();
    auto items = Kind::stream_of(expected);
    for (int left = 1 + below(6); left > 0; --left) {
      const int piece = below(piece_count);
      const int k = below(6);
      const numbers other = some_numbers();
      expected = with_loop(expected, piece, k, other);
      items = with_piece<Kind>(std::move(items), piece, k, other);
    }
    REQUIRE(Kind::read(std::move(items)) == expected);
  }
}

template <class Generator>
Generator fails_after(int count) {
  for (int i = 0; i < count; ++i) co_yield i;
  throw std::range_error("source");
}

TEST_CASE("chunk gives its unfinished vector before an error, and the error is never lost") {
  std::vector<std::vector<int>> got;
  const auto keep = weft::for_each([&](std::vector<int> all) { got.push_back(std::move(all)); });
  CHECK_THROWS_WITH(fails_after<generator<int>>(3) | weft::chunk(2) | keep, "source");
  CHECK_THROWS_WITH(drive(fails_after<async_generator<int>>(3) | weft::chunk(2) | keep), "source");
  CHECK_THROWS_WITH(fails_after<generator<int>>(2) | weft::chunk(2) | keep, "source");
  CHECK(got == std::vector<std::vector<int>>{{0, 1}, {2}, {0, 1}, {2}, {0, 1}});

  const auto short_one = [](int count) {
    return fails_after<generator<int>>(count) | weft::chunk(2) | weft::take(1);
  };
  CHECK_THROWS_WITH(short_one(1) | keep, "source");
  CHECK_THROWS_WITH(std::vector{1} | weft::flat_map(short_one) | keep, "source");
  generator<std::vector<int>> converted = short_one(1);
  converted.next();
  CHECK_THROWS_WITH(converted.close(), "source");
}

TEST_CASE("an early stop closes a generator that the pipeline owns") {
  const auto stubborn = []() -> generator<int, int> {
    try {
      co_yield 1;
    } catch (const weft::generator_exit&) {
      throw std::range_error("clean-up");
    }
  };
  CHECK_THROWS_WITH(stubborn() | weft::take(1) | weft::collect(), "clean-up");
}

TEST_CASE("chunk does not hold back what unwinds a greenlet") {
  int chunks = 0;
  auto items = weft::greenlet_generator<int>([&](auto& yield) {
    const auto pass_on = [&](int item) { return yield(item), item; };
    std::vector{1, 2, 3} | weft::map(pass_on) | weft::chunk(9) |
        weft::for_each([&](const auto& /*all*/) { ++chunks; });
  });
  items.next();
  items.next();
  items.close();
  CHECK(chunks == 0);
}

TEST_CASE("a generator_exit that a source throws by itself is no clean end") {
  const auto quitting = []() -> async_generator<int> {
    co_yield 1;
    throw weft::generator_exit{};
  };
  async_generator<int> converted = quitting() | weft::take(9);
  CHECK_THROWS_AS(drive(converted | weft::collect()), weft::generator_exit);
}

}  // namespace
// NOLINTEND(bugprone-unchecked-optional-access)
