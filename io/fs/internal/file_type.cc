#include <weft/io/fs/internal/file_type.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include <weft/core/internal/platform.h>

namespace weft::detail {
namespace {

// The kernel has these at hand for an open file, so this does not block.
struct statx type_and_size(int descriptor) noexcept {
  struct statx found{};
  statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, &found);
  return found;
}

// epoll_ctl refuses a target that cannot be polled, with EPERM, before it finds that its first
// argument is no epoll instance. So the question needs no new descriptor.
WEFT_PER_THREAD bool can_be_polled(int descriptor) noexcept {
  epoll_event nothing{};
  return epoll_ctl(descriptor, EPOLL_CTL_ADD, descriptor, &nothing) != 0 && errno == EINVAL;
}

file_type type_of(int descriptor, const struct statx& found) noexcept {
  switch (found.stx_mode & S_IFMT) {
    case S_IFDIR: return file_type::directory;
    case S_IFSOCK: return file_type::socket;
    case S_IFIFO: return file_type::fifo;
    case S_IFREG:
      // /proc/kmsg and its kin pose as empty files. A true file is always ready both ways, also on
      // FUSE or in /sys, where it can be polled.
      return found.stx_size != 0 || reports(descriptor, POLLIN | POLLOUT) ? file_type::disk
                                                                          : file_type::device;
    default:
      if (!can_be_polled(descriptor)) return file_type::disk;
      return isatty(descriptor) != 0 ? file_type::terminal : file_type::device;
  }
}

}  // namespace

file_facts examine(int descriptor) noexcept {
  const struct statx found = type_and_size(descriptor);
  return {type_of(descriptor, found), found.stx_size};
}

bool has_offsets(int descriptor, file_type type) noexcept {
  if (type != file_type::device) return type == file_type::disk;
  // An eventfd and its kin have no type, and accept any seek without effect.
  return (type_and_size(descriptor).stx_mode & S_IFMT) != 0 && lseek(descriptor, 0, SEEK_CUR) >= 0;
}

bool reports(int descriptor, short events) noexcept {
  pollfd asked{descriptor, events, 0};
  while (poll(&asked, 1, 0) < 0 && errno == EINTR) {
  }
  return (asked.revents & events) == events;
}

}  // namespace weft::detail
