#include <weft/io/driver/internal/io_poller.h>

#include <cerrno>
#include <utility>

namespace weft::detail {

ticket io_poller::add(request& wanted, bool held) noexcept {
  if (first_free_ == none) {
    first_free_ = static_cast<index>(slots.size());
    slots.emplace_back();
  }
  const index at = std::exchange(first_free_, slots[first_free_].next);
  slot& added = slots[at];
  added.wanted = &wanted;
  added.state = slot::phase::held;
  added.cancelled = false;
  ++in_use_;
  if (!held) requeue(at);
  return ticket_of(at);
}

void io_poller::send(message sent) noexcept {
  {
    const spin_guard hold(inbox_lock_);
    inbox_.push_back(sent);
    has_mail_.store(true, std::memory_order_relaxed);
  }
  request_poll();
}

void io_poller::read_inbox() noexcept {
  if (!has_mail_.load(std::memory_order_relaxed)) return;
  {
    const spin_guard hold(inbox_lock_);
    inbox_.swap(opened_);
    has_mail_.store(false, std::memory_order_relaxed);
  }
  for (const auto [request, cancels] : opened_) {
    const auto at = static_cast<index>(request);
    if (ticket_of(at) != request || (cancels && std::exchange(slots[at].cancelled, true))) continue;
    if (slots[at].state == slot::phase::held)
      requeue(at, cancels ? slot::step::end : slot::step::first);
    else if (cancels && slots[at].state == slot::phase::in_flight)
      abort(at);
  }
  opened_.clear();
}

void io_poller::push(queue& to, index at) noexcept {
  (to.size() == 0 ? to.first : slots[to.last].next) = at;
  to.last = at;
  to.count.store(to.size() + 1, std::memory_order_relaxed);
}

io_poller::index io_poller::pop(queue& from) noexcept {
  from.count.store(from.size() - 1, std::memory_order_relaxed);
  return std::exchange(from.first, slots[from.first].next);
}

void io_poller::requeue(index at, slot::step next) noexcept {
  slots[at].state = slot::phase::queued;
  slots[at].doing = next;
  push(queued_, at);
}

void io_poller::add_to_backlog(index at) noexcept {
  slots[at].state = slot::phase::queued;
  slots[at].doing = slot::step::attempt;
  push(backlog_, at);
}

io_poller::index io_poller::take_from_backlog() noexcept {
  const index at = pop(backlog_);
  slots[at].state = slot::phase::in_flight;
  return at;
}

io_poller::index io_poller::take_queued() noexcept {
  const index at = pop(queued_);
  slots[at].state = slot::phase::in_flight;
  if (!slots[at].cancelled) return at;
  const bool was_held = slots[at].doing == slot::step::end;
  deliver(at, was_held ? -ECANCELED : conclude_cancelled(*slots[at].wanted));
  return none;
}

void io_poller::deliver(index at, int outcome) noexcept {
  if (slots[at].wanted->complete(outcome)) {
    requeue(at);
    return;
  }
  slot& ended = slots[at];
  ended.state = slot::phase::free;
  ++ended.generation;
  ended.next = std::exchange(first_free_, at);
  --in_use_;
}

}  // namespace weft::detail
