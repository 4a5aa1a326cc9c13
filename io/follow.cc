// It polls, which works on every file system, and reads at an offset. Each read starts a little
// before the offset and compares those bytes with the ones that it had. The size alone would miss
// a file that was truncated and has grown past the offset again, and half a line would follow.
#include <weft/io/follow.h>

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <vector>

#include <weft/core/attempt.h>
#include <weft/io/file.h>
#include <weft/io/internal/file_operation.h>
#include <weft/io/internal/line_cutter.h>
#include <weft/io/internal/text_lines.h>
#include <weft/sched/report.h>
#include <weft/sched/sleep.h>

namespace weft {
namespace {

using detail::line_cutter;

class follower {
 public:
  follower(std::string path, const follow_options& settings)
      : path_(std::move(path)), settings_{settings.limit, settings.on_too_long} {}

  task<> begin_at_end() {
    if (!co_await open()) co_return;
    offset_ = opened_.size - std::min<std::uint64_t>(opened_.size, overlap);
    behind_.resize(overlap);
    behind_.resize(co_await current_->read_at(offset_, behind_));
    offset_ += behind_.size();
    if (!behind_.empty()) cutter_.start_midway(behind_.back() != '\n' && !holds_only_a_mark());
  }

  // What has been added, or nothing for now. The view lasts until the next call.
  task<std::string_view> read() {
    for (bool replaced = false;;) {
      if (!current_) {
        if (!co_await open()) co_return {};
      }
      const std::size_t count = co_await read_once(offset_ - behind_.size());
      const std::string_view got(buffer_.data(), count);
      if (!got.starts_with(behind_)) {
        start_over("truncated");
      } else if (const std::string_view fresh = got.substr(behind_.size()); !fresh.empty()) {
        offset_ += fresh.size();
        behind_ = got.substr(got.size() - std::min(got.size(), overlap));
        co_return fresh;
      } else if (std::exchange(replaced, false)) {
        start_over("replaced");
        current_.reset();
      } else {
        // If so, the writer has moved on, and one more read gets the last of the old file.
        replaced = co_await is_replaced();
        if (!replaced) co_return {};
      }
    }
  }

  // Takes bytes off what read() gave until a line is whole.
  std::optional<std::string> cut_line(std::string_view& fresh) { return cutter_.next(fresh); }

 private:
  static constexpr std::size_t overlap = 256;

  template <returnable T>
  static bool is_missing(const result<T>& outcome) {
    return outcome.error() == std::errc::no_such_file_or_directory;
  }

  [[nodiscard]] bool holds_only_a_mark() const noexcept {
    return offset_ == behind_.size() && behind_ == detail::byte_order_mark;
  }

  // Not read_at(), whose several reads could join what came before a truncation to what came after.
  task<std::size_t> read_once(std::uint64_t offset) {
    const detail::file_call call{.what = detail::file_call::kind::read,
                                 .target = current_->native_handle(),
                                 .data = buffer_.data(),
                                 .size = static_cast<std::uint32_t>(buffer_.size()),
                                 .offset = offset};
    const int count = co_await detail::perform(call);
    if (count < 0)
      throw std::system_error(-count, std::system_category(),
                              "follow " + detail::path_label(path_));
    co_return static_cast<std::size_t>(count);
  }

  task<bool> open() {
    result<file> opened = co_await attempt(file::open(path_));
    if (is_missing(opened)) co_return false;
    opened_ = co_await opened.value().stat();
    current_ = std::move(opened).value();
    co_return true;
  }

  task<bool> is_replaced() {
    const result<file_status> named = co_await attempt(file::stat(path_));
    if (is_missing(named)) co_return false;
    const file_status& other = named.value();
    co_return other.size != 0 && (other.inode != opened_.inode || other.device != opened_.device);
  }

  void start_over(std::string_view why) {
    if (cutter_.unfinished() != 0) {
      const std::runtime_error lost(fmt::format("{} was {} after {} bytes of a line",
                                                detail::path_label(path_), why,
                                                cutter_.unfinished()));
      report_error("follow dropped half a line", std::make_exception_ptr(lost));
    }
    cutter_ = line_cutter(settings_);
    offset_ = 0;
    behind_.clear();
  }

  std::string path_;
  line_options settings_;
  std::optional<file> current_;
  file_status opened_{};
  std::uint64_t offset_ = 0;
  std::string behind_;  // the bytes just before the offset
  std::vector<char> buffer_ = std::vector<char>(64 * 1024);
  line_cutter cutter_{settings_};
};

}  // namespace

async_generator<std::string> follow(std::string path, follow_options settings) {
  follower source(std::move(path), settings);
  if (settings.from_end) co_await source.begin_at_end();
  for (;;) {
    std::string_view fresh = co_await source.read();
    if (fresh.empty()) co_await sleep(settings.interval);
    while (std::optional<std::string> line = source.cut_line(fresh)) co_yield std::move(*line);
  }
}

}  // namespace weft
