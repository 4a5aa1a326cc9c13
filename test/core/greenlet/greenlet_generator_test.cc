#include <weft/core/greenlet_generator.h>

#include <doctest/doctest.h>
#include <ftw.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <weft/test/support/tracked.h>

// NOLINTBEGIN(bugprone-unchecked-optional-access): value() throws, which fails the test.
namespace {

namespace fs = std::filesystem;
using weft::generator;
using weft::greenlet;
using weft::greenlet_generator;
using weft::yielder;
using weft::test::tracked;
using numbers = std::vector<int>;

// Visits first..last in order, as a tree.
void visit(int first, int last, std::invocable<int> auto& visitor) {
  if (first > last) return;
  const tracked local;
  const int middle = (first + last) / 2;
  visit(first, middle - 1, visitor);
  visitor(middle);
  visit(middle + 1, last, visitor);
}

generator<int> visited(int first, int last) {
  return greenlet_generator<int>([=](yielder<int>& yield) { visit(first, last, yield); });
}

numbers rest_of(generator<int> source) {
  numbers all;
  for (const int i : source) all.push_back(i);
  return all;
}

TEST_CASE("a recursive visitor becomes a lazy range") {
  auto source = visited(1, 7);
  CHECK(tracked::alive == 0);
  CHECK(source.next() == 1);
  CHECK(tracked::alive == 3);
  CHECK(rest_of(std::move(source)) == numbers{2, 3, 4, 5, 6, 7});
  CHECK(rest_of(visited(1, 0)).empty());
}

TEST_CASE("dropping a greenlet generator unwinds its stack") {
  auto source = visited(1, 100);
  source.next();
  source.close();
  CHECK(tracked::alive == 0);
}

TEST_CASE("a greenlet generator yields move-only values and references") {
  auto owned = greenlet_generator<std::unique_ptr<int>>(
      {.stack_size = 1 << 20}, [](auto& yield) { yield(std::make_unique<int>(7)); });
  CHECK(*owned.next().value() == 7);
  int place = 0;
  auto lent = greenlet_generator<int&>([&](auto& yield) { yield(place); });
  CHECK(&lent.next().value().get() == &place);
}

TEST_CASE("the end and an exception go to whichever greenlet is reading") {
  auto source = greenlet_generator<int>([](auto& yield) {
    yield(1);
    throw std::range_error("broken");
  });
  CHECK(source.next() == 1);
  bool caught = false;
  greenlet([&] {
    CHECK_THROWS_WITH(source.next(), "broken");
    caught = true;
  }).switch_to();
  CHECK(caught);

  auto doubled = greenlet_generator<int>([](auto& yield) {
    for (const int i : visited(1, 3)) yield(i * 2);
    yield(0);
  });
  CHECK(rest_of(std::move(doubled)) == numbers{2, 4, 6, 0});
}

TEST_CASE("a greenlet that is reading a greenlet generator can be dropped") {
  greenlet([] {
    auto source = visited(1, 9);
    source.next();
    greenlet::current().parent().switch_to();
  }).switch_to();
  CHECK(tracked::alive == 0);
}

TEST_CASE("misuse of a greenlet generator is an error") {
  CHECK_THROWS_WITH_AS(yielder<int>::current(), doctest::Contains("outside"), std::logic_error);
  yielder<int>* leaked = nullptr;
  auto source = greenlet_generator<int>([&](auto& yield) {
    leaked = &yielder<int>::current();
    CHECK_THROWS_WITH(yielder<long>::current(), doctest::Contains("another type"));
    yield(1);
  });
  source.next();
  CHECK_THROWS_WITH_AS((*leaked)(2), doctest::Contains("outside"), std::logic_error);
  std::thread([&] { CHECK_THROWS_AS(source.next(), weft::greenlet_error); }).join();

  auto orphan = visited(1, 9);
  std::thread([&] { orphan.next(); }).join();
  CHECK_THROWS_WITH_AS(orphan.next(), doctest::Contains("has ended"), weft::greenlet_error);
}

generator<std::string> files_under(fs::path root) {
  return greenlet_generator<std::string>([root = std::move(root)](auto& /*yield*/) {
    const auto found = [](const char* path, const struct stat*, int kind, FTW* at) {
      return kind != FTW_F || yielder<std::string>::current().offer(path + at->base) ? 0 : 1;
    };
    nftw(root.c_str(), found, 8, FTW_PHYS);  // NOLINT(concurrency-mt-unsafe): without FTW_CHDIR
  });
}

TEST_CASE("walks by nftw take turns, and one that is dropped leaks no descriptor") {
  std::string root = fs::temp_directory_path() / "walk.XXXXXX";
  REQUIRE(mkdtemp(root.data()) != nullptr);
  fs::create_directories(root + "/deep/deeper");
  for (const char* name : {"/a", "/deep/b", "/deep/deeper/c"}) std::ofstream(root + name) << name;
  const auto descriptors = [] {
    return std::distance(fs::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();

  auto whole = files_under(root);
  auto partial = files_under(root);
  std::string names;
  for (int i = 0; i < 2; ++i) {
    const std::string name = whole.next().value();
    CHECK(partial.next() == name);
    names += name;
  }
  CHECK(descriptors() > before);
  partial.close();
  for (const std::string& name : whole) names += name;
  std::ranges::sort(names);
  CHECK(names == "abc");
  CHECK(descriptors() == before);
  fs::remove_all(root);
}

}  // namespace
// NOLINTEND(bugprone-unchecked-optional-access)
