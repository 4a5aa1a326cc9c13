#include <weft/io/driver/internal/uring_poller.h>

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <utility>

namespace weft::detail {

// False if the M has no ring.
bool uring_poller::bind(ring& own) noexcept {
  if (ring_ == &own && own.user == this) [[likely]]
    return true;
  for (index at = 0; waiting_ != 0; ++at) {
    if (slots[at].state != slot::phase::in_flight || slots[at].doing != slot::step::wait) continue;
    --waiting_;
    slots[at].wanted->note_frozen_poll();
    requeue(at, slot::step::wait_in_epoll);
  }
  ring_ = nullptr;
  if (!own.is_open() && (queued() == 0 || !own.try_open())) return false;
  own.leave_poller();
  own.user = this;
  ring_ = &own;
  return true;
}

void uring_poller::poll(thread_io& self) noexcept {
  if (!bind(static_cast<ring&>(self))) {
    while (backlog() != 0) requeue(take_from_backlog(), slot::step::attempt);
    return epoll_poller::poll(self);
  }
  begin_poll();
  receives_left_ = batch_size();
  poll_budget for_backlog;  // its own, or writers that never pause would starve it
  if (!ring_->can_wait() && is_watching()) collect();
  // The second round is for those that the first found ready, or not ready.
  for (int round = 0; round < 2; ++round) {
    ++round_;
    const bool is_alone = queued() + backlog() == 1;
    start_queued([this, is_alone](index at) { start(at, is_alone); });
    for (; receives_left_ != 0 && backlog() != 0 && !for_backlog.is_spent(); --receives_left_) {
      const index at = take_from_backlog();
      request& wanted = *slots[at].wanted;
      for_backlog.spend_on(wanted);
      slots[at].cancelled ? deliver(at, attempt_late(wanted)) : start(at, is_alone);
    }
    if (round == 0 && epoll_was_ready_) collect_from_epoll();
    if (ring_->can_wait() && !epoll_was_ready_) poll_epoll();
    ring_->flush([this](std::uint32_t key, int outcome) { finish(key, outcome); });
    usually_ready_ = std::clamp(usually_ready_ - std::exchange(guesses_, 0), -64, 64);
  }
  polled_at_ = has_crowd() ? std::chrono::steady_clock::now() : time_point::max();
}

// Gs that keep the P busy must not slow the receives down, so those get about half of its time.
io_poller::index uring_poller::batch_size() const noexcept {
  if (polled_at_ == time_point::max()) return usual_batch;
  constexpr std::chrono::microseconds of_one(10);
  const std::int64_t earned = (std::chrono::steady_clock::now() - polled_at_) / of_one;
  return (has_ready_gs() ? 1 : usual_batch) +
         static_cast<index>(std::min<std::int64_t>(earned, INT32_MAX));
}

void uring_poller::collect_from_epoll() noexcept {
  const index before = queued();
  if (is_watching()) collect();
  epoll_was_ready_ = queued() != before;
}

void uring_poller::poll_epoll() noexcept {
  if (is_watching() && !ring_->is_polling(of_epoll)) ring_->add_poll(of_epoll, epoll.get(), POLLIN);
}

// Chooses the first step of a new request. False if that is to wait in the backlog.
bool uring_poller::plan(slot& begun) noexcept {
  const request& wanted = *begun.wanted;
  const bool guesses = wanted.expect_wait && wanted.what == request::action::receive;
  const bool waits = guesses ? usually_ready_ <= 0 : wanted.expect_wait || wanted.only_waits();
  begun.doing = waits ? slot::step::wait : slot::step::attempt;
  begun.guessed_in = 0;
  if (!guesses) return true;
  if (!waits) {
    if (receives_left_ == 0 || backlog() != 0) return false;
    --receives_left_;
  }
  begun.guessed_in = round_;
  ++guesses_;
  return true;
}

void uring_poller::start(index at, bool is_alone) noexcept {
  using step = slot::step;
  slot& begun = slots[at];
  request& wanted = *begun.wanted;
  const bool is_first_try = begun.doing == step::first && !wanted.expect_wait;
  if (begun.doing == step::first && !plan(begun)) return add_to_backlog(at);
  // A ring makes a batch cheaper, and one call dearer.
  if (begun.doing == step::attempt && wanted.is_socket_transfer() && is_alone) {
    const int outcome = attempt(wanted, is_first_try);
    if (outcome != -EAGAIN) return finish(first_slot + at, outcome);
    begun.doing = step::wait;
    begun.guessed_in = 0;
  }
  if (begun.doing == step::attempt && wanted.is_socket_transfer()) {
    wanted.prepare_attempt();
    ring_->add_transfer(first_slot + at, wanted);
  } else if (begun.doing == step::wait && wanted.on_own_connection && ring_->can_wait()) {
    if (!wanted.prepare_wait()) return deliver(at, -EAGAIN);
    ++waiting_;
    ring_->add_poll(first_slot + at, static_cast<int>(wanted.target),
                    wanted.is_output() ? POLLOUT : POLLIN);
  } else {
    advance(at, begun.doing == step::attempt, is_first_try);
  }
}

void uring_poller::finish(std::uint32_t key, int outcome) noexcept {
  if (key == of_wake_up) return wake_up.clear();
  if (key == of_epoll) return collect_from_epoll();
  const index at = key - first_slot;
  const bool waited = slots[at].doing == slot::step::wait;
  waiting_ -= waited ? 1 : 0;
  if (slots[at].guessed_in == round_ && outcome >= 0) guesses_ -= 2;
  // Neither had any effect. take_queued() ends the request if it was cancelled.
  if (outcome == -EAGAIN || outcome == -ECANCELED || outcome == -EINTR)
    requeue(at, slot::step::wait);
  else if (!waited || outcome < 0 || slots[at].wanted->only_waits())
    deliver(at, outcome);
  else if (slots[at].wanted->what == request::action::receive)
    add_to_backlog(at);
  else
    requeue(at, slot::step::attempt);
}

// It ends with its poll, so that the ring has let go of the file by then.
void uring_poller::abort(index at) noexcept {
  if (slots[at].doing != slot::step::wait) return epoll_poller::abort(at);
  ring_->cancel_poll(first_slot + at);
}

void uring_poller::sleep(thread_io& self, time_point until) noexcept {
  if (ring_ != &self || ring_->user != this || !ring_->can_wait() || !busy())
    return sleep_beside_epoll(until);
  if (!ring_->is_polling(of_wake_up)) ring_->add_poll(of_wake_up, wake_up.get(), POLLIN);
  poll_epoll();
  ring_->wait(until);
}

}  // namespace weft::detail
