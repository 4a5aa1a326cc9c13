#include <weft/io/stream/stream.h>

#include <fmt/format.h>

#include <chrono>
#include <exception>
#include <optional>
#include <stdexcept>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/fs/internal/file_copy.h>
#include <weft/io/stream/internal/splicer.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/report.h>

namespace weft {
namespace {

// However it ends, `rest` is what was not written.
task<> write_rest(any_writer& to, std::span<const char>& rest) {
  while (!rest.empty()) {
    const std::size_t count = co_await to.write(rest);
    rest = rest.subspan(count);
  }
}

task<> write_rest_after_cancellation(any_writer& to, std::span<const char> rest) {
  constexpr std::chrono::milliseconds grace(100);
  if (co_await attempt(shield(timeout(grace, write_rest(to, rest))))) co_return;
  const std::runtime_error lost(
      fmt::format("{} bytes that it had read could not be written", rest.size()));
  report_error("a copy was cancelled", std::make_exception_ptr(lost));
}

}  // namespace

task<std::uint64_t> copy(any_reader from, any_writer to) {
  // A proxy has many idle connections, so only a source that fills the buffer gets a larger one.
  constexpr std::size_t smallest = 4096;
  constexpr std::size_t largest = 64 * 1024;
  std::vector<char> buffer(smallest);
  std::span<const char> rest;
  const detail::kernel_stream source = from.held().in_kernel();
  const detail::kernel_stream sink = to.held().in_kernel();
  std::optional<detail::splicer> splicing;
  try {
    std::uint64_t total = 0;
    if (source.file != nullptr && sink.file != nullptr && from.expected_size() > smallest)
      total = co_await detail::copy_in_kernel(*source.file, *sink.file);
    while (const std::size_t count = co_await from.read(buffer)) {
      rest = std::span(buffer).first(count);
      co_await write_rest(to, rest);
      total += count;
      if (count != buffer.size()) continue;
      if (count < largest) {
        buffer.assign(4 * count, '\0');
      } else if (source.socket != nullptr && sink.socket != nullptr) {
        if (splicing.emplace(*source.socket, *sink.socket).has_pipe())
          buffer = std::vector<char>(smallest);
        const std::uint64_t moved = co_await splicing->run();
        total += moved;
        splicing.reset();
      }
    }
    co_return total;
  } catch (const cancelled&) {
    if (splicing) rest = buffer = splicing->take_rest();
    if (rest.empty()) throw;
  }
  co_await write_rest_after_cancellation(to, rest);
  co_return detail::failing{failure::cancellation()};
}

}  // namespace weft
