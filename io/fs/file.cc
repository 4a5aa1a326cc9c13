#include <weft/io/fs/file.h>

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <stdexcept>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/handles.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/fs/internal/file_operation.h>
#include <weft/io/fs/internal/file_type.h>
#include <weft/io/stream/stream_operations.h>
#include <weft/sched/sync/mutex.h>

namespace weft {

class detail::open_file {
 public:
  open_file(int descriptor, std::string label, file_type type, medium kind)
      : ref(kernel_system(), handle{descriptor}, std::move(label), kind),
        type(type),
        takes_offsets(has_offsets(descriptor, type)),
        reports_room(is_blocking_device() && reports(descriptor, POLLOUT)) {}

  [[nodiscard]] bool is_waited_for() const { return ref->kind != medium::file; }
  // Its writes are file calls. A shared pipe's are cut into pieces that cannot block, which would
  // split a device's messages.
  [[nodiscard]] bool is_blocking_device() const {
    return type == file_type::device && ref->kind == medium::shared_pipe;
  }
  [[nodiscard]] bool is_written_by_poller() const {
    return is_waited_for() && !is_blocking_device();
  }

  endpoint_ref ref;
  const file_type type;
  const bool takes_offsets;
  // Some devices, such as /dev/kmsg, take every write and never say that they have room.
  const bool reports_room;
  mutex position;  // for file calls
  // What writes give from now on, or 0.
  std::atomic<int> refusal{0};
  // A FIFO that has had no writer yet reads as if it had ended.
  std::atomic<bool> awaits_writer{false};
  // A terminal can be read on after its end.
  std::atomic<bool> ended{false};
};

namespace {

using detail::file_call;
using detail::file_type;
using detail::medium;
using shared_file = std::shared_ptr<detail::open_file>;
using kind = file_call::kind;

int flags_for(file_mode mode) {
  switch (mode) {
    case file_mode::read: return O_RDONLY;
    case file_mode::write: return O_WRONLY | O_CREAT | O_TRUNC;
    case file_mode::append: return O_WRONLY | O_CREAT | O_APPEND;
    case file_mode::update: return O_RDWR | O_CREAT;
    case file_mode::create_new: return O_RDWR | O_CREAT | O_EXCL;
  }
  throw std::invalid_argument("weft::file::open: no such file_mode");
}

medium medium_of(file_type type) noexcept {
  if (type == file_type::disk || type == file_type::directory) return medium::file;
  return type == file_type::socket ? medium::socket : medium::pipe;
}

// O_NONBLOCK is shared by all duplicates, the shell's among them. Opening the pipe or terminal anew
// gives flags of our own. It is negative where /proc is missing or that is not permitted.
int reopen(int descriptor) {
  // The master side of a pseudoterminal would be a new one.
  if (unsigned number = 0; ioctl(descriptor, TIOCGPTN, &number) == 0) return -1;
  const int access = fcntl(descriptor, F_GETFL) & O_ACCMODE;
  const int own = open(fmt::format("/proc/self/fd/{}", descriptor).c_str(),
                       access | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
  // A FIFO that is opened after its writer left never reports that.
  pollfd original{descriptor, 0, 0};
  if (own < 0 || poll(&original, 1, 0) == 0) return own;
  close(own);
  return -1;
}

file_status to_status(const struct statx& found) {
  const auto since_epoch = std::chrono::seconds(found.stx_mtime.tv_sec) +
                           std::chrono::nanoseconds(found.stx_mtime.tv_nsec);
  return {.kind = S_ISREG(found.stx_mode)   ? file_kind::regular
                  : S_ISDIR(found.stx_mode) ? file_kind::directory
                                            : file_kind::other,
          .size = found.stx_size,
          .modified = std::chrono::system_clock::time_point(since_epoch),
          .permissions = found.stx_mode & 07777U,
          .device = makedev(found.stx_dev_major, found.stx_dev_minor),
          .inode = found.stx_ino};
}

task<std::size_t> call_on(shared_file target, const char* operation, file_call call) {
  const int outcome = co_await detail::perform_on(target->ref, call);
  if (outcome < 0) co_return detail::failing{target->ref->describe(operation, outcome)};
  co_return static_cast<std::size_t>(outcome);
}

// One read or write.
task<std::size_t> transfer(const shared_file& target, kind what, std::span<const char> bytes,
                           std::uint64_t offset = file_call::at_position) {
  const char* const operation = what == kind::read ? "read from" : "write to";
  if (const int refusal = target->refusal; what == kind::write && refusal != 0)
    target->ref->describe(operation, refusal).raise();
  const auto size = static_cast<std::uint32_t>(std::min<std::size_t>(bytes.size(), 1U << 30U));
  return call_on(
      target, operation,
      {.what = what, .data = const_cast<char*>(bytes.data()), .size = size, .offset = offset});
}

// `done` counts, however it ends.
task<> write_whole(const shared_file& to, const_buffer bytes, std::uint64_t offset,
                   std::size_t& done) {
  do {
    if (to->reports_room) co_await ready_operation::to_write(to->ref);
    const std::uint64_t at = offset == file_call::at_position ? offset : offset + done;
    const std::size_t count = co_await transfer(to, kind::write, bytes.subspan(done), at);
    if (count == 0 && !bytes.empty()) to->ref->describe("write to", -EIO).raise();
    done += count;
  } while (done != bytes.size());
}

// The largest offset would stand for the file's position.
void check_offset(const shared_file& target, const char* operation, std::uint64_t offset) {
  if (!target->takes_offsets) target->ref->describe(operation, -ESPIPE).raise();
  if (offset > INT64_MAX) target->ref->describe(operation, -EINVAL).raise();
}

// A terminal gives EIO once its other side is closed, but also to a background job that reads it.
bool has_hung_up(const detail::open_file& source) {
  const auto ask = [](detail::io_system& /*system*/, detail::handle own) {
    return detail::reports(static_cast<int>(own), POLLHUP) ? 1 : 0;
  };
  return source.type == file_type::terminal && source.ref->use(ask) == 1;
}

task<std::size_t> read_next(shared_file from, mutable_buffer into) {
  if (into.empty()) detail::refuse_empty_buffer();
  if (!from->is_waited_for()) {
    const auto turn = co_await from->position.lock();
    co_return co_await transfer(from, kind::read, into);
  }
  if (from->ended) co_return 0;
  if (from->awaits_writer) co_await ready_operation::to_read(from->ref);
  from->awaits_writer = false;
  const result<std::size_t> got = co_await attempt(read_operation(from->ref, into));
  const std::size_t count =
      got.error() == std::errc::io_error && has_hung_up(*from) ? 0 : got.value();
  if (count == 0) from->ended = true;
  co_return count;
}

task<std::size_t> write_next(shared_file to, const_buffer bytes) {
  if (to->is_written_by_poller()) co_return co_await write_operation(to->ref, bytes);
  const auto turn = co_await to->position.lock();
  if (to->reports_room) co_await ready_operation::to_write(to->ref);
  co_return co_await transfer(to, kind::write, bytes);
}

task<> write_all_next(shared_file to, const_buffer bytes) {
  if (to->is_written_by_poller()) {
    co_await write_all_operation(to->ref, bytes, nullptr);
    co_return;
  }
  const auto turn = co_await to->position.lock();
  std::size_t done = 0;
  try {
    co_await write_whole(to, bytes, file_call::at_position, done);
  } catch (...) {
    if (done != 0) to->refusal = detail::endpoint::is_broken;
    throw;
  }
}

task<std::size_t> read_range(shared_file from, std::uint64_t offset, mutable_buffer into) {
  check_offset(from, "read from", offset);
  std::size_t done = 0;
  while (done != into.size()) {
    const std::size_t count =
        co_await transfer(from, kind::read, into.subspan(done), offset + done);
    if (count == 0) break;
    done += count;
  }
  co_return done;
}

task<> write_range(shared_file to, std::uint64_t offset, const_buffer bytes) {
  check_offset(to, "write to", offset);
  std::size_t done = 0;
  co_await write_whole(to, bytes, offset, done);
}

task<file_status> stat_open(shared_file target) {
  struct statx found{};
  const file_call call{.what = kind::stat, .flags = AT_EMPTY_PATH, .data = &found};
  co_await call_on(std::move(target), "stat", call);
  co_return to_status(found);
}

task<> sync_open(shared_file target, kind what) {
  const file_call call{.what = what};
  co_await call_on(std::move(target), "sync", call);
}

}  // namespace

task<file> file::open(std::string path, file_mode mode, unsigned permissions) {
  std::string label = detail::path_label(path);
  // Without O_NONBLOCK, opening a FIFO waits, and cannot be cancelled.
  file_call call{.what = kind::open,
                 .path = path.c_str(),
                 .flags = flags_for(mode) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
                 .mode = permissions & 07777U};
  int opened = co_await detail::perform(call);
  if (opened == -EAGAIN) {
    // Another process has a lease on it, which the kernel is taking back.
    call.flags &= ~O_NONBLOCK;
    opened = co_await detail::perform(call);
  }
  if (opened < 0) co_return detail::failing{detail::io_failure("open", label, opened)};

  const file_type type = detail::type_of(opened);
  file made(std::make_shared<detail::open_file>(opened, std::move(label), type, medium_of(type)));
  if (type == file_type::directory)
    co_return detail::failing{made.shared_->ref->describe("open", -EISDIR)};
  // With O_NONBLOCK, a device or a network file system may refuse to wait for the disk.
  if (!made.shared_->is_waited_for()) fcntl(opened, F_SETFL, call.flags & O_APPEND);
  made.shared_->awaits_writer = type == file_type::fifo && mode == file_mode::read;
  co_return std::move(made);
}

file file::duplicate(int descriptor, std::string name) {
  const file_type type = detail::type_of(descriptor);
  medium how = medium_of(type);
  // A device that is opened anew would be another instance.
  int own = type == file_type::fifo || type == file_type::terminal ? reopen(descriptor) : -1;
  if (own < 0) {
    const bool never_blocks =
        type == file_type::device && (fcntl(descriptor, F_GETFL) & O_NONBLOCK) != 0;
    if (how == medium::pipe && !never_blocks) how = medium::shared_pipe;
    own = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
    if (const int error = errno; own < 0) detail::io_failure("open", name, -error).raise();
  }
  return file(std::make_shared<detail::open_file>(own, std::move(name), type, how));
}

task<file_status> file::stat(std::string path) {
  const std::string label = detail::path_label(path);
  struct statx found{};
  const file_call call{.what = kind::stat, .path = path.c_str(), .data = &found};
  const int outcome = co_await detail::perform(call);
  if (outcome < 0) co_return detail::failing{detail::io_failure("stat", label, outcome)};
  co_return to_status(found);
}

task<> file::rename(std::string from, std::string to) {
  const std::string label = detail::path_label(from) + " to " + detail::path_label(to);
  const file_call call{.what = kind::rename, .path = from.c_str(), .new_path = to.c_str()};
  const int outcome = co_await detail::perform(call);
  if (outcome < 0) detail::io_failure("rename", label, outcome).raise();
}

task<> file::remove(std::string path) {
  const std::string label = detail::path_label(path);
  file_call call{.what = kind::remove, .path = path.c_str()};
  int outcome = co_await detail::perform(call);
  if (outcome == -EISDIR) {
    call.flags = AT_REMOVEDIR;
    outcome = co_await detail::perform(call);
  }
  if (outcome < 0) detail::io_failure("remove", label, outcome).raise();
}

file& file::operator=(file&& other) noexcept {
  file replaced(std::move(other));
  std::swap(shared_, replaced.shared_);
  return *this;
}

const shared_file& file::checked() const {
  if (shared_ == nullptr) detail::throw_misuse("weft: the file is empty, or was moved from");
  return shared_;
}

task<std::size_t> file::read(mutable_buffer into) { return read_next(checked(), into); }

task<std::size_t> file::write(const_buffer bytes) { return write_next(checked(), bytes); }

task<> file::write_all(const_buffer bytes) { return write_all_next(checked(), bytes); }

task<std::size_t> file::read_at(std::uint64_t offset, mutable_buffer into) {
  return read_range(checked(), offset, into);
}

task<> file::write_at(std::uint64_t offset, const_buffer bytes) {
  return write_range(checked(), offset, bytes);
}

task<file_status> file::stat() { return stat_open(checked()); }

task<> file::sync() { return sync_open(checked(), kind::sync); }

task<> file::sync_data() { return sync_open(checked(), kind::sync_data); }

ready_operation file::readable() { return ready_operation::to_read(checked()->ref); }

void file::shutdown() {
  checked()->refusal = -EPIPE;
  if (shared_->is_waited_for()) close();
}

void file::close() noexcept {
  if (shared_ == nullptr) return;
  shared_->ended = false;
  shared_->ref->close();
}

int file::native_handle() const { return detail::native_handle_of(checked()->ref); }

}  // namespace weft
