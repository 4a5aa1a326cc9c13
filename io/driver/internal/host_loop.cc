#include <weft/io/driver/internal/host_loop.h>

#include <sys/epoll.h>

#include <cerrno>
#include <system_error>

#include <weft/io/driver/internal/epoll_poller.h>
#include <weft/sched/executor/internal/inline_driver.h>

namespace weft::detail {

host_loop::host_loop(scheduler& driven)
    : driver_(inline_driver::of(driven)),
      poller_(static_cast<epoll_poller&>(driver_.io())),
      epoll_(epoll_create1(EPOLL_CLOEXEC), "weft: epoll_create1") {
  for (const int each : {poller_.alarm.get(), poller_.wake_up.get(), poller_.epoll.get()})
    if (epoll_event readable{EPOLLIN, {}};
        epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, each, &readable) != 0)
      throw std::system_error(errno, std::system_category(), "weft: epoll_ctl");
  driver_.is_hosted = true;
  poller_.interrupt();
}

void host_loop::run_ready() {
  driver_.take_turn();
  poller_.wake_up.clear();
  driver_.drive(false);
  poller_.alarm.set(driver_.next_timer());
  driver_.end_turn();
}

}  // namespace weft::detail
