#include <weft/sched/executor/internal/local_queues.h>

#include <algorithm>
#include <memory>

#include <weft/core/memory/internal/prefetch.h>
#include <weft/sched/executor/internal/child.h>

namespace weft::detail {
namespace {

// What a slice left, as an entry of a queue. It is never run.
struct suspended_slice final : routine {
  suspended_slice(std::vector<routine*> left, std::atomic<int>& count)
      : stack(std::move(left)), count(count) {
    paused = pause::join;
    state.recall();
    ++count;
  }
  ~suspended_slice() { --count; }
  void step() noexcept override {}

  std::vector<routine*> stack;  // oldest first
  std::atomic<int>& count;
};

}  // namespace

// A child waits for its elder siblings, which may never end. So now and then the oldest is begun
// early, and more often one of a when_any near the top, which may be a time limit. Each may become
// one more path through its tree that is alive: so the more there are, the longer until the next.
bool local_queues::end_slice(routine* follower, std::chrono::nanoseconds used) noexcept {
  const auto is_due = [&](std::chrono::nanoseconds& waited, int least) {
    if (children() == 0 || (waited += used) < std::chrono::milliseconds(least + set_aside_))
      return false;
    waited = {};
    return true;
  };
  const bool starts_oldest = is_due(for_oldest_, 20);
  const bool starts_race = is_due(for_race_, 2);
  if (!starts_oldest && !starts_race && queue_.size() == 0 && !(follower != nullptr && has_next()))
    return false;

  std::vector<routine*> stack = children_.take_all();
  if (starts_oldest) start_group(stack, stack.begin());
  if (starts_race)
    start_group(stack, std::find_if(stack.end() - std::min<long>(capacity, std::ssize(stack)),
                                    stack.end(), [](const routine* each) {
                                      return static_cast<const child_routine*>(each)->is_in_race();
                                    }));
  if (routine* const woken = swap_next(nullptr)) push(*woken);
  if (follower != nullptr) stack.push_back(follower);
  if (stack.size() == 1) push(*stack.front());
  if (stack.size() > 1) push(*new suspended_slice(std::move(stack), set_aside_));
  return true;
}

// Queues a child and its siblings.
void local_queues::start_group(std::vector<routine*>& stack,
                               std::vector<routine*>::iterator first) noexcept {
  const auto last = std::find_if(
      first, first + std::min<long>(capacity, stack.end() - first),
      [&](const routine* each) { return each->node.parent() != (*first)->node.parent(); });
  for (auto each = last; each != first;) push(**--each);
  stack.erase(first, last);
}

routine& local_queues::resume_slice(routine& entry) noexcept {
  const std::unique_ptr<suspended_slice> left(static_cast<suspended_slice*>(&entry));
  for (routine* const each : std::span(left->stack).first(left->stack.size() - 1))
    children_.push(each);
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
  batch room;
  const std::span taken = global_.take(std::span(room).first(most), procs);
  const auto kept = static_cast<std::uint32_t>(capacity / 2 - taken.size());
  if (!taken.empty() && queue_.size() > kept) shed(kept, nullptr);
  adopt(taken);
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
  queue_.for_each([&](routine& entry) { for_each_in(entry, visit); });
}

void local_queues::for_each_in(routine& entry, const std::function<void(routine&)>& visit) {
  const auto* const slice = dynamic_cast<const suspended_slice*>(&entry);
  if (slice == nullptr) return visit(entry);
  for (routine* const each : slice->stack) visit(*each);
}

}  // namespace weft::detail
