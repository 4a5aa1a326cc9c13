// A read or a write of a file. On a disk it is one file_operation, and needs no frame unless
// another has the file's position. Anything else is left to a task.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/task.h>
#include <weft/io/fs/internal/file_operation.h>
#include <weft/io/stream/internal/shortcut_operation.h>
#include <weft/sched/sync/mutex.h>

namespace weft::detail {

class endpoint;
class open_file;

// Keeps a file's descriptor open for a call. It is null if the file is closed.
struct unpin_file {
  void operator()(endpoint* pinned) const noexcept;
};
using file_pin = std::unique_ptr<endpoint, unpin_file>;
file_pin pin(open_file& target);

struct transfer_request {
  file_call::kind what;
  std::span<const char> bytes;
  bool whole = false;
  std::optional<std::uint64_t> offset = std::nullopt;
};

class file_io {
 public:
  file_io(std::shared_ptr<open_file> target, const transfer_request& wanted) noexcept
      : target_(std::move(target)), wanted_(wanted) {}

  bool start(strand& self);
  bool try_alone();
  result<std::size_t> finish();

 private:
  // start_call() and finish_call() as an operation.
  class step;

  [[nodiscard]] bool is_read() const noexcept { return wanted_.what == file_call::kind::read; }
  // True if one call will do, and may be made now.
  bool prepare();
  // False if the file refuses it.
  bool prepare_call();
  bool start_call(strand& self);
  result<> finish_call();
  [[nodiscard]] failure describe(int outcome) const;

  task<> wait_and_call();
  task<> read_by_poller();
  task<> write_by_poller();

  std::shared_ptr<open_file> target_;
  transfer_request wanted_;
  std::optional<mutex::guard> position_;
  file_pin pin_;
  std::optional<file_operation> call_;
  task<> waiting_;
  std::size_t moved_ = 0;
  int refused_ = 0;
  bool waits_ = false;
};

// It gives the count, or nothing, and converts to a task.
template <returnable T>
class [[nodiscard("it must be awaited")]] file_io_operation : file_io {
 public:
  using value_type = T;
  using file_io::file_io;
  using file_io::start;
  using file_io::try_alone;

  result<T> finish() {
    if constexpr (std::is_void_v<T>)
      return file_io::finish().failure();
    else
      return file_io::finish();
  }

  operator task<T>() && { return as_task<T>(std::move(*this)); }  // NOLINT(*-explicit-*)
  explicit operator bool() const
      WEFT_MISUSE("this is an awaitable and not its result: co_await it");
};

}  // namespace weft::detail
