// The contract of <weft/io/stream/stream.h>, as checks that any kind of stream can be put through.
//
//   weft::run([] { return test::check_stream([]() -> task<std::pair<S, S>> { ... }); });
//
// `connect` gives a fresh pair each time: what the first writes, the second reads.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <functional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/stream/stream.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/time/sleep.h>
#include <weft/test/support/pattern.h>

namespace weft::test {

struct stream_traits {
  // False for a file, whose reader meets the end where others wait, and whose writer never waits.
  bool waits = true;
  // Whether several Gs may write at once.
  bool shared_writes = true;
};

inline task<std::string> read_everything(any_reader from) {
  std::string all;
  std::string piece(8192, '\0');
  while (const std::size_t count = co_await from.read(piece)) all.append(piece, 0, count);
  co_return all;
}

inline task<> write_and_end(any_writer to, std::string bytes) {
  co_await to.write_all(bytes);
  co_await to.shutdown();
}

template <std::derived_from<std::exception> Error, returnable T>
bool failed_with(const result<T>& outcome) {
  try {
    if (!outcome) outcome.failure().raise();
  } catch (const Error&) {
    return true;
  } catch (const std::exception&) {
  }
  return false;
}

namespace conformance {

using std::chrono::microseconds;
using std::chrono::milliseconds;

struct link {
  any_writer writer;
  any_reader reader;
  stream_traits traits;

  task<std::string> read_during(task<> writing) {
    if (!traits.waits) {
      co_await writing;
      co_return co_await read_everything(reader);
    }
    auto both = co_await when_all(writing, read_everything(reader));
    co_return std::move(std::get<1>(both));
  }
};

inline task<> bytes_arrive_in_order_and_the_end_repeats(link& on) {
  const std::string sent = pattern(300'000);
  const std::string got = co_await on.read_during(write_and_end(on.writer, sent));
  CHECK(got.size() == sent.size());
  CHECK((got == sent));
  std::array<char, 1> byte{};
  const std::size_t again = co_await on.reader.read(byte);
  CHECK(again == 0);
}

inline task<> write_in_pieces(any_writer& to, std::string_view rest) {
  const std::size_t none = co_await to.write("");
  CHECK(none == 0);
  co_await to.write_all("");
  while (!rest.empty()) {
    const std::size_t taken = co_await to.write(rest);
    REQUIRE(taken > 0);
    REQUIRE(taken <= rest.size());
    rest.remove_prefix(taken);
  }
  co_await to.shutdown();
}

inline task<> write_counts_what_it_took(link& on) {
  const std::string sent = pattern(200'000);
  const std::string got = co_await on.read_during(write_in_pieces(on.writer, sent));
  CHECK((got == sent));
}

inline task<> a_read_takes_no_more_than_fits(link& on) {
  co_await on.writer.write_all("a");
  std::array<char, 2> two{'-', '-'};
  const result<std::size_t> empty = co_await attempt(on.reader.read(mutable_buffer()));
  CHECK(failed_with<std::logic_error>(empty));
  const std::size_t count = co_await on.reader.read(std::span(two).first(1));
  CHECK(count == 1);
  CHECK(std::string(two.data(), 2) == "a-");
}

inline task<> ended_streams_refuse(link& on) {
  co_await on.writer.shutdown();
  const result<> after_shutdown = co_await attempt(on.writer.write_all("late"));
  CHECK(failed_with<std::system_error>(after_shutdown));
  for (int times = 0; times < 2; ++times) {
    co_await on.writer.close();
    co_await on.reader.close();
  }
  std::array<char, 8> buffer{};
  const result<std::size_t> read = co_await attempt(on.reader.read(buffer));
  CHECK(failed_with<std::system_error>(read));
  const result<std::size_t> written = co_await attempt(on.writer.write("late"));
  CHECK(failed_with<std::system_error>(written));
}

inline task<> write_two_messages(any_writer& to, std::size_t size) {
  const std::string first(size, 'a');
  const std::string second(size, 'b');
  co_await when_all(to.write_all(first), to.write_all(second));
  co_await to.shutdown();
}

inline task<> messages_are_not_interleaved(link& on) {
  constexpr std::size_t size = 300'000;
  const std::string got = co_await on.read_during(write_two_messages(on.writer, size));
  REQUIRE(got.size() == 2 * size);
  CHECK(got.find_first_not_of(got.front()) == size);
}

inline task<> trickle(any_writer& to, std::string_view bytes) {
  for (; !bytes.empty(); bytes.remove_prefix(10)) {
    co_await to.write_all(bytes.substr(0, 10));
    co_await sleep(microseconds(40));
  }
  co_await to.shutdown();
}

inline task<> read_impatiently(any_reader& from, std::string& got) {
  std::array<char, 64> buffer{};
  for (int turn = 0;; ++turn) {
    result<std::size_t> count =
        co_await attempt(timeout(microseconds(10 << turn % 8), from.read(buffer)));
    if (count.error() == std::errc::timed_out) continue;
    if (count.value() == 0) co_return;
    got.append(buffer.data(), count.value());
  }
}

inline task<> timeouts_lose_no_byte(link& on) {
  std::array<char, 8> buffer{};
  const result<std::size_t> idle =
      co_await attempt(timeout(milliseconds(1), on.reader.read(buffer)));
  CHECK(idle.error() == std::errc::timed_out);
  const std::string sent = pattern(500);
  std::string got;
  co_await when_all(trickle(on.writer, sent), read_impatiently(on.reader, got));
  CHECK((got == sent));
}

inline task<> close_soon(any_reader& closed) {
  co_await sleep(milliseconds(1));
  co_await closed.close();
}

inline task<> close_wakes_a_reader(link& on) {
  std::array<char, 8> buffer{};
  const auto both = co_await when_all(attempt(on.reader.read(buffer)), close_soon(on.reader));
  CHECK(failed_with<std::system_error>(std::get<0>(both)));
}

inline task<> writing_to_a_peer_that_has_gone_is_an_error(link& on) {
  // The test runner may have left it ignored.
  std::signal(SIGPIPE, SIG_DFL);
  co_await on.reader.close();
  const std::string bytes(1000, 'x');
  result<> written;
  while (written) written = co_await attempt(on.writer.write_all(bytes));
  CHECK(failed_with<std::system_error>(written));
  // The first failure may have been a reset, which raises no signal.
  written = co_await attempt(on.writer.write_all(bytes));
  CHECK(failed_with<std::system_error>(written));
}

inline task<> nothing_follows_half_a_message(link& on) {
  // More than any kernel buffer holds. The first byte to arrive shows that it has begun.
  const std::string huge(std::size_t{16} << 20U, 'x');
  std::array<char, 1> first{};
  const auto both = co_await when_any(on.writer.write_all(huge), on.reader.read(first));
  CHECK(!std::get<0>(both).has_value());
  const result<> next = co_await attempt(on.writer.write_all("next"));
  CHECK(next.error() == std::errc::broken_pipe);
}

inline task<> run_all(std::function<task<link>()> connect, stream_traits traits) {
  struct check {
    task<> (*body)(link&);
    bool applies;
  };
  const std::array<check, 9> checks{{
      {bytes_arrive_in_order_and_the_end_repeats, true},
      {write_counts_what_it_took, true},
      {a_read_takes_no_more_than_fits, true},
      {ended_streams_refuse, true},
      {messages_are_not_interleaved, traits.shared_writes},
      {timeouts_lose_no_byte, traits.waits},
      {close_wakes_a_reader, traits.waits},
      {writing_to_a_peer_that_has_gone_is_an_error, traits.waits},
      {nothing_follows_half_a_message, traits.waits},
  }};
  for (const check& each : checks) {
    if (!each.applies) continue;
    link fresh = co_await connect();
    fresh.traits = traits;
    co_await each.body(fresh);
  }
}

template <stream S>
task<> answer_after_the_end(S& server) {
  const std::string question = co_await read_everything(server);
  co_await write_and_end(server, question + "!");
}

}  // namespace conformance

// For streams that go one way, such as pipes and files.
template <std::invocable Connect>
task<> check_one_way_stream(Connect connect, stream_traits traits = {}) {
  const std::function<task<conformance::link>()> erased = [&connect]() -> task<conformance::link> {
    auto ends = co_await connect();
    co_return conformance::link{std::move(ends.first), std::move(ends.second), {}};
  };
  co_await conformance::run_all(erased, traits);
}

template <std::invocable Connect>
task<> check_stream(Connect connect, stream_traits traits = {}) {
  co_await check_one_way_stream(std::ref(connect), traits);

  // One direction goes on after the other has ended.
  auto ends = co_await connect();
  const auto all =
      co_await when_all(write_and_end(ends.first, "hello"), read_everything(ends.first),
                        conformance::answer_after_the_end(ends.second));
  CHECK(std::get<1>(all) == "hello!");
}

}  // namespace weft::test
