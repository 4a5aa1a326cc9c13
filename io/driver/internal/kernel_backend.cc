#include <weft/io/driver/internal/kernel_backend.h>

#include <fcntl.h>
#include <unistd.h>

#include <stdexcept>
#include <system_error>

#include <weft/io/driver/internal/uring_poller.h>

namespace weft::detail {
namespace {

// The next socket or file would take the number of a closed standard descriptor, and get what is
// meant for that. Input and output are opened the wrong way round, so that using them still fails
// with EBADF: a closed input is not an empty one. Diagnostics go nowhere.
void reserve_standard_descriptors() noexcept {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) >= 0) continue;
    int opened = open("/dev/null", number == STDOUT_FILENO ? O_RDONLY : O_WRONLY);
    if (opened < 0) opened = open("/", O_PATH | O_CLOEXEC);
    // Another thread has taken the number meanwhile.
    if (opened > STDERR_FILENO) close(opened);
  }
}

// A program may open sockets before it starts a runtime, or never start one.
[[gnu::constructor(101)]] void reserve_at_start() noexcept { reserve_standard_descriptors(); }

class epoll_backend : public io_backend {
 public:
  [[nodiscard]] io_system& system() const noexcept final { return kernel_system(); }
  std::unique_ptr<poller> make_poller() override { return std::make_unique<epoll_poller>(); }
};

class uring_backend final : public epoll_backend {
 public:
  explicit uring_backend(const options& settings)
      : rings_{settings.ring_entries, !settings.single_thread} {
    ring::probe(rings_);
  }

  [[nodiscard]] std::string_view name() const noexcept override { return "uring"; }
  std::unique_ptr<poller> make_poller() override {
    rings_.allowance += 2;
    return std::make_unique<uring_poller>();
  }
  std::unique_ptr<thread_io> make_thread_io() override { return std::make_unique<ring>(rings_); }

 private:
  ring_settings rings_;
};

}  // namespace

std::unique_ptr<io_backend> make_kernel_backend(const options& settings) {
  if (settings.ring_entries == 0 || settings.ring_entries > 32768)
    throw std::invalid_argument("weft: ring_entries must be from 1 to 32768");
  reserve_standard_descriptors();
  try {
    if (settings.io != io_kind::epoll) return std::make_unique<uring_backend>(settings);
  } catch (const std::system_error&) {
    if (settings.io == io_kind::uring) throw;
  }
  return std::make_unique<epoll_backend>();
}

}  // namespace weft::detail
