#include <weft/io/driver/internal/epoll_poller.h>

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <utility>

#include <weft/io/driver/internal/io_system.h>

namespace weft::detail {

void epoll_poller::begin_poll() noexcept {
  read_inbox();
  is_behind_ = std::exchange(has_left_events_, false) || budget_.is_spent();
  budget_ = {};
  may_send_alone_ = true;
}

void epoll_poller::poll(thread_io& /*self*/) noexcept {
  begin_poll();
  const auto start = [this](index at) {
    const slot& taken = slots[at];
    const bool is_first = taken.doing == slot::step::first;
    if (is_first) has_collected_ = false;
    advance(at, is_first ? !taken.wanted->expect_wait : taken.doing == slot::step::attempt,
            is_first);
  };
  start_queued(start);
  if (std::exchange(has_collected_, false) || !is_watching() || budget_.is_spent()) return;
  collect();
  start_queued(start);
}

void epoll_poller::send_alone() noexcept {
  if (queued() != 1 || !may_send_alone_) return;
  const request& wanted = *oldest_queued().wanted;
  if (oldest_queued().doing != slot::step::first || !wanted.is_output() || wanted.only_waits() ||
      wanted.expect_wait)
    return;
  may_send_alone_ = false;
  const index at = take_queued();
  if (at == none) return;
  const int outcome = attempt(*slots[at].wanted, true);
  outcome == -EAGAIN ? requeue(at, slot::step::wait) : deliver(at, outcome);
}

int epoll_poller::attempt(request& wanted, bool is_first) noexcept {
  constexpr std::uint32_t period = 16;
  const bool is_guess = is_first && wanted.is_input_transfer();
  const bool leaves_out =
      is_guess && vain_tries_ > period && vain_tries_ % period != 0 && wanted.prepare_wait();
  if (!leaves_out) wanted.prepare_attempt();
  const int outcome = leaves_out ? -EAGAIN : kernel_system().attempt(wanted);
  if (is_guess) vain_tries_ = outcome == -EAGAIN ? vain_tries_ + 1 : 0;
  return outcome;
}

int epoll_poller::attempt_late(request& wanted) noexcept {
  if (wanted.is_output() || !wanted.hold_target()) return -ECANCELED;
  const int outcome = attempt(wanted, false);
  wanted.release_target();
  return outcome == -EAGAIN ? -ECANCELED : outcome;
}

int epoll_poller::conclude_cancelled(request& wanted) noexcept {
  return is_behind_ ? attempt_late(wanted) : -ECANCELED;
}

// After the process was stopped or frozen, the kernel restarts ppoll with the time that was left
// when it stopped. So only the briefest sleeps use its timeout, which this gives, and the others
// the alarm.
std::optional<std::chrono::nanoseconds> epoll_poller::set_alarm(time_point until) noexcept {
  if (until == time_point::max()) return std::nullopt;
  const time_point start = std::chrono::steady_clock::now();
  const std::chrono::nanoseconds left = std::max(until, start) - start;
  if (left <= std::chrono::milliseconds(1)) return left;
  // A server's earliest timeout keeps moving on. An alarm that is too early costs one more sleep,
  // which is less than setting it each time.
  if (until < alarm.due() || alarm.due() <= start) alarm.set(until);
  return std::nullopt;
}

void epoll_poller::sleep_beside_epoll(time_point until) noexcept {
  const std::optional<std::chrono::nanoseconds> brief = set_alarm(until);
  const bool uses_alarm = !brief && until != time_point::max();
  std::array<pollfd, 3> watched{{{wake_up.get(), POLLIN, 0},
                                 {busy() ? epoll.get() : -1, POLLIN, 0},
                                 {uses_alarm ? alarm.get() : -1, POLLIN, 0}}};
  const timespec timeout = to_timespec(brief.value_or(std::chrono::nanoseconds()));
  ppoll(watched.data(), watched.size(), brief ? &timeout : nullptr, nullptr);
  if (watched[0].revents != 0) wake_up.clear();
}

// One call both sleeps and collects.
void epoll_poller::sleep(thread_io& /*self*/, time_point until) noexcept {
  if (!busy() || set_alarm(until) || !watch_own_descriptors()) return sleep_beside_epoll(until);
  collect(true);
  has_collected_ = queued() != 0;
}

// The alarm is reported once. The wake-up is until a sleep clears it.
bool epoll_poller::watch_own_descriptors() noexcept {
  const auto add = [this](int number, unsigned events) {
    epoll_event wanted{events, {.fd = number}};
    return epoll_ctl(epoll.get(), EPOLL_CTL_ADD, number, &wanted) == 0 || errno == EEXIST;
  };
  if (!watches_own_descriptors_)
    watches_own_descriptors_ = add(wake_up.get(), EPOLLIN) && add(alarm.get(), EPOLLIN | EPOLLET);
  return watches_own_descriptors_;
}

bool epoll_poller::has_work() const noexcept {
  pollfd asked{epoll.get(), POLLIN, 0};
  return io_poller::has_work() || ::poll(&asked, 1, 0) > 0;
}

void epoll_poller::advance(index at, bool tries, bool is_first) noexcept {
  request& wanted = *slots[at].wanted;
  if (!wanted.hold_target()) return deliver(at, -ECANCELED);
  int outcome = tries ? attempt(wanted, is_first) : -EAGAIN;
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

void epoll_poller::collect(bool may_wait) noexcept {
  const int count =
      epoll_wait(epoll.get(), events_.data(), static_cast<int>(events_.size()), may_wait ? -1 : 0);
  has_left_events_ = std::cmp_equal(count, events_.size());
  for (const epoll_event& event : std::span(events_).first(count > 0 ? count : 0)) {
    if (may_wait && event.data.fd == wake_up.get()) wake_up.clear();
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
