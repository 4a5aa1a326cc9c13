#include <weft/sched/executor/internal/processor.h>

#include <poll.h>

#include <algorithm>
#include <array>

#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

processor::processor(scheduler& home, unsigned index, std::unique_ptr<poller> io, bool shared)
    : shared_(shared), index(index), home(home), io(std::move(io)) {
  root.open_root();
}

bool processor::has_work(time_point now) const noexcept {
  return queued() != 0 || timers.earliest() <= now || has_mail_.load(std::memory_order_relaxed) ||
         (io != nullptr && io->has_work());
}

void processor::send(message sent) noexcept {
  WEFT_THIS_THREAD();
  if (home.forked()) return;
  post(sent);
  if (machine* const self = machine::here) {
    const processor_guard guard(*self);
    if (guard && &self->last_processor() == this) {
      attention.store(true, std::memory_order_relaxed);
      return;
    }
  }
  home.attend(*this);
}

void processor::post(message sent) noexcept {
  const spin_guard hold(inbox_lock_);
  inbox_.push_back(sent);
  has_mail_.store(true, std::memory_order_relaxed);
}

void processor::read_inbox() noexcept {
  if (!has_mail_.load(std::memory_order_relaxed)) return;
  {
    const spin_guard hold(inbox_lock_);
    inbox_.swap(opened_);
    has_mail_.store(false, std::memory_order_relaxed);
  }
  for (const message& each : opened_) {
    switch (each.what) {
      case message::kind::cancel: io->cancel(each.request); break;
      case message::kind::release: io->release(each.request); break;
      case message::kind::evict: io->evict(each.leaving); break;
    }
  }
  opened_.clear();
}

// After the process was stopped or frozen, the kernel restarts ppoll with the time that was left
// when it stopped. So only the briefest sleeps use its timeout, and the others the P's alarm.
void backend::sleep(processor& sleeper, time_point until) noexcept {
  const time_point start = now();
  const std::chrono::nanoseconds left = std::max(until, start) - start;
  const bool brief = left <= std::chrono::milliseconds(1);
  const bool uses_alarm = !brief && until != time_point::max();
  // A server's earliest timeout keeps moving on. An alarm that is too early costs one more sleep,
  // which is less than setting it each time.
  alarm_clock& alarm = sleeper.alarm;
  if (uses_alarm && (until < alarm.due() || alarm.due() <= start)) alarm.set(until);

  const bool has_requests = sleeper.io != nullptr && sleeper.io->busy();
  std::array<pollfd, 3> watched{{{sleeper.doorbell.descriptor(), POLLIN, 0},
                                 {has_requests ? sleeper.io->descriptor() : -1, POLLIN, 0},
                                 {uses_alarm ? alarm.descriptor() : -1, POLLIN, 0}}};
  const timespec patience = to_timespec(left);
  ppoll(watched.data(), watched.size(), brief ? &patience : nullptr, nullptr);
  if (watched[0].revents != 0) sleeper.doorbell.silence();
}

}  // namespace weft::detail
