#include <weft/sched/executor/internal/throttle.h>

#include <algorithm>
#include <cstring>
#include <typeinfo>
#include <utility>

#include <weft/sched/executor/internal/scheduler.h>
#include <weft/sched/executor/internal/site_mark.h>

namespace weft::detail {
namespace {

struct marked_kind final : local {
  static constexpr char key = 0;
  marked_kind() noexcept : local(&key) {}
  const void* kind = nullptr;
};

}  // namespace

bool site_mark::is_wanted() noexcept {
  const scheduler* const home = scheduler::find_current();
  return home != nullptr && home->is_intercepted() && home->driver().throttle() != nullptr &&
         home->driver().throttle()->is_active();
}

site_mark::site_mark(const void* kind)
    : marked_(&current_locals().find_or_add<marked_kind>().kind),
      before_(std::exchange(*marked_, kind)) {}

throttle::site throttle::site_of(const routine& paused) noexcept {
  std::uintptr_t code = 0;
  // With clang and g++, a frame begins with the address of the function that resumes it.
  if (paused.frame) std::memcpy(&code, paused.frame.address(), sizeof code);
  const auto* const mark = paused.locals.find<marked_kind>();
  site hash =
      paused.origin.line() + (mark ? reinterpret_cast<std::uintptr_t>(mark->kind) << 16U : 0);
  for (const std::uintptr_t part : {reinterpret_cast<std::uintptr_t>(paused.origin.file_name()),
                                    reinterpret_cast<std::uintptr_t>(&typeid(paused)), code})
    hash = (hash ^ part) * 0x9e3779b97f4a7c15U;
  return hash | 1U;
}

bool throttle::defer(routine& paused, site from) noexcept {
  const bool is_fresh = !paused.was_deferred;
  paused.was_deferred = false;
  if (!closed_.load(std::memory_order_relaxed) || !suspects(from)) return false;
  const shared_guard hold(lock_);
  if (!closed_ || !is_computing(from)) return false;
  paused.was_deferred = true;
  deferred_.push_back({&paused, from, is_fresh});
  size_ = deferred_.size();
  return true;
}

void throttle::for_each(const std::function<void(routine&)>& visit) {
  const shared_guard hold(lock_);
  for (const entry& each : deferred_) visit(*each.paused);
}

void throttle::suspect(site from, time_point now) noexcept {
  if (from != 0) suspects_[from % slots].store(from, std::memory_order_relaxed);
  ++computing_from_[from % slots];
  changed_at_ = now;
  burst_ = 1;
}

std::vector<routine*> throttle::update(std::size_t computing, std::size_t limit,
                                       time_point now) noexcept {
  if (std::exchange(computing_, computing) != computing) changed_at_ = now;
  const auto quiet = static_cast<std::size_t>((now - changed_at_) / unit_);
  const bool was_active = active_;
  active_ = computing >= limit || size() != 0 || closed_ ||
            (quiet < 100 && (was_active || computing > 1));
  if (!active_) {
    if (was_active)
      for (std::atomic<site>& each : suspects_) each.store(0, std::memory_order_relaxed);
    return {};
  }

  std::vector<routine*> freed;
  const shared_guard hold(lock_);
  closed_ = computing >= limit && (computing >= ceiling_ || quiet < 10 * (1 + computing - limit));
  if (computing >= limit && std::exchange(any_site_stopped_, false)) {
    // A G may have been deferred for a turn of its own, whose end the monitor had not yet seen.
    std::erase_if(deferred_, [&](const entry& each) {
      if (is_computing(each.from)) return false;
      freed.push_back(each.paused);
      return true;
    });
  } else if (computing < limit) {
    retries_ = 0;
    // From both ends: the oldest so that none starves, and the newest since it may be brief.
    while (!deferred_.empty() && freed.size() < (limit - computing) * burst_) {
      const bool oldest = let_go_++ % 2 == 0;
      freed.push_back((oldest ? deferred_.front() : deferred_.back()).paused);
      oldest ? deferred_.pop_front() : deferred_.pop_back();
    }
    burst_ = freed.empty() ? 1 : std::min<std::size_t>(2 * burst_, 1024);
  } else if (!closed_ && !deferred_.empty()) {
    const bool all = quiet >= std::size_t{200} << retries_;
    retries_ += all ? 1 : 0;
    for (; !deferred_.empty() && (all || deferred_.back().is_fresh); deferred_.pop_back())
      freed.push_back(deferred_.back().paused);
    // A few that were woken are more likely requests with a slow one among them than a batch of
    // work.
    constexpr std::size_t few = 16;
    for (routine* const each : freed) each->was_deferred = freed.size() > few || !each->has_run();
  }
  size_ = deferred_.size();
  return freed;
}

}  // namespace weft::detail
