#include <weft/io/driver/internal/host_loop.h>

#include <sys/epoll.h>

#include <cerrno>
#include <system_error>

#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

host_loop::host_loop(scheduler& driven)
    : driven_(driven), epoll_(epoll_create1(EPOLL_CLOEXEC), "weft: epoll_create1") {
  processor& only = driven_.processor_at(0);
  watch(only.alarm.descriptor());
  watch(only.doorbell.descriptor());
  watch(only.io->descriptor());
  driven_.serve_host();
  only.doorbell.ring();
}

void host_loop::watch(int descriptor) {
  epoll_event readable{EPOLLIN, {}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &readable) != 0)
    throw std::system_error(errno, std::system_category(), "weft: epoll_ctl");
}

void host_loop::run_ready() {
  processor& only = driven_.processor_at(0);
  driven_.take_turn();
  only.doorbell.silence();
  driven_.drive(false);
  only.alarm.set(only.timers.earliest());
  driven_.end_turn();
}

}  // namespace weft::detail
