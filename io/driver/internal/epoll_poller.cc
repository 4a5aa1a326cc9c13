#include <weft/io/driver/internal/epoll_poller.h>

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <utility>

#include <weft/io/driver/internal/io_system.h>

namespace weft::detail {

std::int64_t epoll_poller::cost_of(const request& wanted) noexcept {
  constexpr std::int64_t of_any_call = 16384;
  return of_any_call + wanted.size;
}

void epoll_poller::poll(thread_io& /*self*/) noexcept {
  read_inbox();
  std::int64_t allowed = budget;
  const auto start_queued = [&] {
    for (index left = queued(); left != 0 && allowed > 0; --left) {
      const index at = take_queued();
      if (at == none) continue;
      const slot& taken = slots[at];
      const bool tries = taken.doing == slot::step::first ? !taken.wanted->expect_wait
                                                          : taken.doing == slot::step::attempt;
      allowed -= cost_of(*taken.wanted);
      advance(at, tries);
    }
  };
  start_queued();
  if (!is_watching() || allowed <= 0) return;
  collect();
  start_queued();
}

// After the process was stopped or frozen, the kernel restarts ppoll with the time that was left
// when it stopped. So only the briefest sleeps use its timeout, and the others the alarm.
void epoll_poller::sleep(thread_io& /*self*/, time_point until) noexcept {
  const time_point start = std::chrono::steady_clock::now();
  const std::chrono::nanoseconds left = std::max(until, start) - start;
  const bool brief = left <= std::chrono::milliseconds(1);
  const bool uses_alarm = !brief && until != time_point::max();
  // A server's earliest timeout keeps moving on. An alarm that is too early costs one more sleep,
  // which is less than setting it each time.
  if (uses_alarm && (until < alarm.due() || alarm.due() <= start)) alarm.set(until);

  std::array<pollfd, 3> watched{{{wake_up.get(), POLLIN, 0},
                                 {busy() ? epoll.get() : -1, POLLIN, 0},
                                 {uses_alarm ? alarm.get() : -1, POLLIN, 0}}};
  const timespec timeout = to_timespec(left);
  ppoll(watched.data(), watched.size(), brief ? &timeout : nullptr, nullptr);
  if (watched[0].revents != 0) wake_up.clear();
}

bool epoll_poller::has_work() const noexcept {
  pollfd asked{epoll.get(), POLLIN, 0};
  return io_poller::has_work() || ::poll(&asked, 1, 0) > 0;
}

void epoll_poller::advance(index at, bool try_first) noexcept {
  request& wanted = *slots[at].wanted;
  if (!wanted.hold_target()) return deliver(at, -ECANCELED);
  if (try_first) wanted.prepare_attempt();
  int outcome = try_first ? kernel_system().attempt(wanted) : -EAGAIN;
  bool watched = false;
  if (outcome == -EAGAIN && wanted.prepare_wait()) {
    enlist(at);
    outcome = rearm(wanted.target);
    watched = outcome == 0;
    if (!watched) forget(at);
  }
  wanted.release_target();
  if (!watched) deliver(at, outcome);
}

io_poller::index& epoll_poller::first_of(const request& wanted) noexcept {
  watch& found = watches_[wanted.target];
  return wanted.is_output() ? found.output : found.input;
}

void epoll_poller::enlist(index at) noexcept {
  slots[at].doing = slot::step::wait_in_epoll;
  if (at >= links_.size()) links_.resize(slots.size());
  const index next = std::exchange(first_of(*slots[at].wanted), at);
  links_[at] = {none, next};
  if (next != none) links_[next].previous = at;
}

void epoll_poller::forget(index at) noexcept {
  const request& wanted = *slots[at].wanted;
  const auto [previous, next] = links_[at];
  (previous != none ? links_[previous].next : first_of(wanted)) = next;
  if (next != none) links_[next].previous = previous;
  const auto found = watches_.find(wanted.target);
  if (found->second.input == none && found->second.output == none) watches_.erase(found);
}

// Tells the kernel who waits for a descriptor now.
int epoll_poller::rearm(handle target) noexcept {
  const int number = static_cast<int>(target);
  const auto found = watches_.find(target);
  if (found == watches_.end()) return epoll_ctl(epoll.get(), EPOLL_CTL_DEL, number, nullptr);
  epoll_event wanted{EPOLLONESHOT, {.fd = number}};
  if (found->second.input != none) wanted.events |= EPOLLIN;
  if (found->second.output != none) wanted.events |= EPOLLOUT;
  const bool armed =
      epoll_ctl(epoll.get(), EPOLL_CTL_MOD, number, &wanted) == 0 ||
      (errno == ENOENT && epoll_ctl(epoll.get(), EPOLL_CTL_ADD, number, &wanted) == 0);
  return armed ? 0 : -errno;
}

void epoll_poller::collect() noexcept {
  const int count = epoll_wait(epoll.get(), events_.data(), static_cast<int>(events_.size()), 0);
  for (const epoll_event& event : std::span(events_).first(count > 0 ? count : 0)) {
    const auto fired = watches_.extract(handle{event.data.fd});
    if (fired.empty()) continue;
    const auto queue_all = [&](index first, unsigned awaited) {
      const bool ready = (event.events & (awaited | EPOLLERR | EPOLLHUP)) != 0;
      for (; first != none; first = links_[first].next)
        requeue(first, ready ? slot::step::attempt : slot::step::wait_in_epoll);
    };
    queue_all(fired.mapped().input, EPOLLIN);
    queue_all(fired.mapped().output, EPOLLOUT);
  }
}

void epoll_poller::abort(index at) noexcept {
  forget(at);
  if (request& wanted = *slots[at].wanted; wanted.hold_target()) {
    rearm(wanted.target);
    wanted.release_target();
  } else {
    has_left_watches_ = true;
  }
  requeue(at);
}

}  // namespace weft::detail
