#include <weft/io/http/internal/h1/connection_timer.h>

#include <utility>

#include <weft/io/http/internal/h1/client_watch.h>

namespace weft::http::detail {

connection_timer::connection_timer() { node_.enter(*weft::detail::current_routine(), false); }

connection_timer::~connection_timer() {
  if (was_set_) clear();
  node_.leave();
}

// Until it is set again it cannot fire, and nobody else touches what this writes.
void connection_timer::set_for(time_point due, client_watch* at_work) {
  if (std::exchange(was_set_, true)) clear();
  due_ = due;
  at_work_ = at_work;
  is_due_soon_ = at_work != nullptr;
  set(due);
}

bool connection_timer::begin_idle(time_point since, time_point until, bool was_draining) {
  {
    const spin_guard hold(lock_);
    if (is_draining() != was_draining) return false;
    is_idle_ = true;
    idle_since_ = since;
    idle_until_ = until;
    if (due_ <= until) return true;
  }
  set_for(until, nullptr);
  return true;
}

bool connection_timer::end_idle() noexcept {
  {
    const spin_guard hold(lock_);
    is_idle_ = false;
    if (!std::exchange(was_interrupted_, false)) [[likely]]
      return false;
  }
  node_.leave();
  node_.enter(node_.self(), false);
  return true;
}

void connection_timer::begin_work(client_watch& watch) {
  {
    const spin_guard hold(lock_);
    at_work_ = is_due_soon_ ? &watch : nullptr;
    if (is_due_soon_) return;
  }
  set_for(now() + client_watch::look_interval, &watch);
}

bool connection_timer::end_work() noexcept {
  const spin_guard hold(lock_);
  return std::exchange(at_work_, nullptr) == nullptr;
}

void connection_timer::fire() noexcept {
  const spin_guard hold(lock_);
  const time_point present = std::exchange(due_, time_point::max());
  is_due_soon_ = false;
  if (at_work_ != nullptr) std::exchange(at_work_, nullptr)->ask_to_look();
  if (!is_idle_ || idle_until_ == time_point::max()) return;
  if (idle_until_ <= present) return interrupt();
  due_ = idle_until_;
  fire_again(due_);
}

void connection_timer::drain() noexcept {
  const spin_guard hold(lock_);
  begin_draining();
}

void connection_timer::drain_if_idle_since(time_point latest) noexcept {
  const spin_guard hold(lock_);
  if (is_idle_ && idle_since_ <= latest) begin_draining();
}

void connection_timer::begin_draining() noexcept {
  if (!is_draining_.exchange(true, std::memory_order_relaxed) && is_idle_) interrupt();
}

void connection_timer::interrupt() noexcept {
  was_interrupted_ = true;
  node_.cancel();
}

}  // namespace weft::http::detail
