// Calls that a buffer can answer, the view forms of lines, and read_to_end().
#include <doctest/doctest.h>

#include <array>
#include <functional>
#include <random>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/fs/file.h>
#include <weft/io/stream/buffered_reader.h>
#include <weft/io/stream/buffered_writer.h>
#include <weft/io/stream/lines.h>
#include <weft/io/stream/memory_stream.h>
#include <weft/sched/cancel/finally.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/io.h>
#include <weft/test/support/pattern.h>
#include <weft/test/support/scripted_stream.h>

namespace weft {
namespace {

using namespace std::chrono_literals;
using test::scripted;
using texts = std::vector<std::string>;

static_assert(readable_stream<buffered_reader> && writable_stream<buffered_writer>);

template <class Text>
texts copies_of(async_generator<Text> source) {
  texts all;
  while (auto item = wait(source.next())) all.emplace_back(*item);
  return all;
}

TEST_CASE("views of random texts are the lines that a plain loop finds") {
  test::in_a_fiber([] {
    std::mt19937 random(3);  // NOLINT(cert-*)
    for (int round = 0; round < 300; ++round) {
      std::string text;
      for (auto left = random() % 60; left != 0; --left) text += "ab\r\n\0"[random() % 5];
      texts expected;
      for (std::size_t at = 0; at < text.size();) {
        std::string& line = expected.emplace_back(text.substr(at, text.find('\n', at) - at));
        at += line.size() + 1;
        if (line.ends_with('\r')) line.pop_back();
      }
      const std::size_t step = 1 + random() % 20;
      buffered_reader in(scripted{text, step}, {.buffer_size = 1 + random() % 20});
      texts got;
      while (const auto line = wait(in.read_line_view())) got.emplace_back(*line);
      CHECK(got == expected);

      const std::string marked = (round % 2 == 0 ? "\xEF\xBB\xBF" : "") + text;
      std::size_t skipped = 0;
      const line_options lenient{.limit = 4, .on_too_long = [&](auto /*number*/) { ++skipped; }};
      const auto too_long = std::erase_if(expected, [](auto& line) { return line.size() > 4; });
      CHECK(copies_of(line_views(scripted{marked, step}, lenient)) == expected);
      CHECK(copies_of(lines(scripted{marked, step}, lenient)) == expected);
      CHECK(skipped == 2 * too_long);
    }
  });
}

TEST_CASE("a line's view lies in the reader's buffer, and keeps to its limit") {
  buffered_reader in(scripted{"one\r\ntwo\nthree\n"}, {.limit = 3});
  wait(in.fill());
  const char* const front = in.buffered().data();
  CHECK(wait(in.read_line_view())->data() == front);
  CHECK(wait(line_views(in).next())->data() == front + 5);
  CHECK(wait(attempt(in.read_line_view())).error() == io_errc::too_long);
  CHECK(in.buffered() == "three\n");
}

TEST_CASE("calls have no effect until they are awaited, and go wherever a task does") {
  run([]() -> task<> {
    auto [near, far] = memory_stream::pair();
    buffered_writer out(near);
    std::vector<task<>> writes;
    writes.push_back(out.write_all("a\nb\nc\n"));
    (void)out.write_all("never");
    CHECK(out.pending() == 0);
    co_await when_all(std::move(writes));
    const std::function<task<std::size_t>()> later = [&] { return out.write("d;efgh"); };
    const std::size_t count = co_await finally(later(), out.flush());
    CHECK(count == 6);

    buffered_reader in(far);
    co_await in.fill();
    (void)in.read_line();
    task<std::optional<std::string>> kept = in.read_line();
    const auto a = co_await go(in.read_line());
    const auto b = co_await kept;
    const auto c = co_await timeout(0s, in.read_line());
    const auto d = co_await when_any(in.read_until(";"), far.readable());
    const std::string e = co_await go([&] { return in.read_exact(1); });
    CHECK(texts{*a, *b, *c, **std::get<0>(d), e} == texts{"a", "b", "c", "d", "e"});
    const auto late = co_await attempt(timeout(-1s, in.read_exact(1)));
    CHECK(late.error() == std::errc::timed_out);
    CHECK(in.buffered() == "fgh");
  });
}

TEST_CASE("a writer of any size sends random writes in order, and holds no more than that size") {
  test::in_a_fiber([] {
    std::mt19937 random(4);  // NOLINT(cert-*)
    const std::string whole = test::pattern(3000);
    for (const std::size_t size : {std::size_t{0}, std::size_t{1}, std::size_t{50}, SIZE_MAX}) {
      auto [near, far] = memory_stream::pair();
      buffered_writer out(near, size);
      for (std::string_view rest = whole; !rest.empty();) {
        const std::string_view part = rest.substr(0, random() % 70);
        if (random() % 2 == 0) {
          rest.remove_prefix(wait(out.write(part)));
        } else {
          wait(out.write_all(part));
          rest.remove_prefix(part.size());
        }
        CHECK(out.pending() <= size);
      }
      wait(out.shutdown());
      CHECK((wait(buffered_reader(far).read_to_end()) == whole));
    }
  });
}

TEST_CASE("a read_to_end that times out or passes the limit leaves all in the buffer") {
  test::in_a_fiber([] {
    const std::string whole = test::pattern(50'000);
    auto [near, far] = memory_stream::pair();
    buffered_reader in(far, {.limit = whole.size() - 1, .buffer_size = 16});
    wait(near.write_all(whole.substr(0, 30'000)));
    CHECK(wait(in.read_exact(3)) == whole.substr(0, 3));
    while (in.buffered().size() < 29'997)
      CHECK(wait(attempt(timeout(1ms, in.read_to_end()))).error() == std::errc::timed_out);
    wait(near.write_all(whole.substr(30'000) + "abc"));
    CHECK(wait(attempt(in.read_to_end())).error() == io_errc::too_long);
    in.set_limit(whole.size());
    near.close();
    CHECK((wait(in.read_to_end()) == whole.substr(3) + "abc"));
    CHECK(wait(in.read_to_end()).empty());
  });
}

TEST_CASE("a writer gathers more for a file, unless it is given a size, and splits no record") {
  const test::scratch_directory scratch;
  const auto first_write_of = [&](std::optional<std::size_t> buffer_size) {
    file log = wait(file::open(scratch / "log", file_mode::write));
    buffered_writer out(log, buffer_size);
    while (wait(log.stat()).size == 0) wait(out.write_all(std::string(1000, 'x')));
    const std::uint64_t size = wait(log.stat()).size;
    wait(out.flush());
    return size;
  };
  CHECK(first_write_of({}) == 65'000);
  CHECK(first_write_of(16 * 1024) == 16'000);
}

TEST_CASE("read_to_end gives what a file holds, whatever its size was when it was opened") {
  test::in_a_fiber([] {
    const test::scratch_directory scratch;
    const std::string path = scratch / "a";
    const std::string whole = test::pattern(600'000);
    const std::array<std::size_t, 5> sizes{0, 1, 15, 256 << 10U, whole.size()};
    for (const std::size_t before : sizes) {
      for (const std::size_t after : sizes) {
        wait(wait(file::open(path, file_mode::write)).write_all(whole.substr(0, before)));
        buffered_reader in(wait(file::open(path)), {.limit = after});
        wait(wait(file::open(path, file_mode::write)).write_all(whole.substr(0, after)));
        CHECK((wait(in.read_to_end()) == whole.substr(0, after)));
      }
    }
  });
}

}  // namespace
}  // namespace weft
