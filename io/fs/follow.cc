#include <weft/io/fs/follow.h>

#include <fmt/format.h>

#include <chrono>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <weft/io/fs/internal/growing_file.h>
#include <weft/io/stream/internal/line_cutter.h>
#include <weft/io/stream/internal/text_lines.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/time/sleep.h>

namespace weft {
namespace {

using detail::growing_file;
using detail::line_cutter;

// How long a file that has been replaced must be quiet before it is closed. A log's writers, such
// as a server's processes, move to the new one one after another.
constexpr std::chrono::seconds straggler_time(5);

// Goes from each file that a path names to the next.
class follower {
 public:
  follower(std::string path, const follow_options& settings)
      : path_(std::move(path)), settings_{settings.limit, settings.on_too_long} {}

  task<> begin(bool from_end) {
    current_ = co_await open_next();
    has_begun_ = true;
    if (!current_ || !from_end) co_return;
    const std::string_view last = co_await current_->skip_to_end();
    if (!last.empty()) cutter_.start_midway(last.back() != '\n' && last != detail::byte_order_mark);
  }

  // What has been added, or nothing for now. The view lasts until the next call.
  task<std::string_view> read() {
    cutting_ = &cutter_;
    if (previous_) {
      const std::string_view late = co_await read_previous();
      if (!late.empty()) co_return late;
    }
    // Once there is a next file the writer has moved on, and the old one is read to its end.
    for (;;) {
      if (current_) {
        const growing_file::piece fresh = co_await current_->read();
        if (fresh.starts_over) start_over(cutter_, "truncated");
        if (!fresh.bytes.empty()) co_return fresh.bytes;
      }
      if (next_) {
        const bool inside_a_line = cutter_.is_inside_a_line();
        start_over(cutter_, "replaced");
        start_over(previous_cutter_, "replaced");
        previous_cutter_.start_midway(inside_a_line);
        previous_until_ = now() + straggler_time;
        previous_ = std::move(current_);
        current_ = std::exchange(next_, std::nullopt);
      } else {
        next_ = co_await open_next();
        if (!next_) co_return {};
      }
    }
  }

  task<> pause(duration interval) {
    if (current_)
      co_await current_->pause(interval);
    else
      co_await sleep(interval);
  }

  // Takes bytes off what read() gave until a line is whole.
  std::optional<std::string> cut_line(std::string_view& fresh) { return cutting_->next(fresh); }

 private:
  task<std::string_view> read_previous() {
    const growing_file::piece late = co_await previous_->read();
    // What is in it after a truncation is no longer this log's.
    if (late.starts_over || (late.bytes.empty() && now() >= previous_until_)) {
      start_over(previous_cutter_, "replaced");
      previous_.reset();
      co_return {};
    }
    if (!late.bytes.empty()) {
      previous_until_ = now() + straggler_time;
      cutting_ = &previous_cutter_;
    }
    co_return late.bytes;
  }

  // Rotation passes through states in which the path cannot be opened, such as a new file that has
  // yet to get its owner. Only at the start is that more likely a mistake.
  task<std::optional<growing_file>> open_next() {
    const std::error_code last_error = std::exchange(error_, {});
    try {
      const bool is_due = !current_ || replaces_current(co_await file::stat(path_));
      if (is_due) co_return co_await growing_file::open(path_);
    } catch (const std::system_error& error) {
      if (error.code() == std::errc::no_such_file_or_directory) co_return std::nullopt;
      if (!has_begun_) throw;
      error_ = error.code();
      if (error_ != last_error) report_error("follow will try again", std::current_exception());
    }
    co_return std::nullopt;
  }

  [[nodiscard]] bool replaces_current(const file_status& named) const noexcept {
    return !current_->is(named) && (named.size != 0 || named.kind != file_kind::regular);
  }

  void start_over(line_cutter& cutter, std::string_view why) const {
    if (cutter.unfinished() != 0) {
      const std::runtime_error lost(fmt::format("{} was {} after {} bytes of a line",
                                                detail::path_label(path_), why,
                                                cutter.unfinished()));
      report_error("follow dropped half a line", std::make_exception_ptr(lost));
    }
    cutter = line_cutter(settings_);
  }

  std::string path_;
  line_options settings_;
  std::optional<growing_file> current_;
  std::optional<growing_file> next_;
  bool has_begun_ = false;
  std::error_code error_;  // of the last look at the path
  line_cutter cutter_{settings_};

  std::optional<growing_file> previous_;
  time_point previous_until_;
  line_cutter previous_cutter_{settings_};
  line_cutter* cutting_ = &cutter_;  // for what read() gave last
};

}  // namespace

async_generator<std::string> follow(std::string path, follow_options settings) {
  follower source(std::move(path), settings);
  co_await source.begin(settings.from_end);
  for (;;) {
    std::string_view fresh = co_await source.read();
    if (fresh.empty()) co_await source.pause(settings.interval);
    while (std::optional<std::string> line = source.cut_line(fresh)) co_yield std::move(*line);
  }
}

}  // namespace weft
