#include <weft/io/fs/file.h>

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include <weft/io/driver/internal/handles.h>
#include <weft/io/fs/internal/file_operation.h>
#include <weft/io/fs/internal/file_type.h>
#include <weft/io/fs/internal/open_file.h>

namespace weft {

namespace {

using detail::file_call;
using detail::file_operation;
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

task<> call_on(shared_file target, const char* operation, file_call call) {
  int outcome = detail::endpoint::is_closed;
  if (const detail::file_pin held = detail::pin(*target)) {
    call.target = static_cast<int>(held->pinned());
    outcome = co_await file_operation(call);
  }
  if (outcome < 0) target->ref->describe(operation, outcome).raise();
}

task<file_status> stat_open(shared_file target) {
  struct statx found{};
  const file_call call{.what = kind::stat, .flags = AT_EMPTY_PATH, .data = &found};
  co_await call_on(std::move(target), "stat", call);
  co_return to_status(found);
}

}  // namespace

task<file> file::open(std::string path, file_mode mode, unsigned permissions) {
  std::string label = detail::path_label(path);
  // Without O_NONBLOCK, opening a FIFO waits, and cannot be cancelled.
  file_call call{.what = kind::open,
                 .path = path.c_str(),
                 .flags = flags_for(mode) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
                 .mode = permissions & 07777U};
  int opened = co_await file_operation(call);
  if (opened == -EAGAIN) {
    // Another process has a lease on it, which the kernel is taking back.
    call.flags &= ~O_NONBLOCK;
    opened = co_await file_operation(call);
  }
  if (opened < 0) co_return detail::failing{detail::io_failure("open", label, opened)};

  const detail::file_facts found = detail::examine(opened);
  const file_type type = found.type;
  file made(std::make_shared<detail::open_file>(opened, std::move(label), found, medium_of(type)));
  if (type == file_type::directory)
    co_return detail::failing{made.shared_->ref->describe("open", -EISDIR)};
  // With O_NONBLOCK, a device or a network file system may refuse to wait for the disk.
  if (!made.shared_->is_waited_for()) fcntl(opened, F_SETFL, call.flags & O_APPEND);
  made.shared_->awaits_writer = type == file_type::fifo && mode == file_mode::read;
  co_return std::move(made);
}

file file::duplicate(int descriptor, std::string name) {
  const detail::file_facts found = detail::examine(descriptor);
  const file_type type = found.type;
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
  return file(std::make_shared<detail::open_file>(own, std::move(name), found, how));
}

file detail::adopt_disk_file(int descriptor, std::string name, std::uint64_t size) {
  const file_facts known{file_type::disk, size};
  return file(std::make_shared<open_file>(descriptor, std::move(name), known, medium::file));
}

task<file_status> file::stat(std::string path) {
  const std::string label = detail::path_label(path);
  struct statx found{};
  const file_call call{.what = kind::stat, .path = path.c_str(), .data = &found};
  const int outcome = co_await file_operation(call);
  if (outcome < 0) co_return detail::failing{detail::io_failure("stat", label, outcome)};
  co_return to_status(found);
}

task<> file::rename(std::string from, std::string to) {
  const std::string label = detail::path_label(from) + " to " + detail::path_label(to);
  const file_call call{.what = kind::rename, .path = from.c_str(), .new_path = to.c_str()};
  const int outcome = co_await file_operation(call);
  if (outcome < 0) detail::io_failure("rename", label, outcome).raise();
}

task<> file::remove(std::string path) {
  const std::string label = detail::path_label(path);
  file_call call{.what = kind::remove, .path = path.c_str()};
  int outcome = co_await file_operation(call);
  if (outcome == -EISDIR) {
    call.flags = AT_REMOVEDIR;
    outcome = co_await file_operation(call);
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

std::uint64_t size_when_opened(const file& opened) { return opened.checked()->first_size; }

task<file_status> file::stat() { return stat_open(checked()); }

task<> file::sync() { return call_on(checked(), "sync", {.what = kind::sync}); }

task<> file::sync_data() { return call_on(checked(), "sync", {.what = kind::sync_data}); }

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
