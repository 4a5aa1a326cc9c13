#include <weft/io/net/internal/send_file.h>

#include <sys/sendfile.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include <weft/io/driver/internal/sigpipe_guard.h>
#include <weft/sched/executor/blocking.h>

namespace weft::detail {
namespace {

sent_file send_now(int socket, file_transfer& left) noexcept {
  const auto explain = [](long returned) {
    return returned < 0 && errno == EAGAIN ? sent_file::no_room : sent_file::refused;
  };
  if (!left.head.empty()) {
    const ssize_t count = send(socket, left.head.data(), left.head.size(), MSG_NOSIGNAL | MSG_MORE);
    if (count < 0) return explain(count);
    left.head.remove_prefix(static_cast<std::size_t>(count));
    if (!left.head.empty()) return sent_file::no_room;
  }
  constexpr std::uint64_t most = 1U << 20U;
  const std::size_t asked = std::min(left.size, most);
  auto offset = static_cast<off_t>(left.offset);
  sigpipe_guard quietly;
  const ssize_t count = sendfile(socket, left.source, &offset, asked);
  const sent_file outcome = count > 0 ? sent_file::some : explain(count);
  quietly.note(count < 0 ? -errno : count, asked);
  left.offset += static_cast<std::uint64_t>(std::max<ssize_t>(count, 0));
  left.size -= static_cast<std::uint64_t>(std::max<ssize_t>(count, 0));
  return outcome;
}

}  // namespace

task<sent_file> send_some(endpoint& to, file_transfer& left) {
  to.note_output();
  co_return co_await blocking([&] {
    sent_file outcome = sent_file::refused;
    to.use([&](io_system& /*system*/, handle socket) {
      outcome = send_now(static_cast<int>(socket), left);
      return 0;
    });
    return outcome;
  });
}

}  // namespace weft::detail
