#include <weft/sched/internal/descriptor.h>

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace weft::detail {

owned_descriptor::owned_descriptor(int returned, const char* call) : number_(returned) {
  if (returned < 0) throw std::system_error(errno, std::system_category(), call);
}

owned_descriptor::~owned_descriptor() { close(number_); }

bell::bell() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "weft: eventfd") {}

void bell::ring() noexcept { eventfd_write(event_.get(), 1); }

void bell::silence() noexcept {
  eventfd_t rings = 0;
  eventfd_read(event_.get(), &rings);
}

timespec to_timespec(std::chrono::nanoseconds length) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(length);
  return {seconds.count(), (length - seconds).count()};
}

}  // namespace weft::detail
