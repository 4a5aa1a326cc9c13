#include <weft/io/driver/internal/descriptor.h>

#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <weft/sched/sync/internal/parker.h>

namespace weft::detail {

owned_descriptor::owned_descriptor(int returned, const char* call) : number_(returned) {
  if (returned < 0) throw std::system_error(errno, std::system_category(), call);
}

owned_descriptor::~owned_descriptor() { close(number_); }

event_descriptor::event_descriptor()
    : owned_descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "weft: eventfd") {}

void event_descriptor::set() const noexcept { eventfd_write(get(), 1); }

void event_descriptor::clear() const noexcept {
  eventfd_t count = 0;
  eventfd_read(get(), &count);
}

timer_descriptor::timer_descriptor()
    : owned_descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "weft: timerfd_create") {}

void timer_descriptor::set(time_point due) noexcept {
  due_ = due;
  itimerspec setting{};  // a time of zero turns it off
  if (due != time_point::max())
    setting.it_value = to_timespec(std::max(due.time_since_epoch(), std::chrono::nanoseconds(1)));
  timerfd_settime(get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace weft::detail
