#include <weft/sched/executor/internal/local_queues.h>

#include <algorithm>
#include <memory>

#include <weft/core/memory/internal/prefetch.h>

namespace weft::detail {
namespace {

// What a slice left, as an entry of a queue. It is never run.
struct suspended_slice final : routine {
  suspended_slice(std::vector<routine*> left, bool began_early, std::atomic<std::size_t>& count)
      : stack(std::move(left)), began_early(began_early), count(count) {
    paused = pause::join;
    state.recall();
    ++count;
  }
  ~suspended_slice() { --count; }
  void step() noexcept override {}

  std::vector<routine*> stack;  // oldest first
  const bool began_early;
  std::atomic<std::size_t>& count;
};

}  // namespace

bool local_queues::end_slice(routine* follower, time_point now, bool began_early) noexcept {
  const bool others_wait = queue_.size() + expired() != 0 || (follower && has_next());
  if (!others_wait && (children() == 0 || now - looked_at_ < std::chrono::milliseconds(1)))
    return false;
  looked_at_ = now;

  stack_.clear();
  children_.take_all(stack_);
  for (routine* const each : overdue_.take(stack_, now, set_aside_))
    push(*new suspended_slice({each}, true, set_aside_));
  if (!others_wait && queue_.size() == 0) {
    for (routine* const each : stack_) children_.push(each);
    return false;
  }
  if (routine* const woken = swap_next(nullptr))
    follower != nullptr ? push(*woken) : expired_.push(woken);
  if (follower != nullptr) stack_.push_back(follower);
  if (stack_.size() == 1 && !began_early)
    expired_.push(stack_.front());
  else if (!stack_.empty())
    (began_early ? early_ : expired_).push(new suspended_slice(stack_, began_early, set_aside_));
  admit_expired();
  return true;
}

void local_queues::admit_expired() noexcept {
  if (expired() == 0 || !queue_.has_passed(admitted_)) return;
  for (std::uint32_t left = 1 + queue_.size() / 8; left != 0; --left) {
    routine* oldest = since_early_ >= expired_.size() ? early_.steal() : nullptr;
    since_early_ = oldest != nullptr ? 0 : since_early_ + 1;
    if (oldest == nullptr) oldest = expired_.steal();
    if (oldest != nullptr) push(*oldest);
  }
  admitted_ = queue_.mark();
}

void local_queues::put_first(const std::function<void()>& wake) noexcept {
  if (!queue_.has_passed(put_first_)) return wake();
  batch room;
  const std::span rest = queue_.take(room, false);
  wake();
  put_first_ = queue_.mark() + 1;
  for (routine* const each : rest) push(*each);
}

routine& local_queues::resume_slice(routine& entry, bool& began_early) noexcept {
  const std::unique_ptr<suspended_slice> left(static_cast<suspended_slice*>(&entry));
  for (routine* const each : std::span(left->stack).first(left->stack.size() - 1))
    children_.push(each);
  began_early = left->began_early;
  return *left->stack.back();
}

// The newer Gs go, and refill() puts none among those. So a G passes through the global queue at
// most once before it runs.
void local_queues::shed(std::uint32_t kept, routine* added) noexcept {
  std::array<routine*, capacity + 1> room;
  std::size_t count = queue_.take(room, false).size();
  if (added != nullptr) room[count++] = added;
  const std::span all = std::span(room).first(count);
  for (routine* const each : all.first(std::min<std::size_t>(kept, count))) (void)queue_.push(each);
  if (count <= kept) return;
  overflowed.add(count - kept);
  global_.push(all.subspan(kept));
}

std::size_t local_queues::refill(std::uint32_t most, unsigned procs) noexcept {
  if (global_.size() == 0) return 0;
  constexpr std::uint32_t half = capacity / 2;
  std::uint32_t space = half - std::min(queue_.size(), half);
  if (space == 0 && !queue_.has_passed(refill_due_)) return 0;
  // Gs that keep coming back have had a round, and must make room.
  if (space == 0) {
    space = most = half * 3 / 4;
    shed(half - space, nullptr);
  }
  batch room;
  const std::span taken = global_.take(std::span(room).first(std::min(most, space)), procs);
  adopt(taken);
  refill_due_ = queue_.mark() + half / 2;
  return taken.size();
}

// They were last written on another thread, so asking for them all now saves a miss for each.
void local_queues::adopt(std::span<routine* const> taken) noexcept {
  constexpr std::size_t usual_size = 256;  // with a callable, or a fiber's registers
  for (routine* const each : taken) {
    prefetch_to_write(each, usual_size);
    push(*each);
  }
}

std::size_t local_queues::steal_from(local_queues& victim) noexcept {
  batch room;
  std::span<routine*> taken = victim.queue_.take(room, true);
  if (taken.empty() && (room[0] = victim.pop_expired()) != nullptr) taken = {room.data(), 1};
  if (taken.empty() && (room[0] = victim.children_.steal()) != nullptr) taken = {room.data(), 1};
  adopt(taken);
  return taken.size();
}

// A G that was just woken usually runs in a moment where it is, when its waker waits.
std::size_t local_queues::steal_next_from(local_queues& victim) noexcept {
  const std::uint64_t swaps = victim.swaps_.get();
  routine* next = victim.next_.load(std::memory_order_relaxed);
  if (next == nullptr) return 0;
  spin(128);
  if (victim.swaps_.get() != swaps || !victim.next_.compare_exchange_strong(next, nullptr))
    return 0;
  push(*next);
  return 1;
}

void local_queues::for_each(const std::function<void(routine&)>& visit) const {
  if (routine* const next = next_.load(std::memory_order_acquire)) visit(*next);
  children_.for_each(visit);
  const auto expand = [&](routine& entry) { for_each_in(entry, visit); };
  expired_.for_each(expand);
  early_.for_each(expand);
  queue_.for_each(expand);
}

void local_queues::for_each_in(routine& entry, const std::function<void(routine&)>& visit) {
  const auto* const slice = dynamic_cast<const suspended_slice*>(&entry);
  if (slice == nullptr) return visit(entry);
  for (routine* const each : slice->stack) visit(*each);
}

}  // namespace weft::detail
