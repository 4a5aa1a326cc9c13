#include <weft/io/net/internal/send_file.h>

#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include <weft/io/driver/internal/sigpipe_guard.h>
#include <weft/sched/executor/blocking.h>
#include <weft/sched/executor/yield.h>

namespace weft::detail {
namespace {

std::size_t next_size(const file_transfer& left) noexcept {
  return std::min<std::uint64_t>(left.size, request::most_bytes);
}

// The kernel reads ahead and evicts in runs, so the two ends stand for the rest, and the last byte
// for a short piece. If they mislead, the monitor deals with it as with any G that blocks.
bool seems_cached(const file_transfer& left) noexcept {
  char byte = 0;
  const iovec one{&byte, 1};
  const auto has = [&](std::uint64_t offset) {
    return preadv2(left.source, &one, 1, static_cast<off_t>(offset), RWF_NOWAIT) == 1;
  };
  constexpr std::size_t usual_read_ahead = 128 << 10U;
  const std::size_t size = next_size(left);
  return has(left.offset + size - 1) && (size <= usual_read_ahead || has(left.offset));
}

WEFT_PER_THREAD sent_file send_now(int socket, file_transfer& left) noexcept {
  const auto explain = [](long returned) {
    return returned < 0 && errno == EAGAIN ? sent_file::no_room : sent_file::refused;
  };
  if (!left.head.empty()) {
    const ssize_t count = send(socket, left.head.data(), left.head.size(), MSG_NOSIGNAL | MSG_MORE);
    if (count < 0) return explain(count);
    left.head.remove_prefix(static_cast<std::size_t>(count));
    if (!left.head.empty()) return sent_file::no_room;
  }
  const std::size_t asked = next_size(left);
  auto offset = static_cast<off_t>(left.offset);
  sigpipe_guard quietly;
  const ssize_t count = sendfile(socket, left.source, &offset, asked);
  // A short count most likely means that the socket is full.
  const sent_file outcome = count <= 0                    ? explain(count)
                            : std::cmp_less(count, asked) ? sent_file::no_room
                                                          : sent_file::some;
  quietly.note(count < 0 ? -errno : count, asked);
  left.offset += static_cast<std::uint64_t>(std::max<ssize_t>(count, 0));
  left.size -= static_cast<std::uint64_t>(std::max<ssize_t>(count, 0));
  return outcome;
}

}  // namespace

task<sent_file> send_some(endpoint& to, file_transfer& left) {
  to.note_output();
  const auto send = [&] {
    sent_file outcome = sent_file::refused;
    to.use([&](io_system& /*system*/, handle socket) {
      outcome = send_now(static_cast<int>(socket), left);
      return 0;
    });
    return outcome;
  };
  if (!seems_cached(left)) co_return co_await blocking(send);
  const sent_file outcome = send();
  // A peer that always has room must not keep the other Gs waiting.
  if (outcome == sent_file::some && left.size != 0) co_await yield();
  co_return outcome;
}

}  // namespace weft::detail
