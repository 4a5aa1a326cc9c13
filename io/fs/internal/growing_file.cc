// A file on a disk is polled, which works on every file system, and read at an offset. Each read
// starts a little before the offset and compares those bytes with the ones that it had. The size
// alone would miss a file that was truncated and has grown past the offset again, and half a line
// would follow.
//
// A writer that does not append keeps its offset when its file is truncated. What it writes next
// comes after a hole, which reads as NULs, and continues the last bytes from before the truncation.
// NULs at the end of a file are room that its writer has yet to fill, so the offset stays before
// them.
#include <weft/io/fs/internal/growing_file.h>

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include <weft/io/fs/internal/file_operation.h>
#include <weft/io/fs/internal/file_type.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/blocking.h>
#include <weft/sched/time/sleep.h>

namespace weft::detail {

growing_file::growing_file(file opened, const file_status& status, std::string label)
    : file_(std::move(opened)),
      status_(status),
      label_(std::move(label)),
      is_stream_(status.kind != file_kind::regular ||
                 examine(file_.native_handle()).type != file_type::disk) {}

task<growing_file> growing_file::open(std::string path) {
  file opened = co_await file::open(path);
  const file_status status = co_await opened.stat();
  co_return growing_file(std::move(opened), status, path_label(path));
}

task<std::string_view> growing_file::skip_to_end() {
  if (is_stream_) co_return {};
  for (std::uint64_t end = status_.size; end != 0 && behind_.empty();) {
    const std::uint64_t start = end - std::min<std::uint64_t>(end, buffer_.size());
    std::string_view got = (co_await read_once(start)).substr(0, end - start);
    got = got.substr(0, got.find_last_not_of('\0') + 1);
    behind_ = got.substr(got.size() - std::min(got.size(), overlap));
    offset_ = start + got.size();
    end = start;
  }
  co_return behind_;
}

task<growing_file::piece> growing_file::read() {
  if (!is_stream_) co_return co_await read_from_disk();
  co_return piece{co_await read_once(file_call::at_position)};
}

task<> growing_file::pause(duration interval) {
  // A FIFO whose writer has left is always readable.
  if (is_stream_ && has_writer_)
    co_await select(file_.readable(), sleep(interval));
  else
    co_await sleep(interval);
}

task<growing_file::piece> growing_file::read_from_disk() {
  for (std::optional<std::uint64_t> end_of_hole;;) {
    const std::string_view got = co_await read_once(offset_ - behind_.size());
    if (!got.starts_with(behind_)) {
      truncated_at_ = truncated_at_.value_or(offset_);
      offset_ = 0;
      behind_.clear();
      end_of_hole.reset();
      continue;
    }

    piece fresh{got.substr(behind_.size())};
    if (const std::size_t first = fresh.bytes.find_first_not_of('\0');
        first != std::string_view::npos) {
      const std::string_view kept = got.substr(0, got.find_last_not_of('\0') + 1);
      fresh.bytes = kept.substr(behind_.size() + (truncated_at_ ? first : 0));
      fresh.starts_over = truncated_at_ && *truncated_at_ != offset_ + first;
      truncated_at_.reset();
      offset_ += kept.size() - behind_.size();
      behind_ = kept.substr(kept.size() - std::min(kept.size(), overlap));
      co_return fresh;
    }
    if (got.size() != buffer_.size()) co_return {};

    // The start of the hole is read again once its end is known, in case it was filled meanwhile.
    if (end_of_hole) {
      offset_ = *std::exchange(end_of_hole, std::nullopt);
      behind_.assign(overlap, '\0');
    } else {
      end_of_hole = co_await find_data(offset_ + fresh.bytes.size());
      if (!end_of_hole) co_return {};
    }
  }
}

// The offset of the first byte that is no NUL.
task<std::optional<std::uint64_t>> growing_file::find_data(std::uint64_t from) {
  for (;; from += buffer_.size()) {
    const off_t sought = co_await blocking([&] {
      const off_t found = lseek(file_.native_handle(), static_cast<off_t>(from), SEEK_DATA);
      return found < 0 && errno != ENXIO ? static_cast<off_t>(from) : found;
    });
    if (sought < 0) co_return std::nullopt;
    from = static_cast<std::uint64_t>(sought);
    const std::string_view got = co_await read_once(from);
    if (const std::size_t first = got.find_first_not_of('\0'); first != std::string_view::npos)
      co_return from + first;
    if (got.size() != buffer_.size()) co_return std::nullopt;
  }
}

// Not file::read_at(), whose several reads could join what came before a truncation to what came
// after; nor file::read(), for which a FIFO ends with its first writer.
task<std::string_view> growing_file::read_once(std::uint64_t offset) {
  const file_call call{.what = file_call::kind::read,
                       .target = file_.native_handle(),
                       .data = buffer_.data(),
                       .size = buffer_.size(),
                       .offset = offset};
  file_operation reading(call);
  const int outcome = co_await reading;
  has_writer_ = outcome != 0 || reading.moved() != 0;
  // On NFS, a file that another host has rotated away is stale.
  if (outcome == -EAGAIN || outcome == -ESTALE) co_return {};
  if (outcome < 0) co_return failing{io_failure("follow", label_, outcome)};
  co_return std::string_view(buffer_.data(), reading.moved());
}

}  // namespace weft::detail
