#include <weft/sched/time/internal/timer_heap.h>

#include <algorithm>

namespace weft::detail {

void timer_heap::add(timer& added, time_point due) {
  const spin_guard hold(lock_);
  insert(added, due);
}

void timer_heap::insert(timer& added, time_point due) {
  entries_.emplace_back();
  sift(entries_.size() - 1, {due, &added});
}

bool timer_heap::remove(timer& removed) noexcept {
  const spin_guard hold(lock_);
  if (removed.index_ == timer::nowhere) return false;
  erase(removed.index_);
  return true;
}

bool timer_heap::move(timer& moved, time_point due) noexcept {
  const spin_guard hold(lock_);
  if (moved.index_ == timer::nowhere) return false;
  sift(moved.index_, {due, &moved});
  return true;
}

void timer_heap::fire_due(time_point now, std::size_t most) noexcept {
  for (; most > 0 && earliest() <= now; --most) {
    const spin_guard hold(lock_);
    if (entries_.empty() || entries_.front().due > now) return;
    timer& due = *entries_.front().owner;
    erase(0);
    due.fire();
  }
}

std::size_t timer_heap::size() noexcept {
  const spin_guard hold(lock_);
  return entries_.size();
}

void timer_heap::erase(std::size_t index) noexcept {
  entries_[index].owner->index_ = timer::nowhere;
  const entry last = entries_.back();
  entries_.pop_back();
  if (index < entries_.size()) sift(index, last);
  if (entries_.empty()) earliest_.store(time_point::max(), std::memory_order_relaxed);
}

// Finds the place of `moving`, starting from the hole at `index`.
void timer_heap::sift(std::size_t index, entry moving) noexcept {
  const auto fill_from = [&](const entry& source) {
    entries_[index] = source;
    source.owner->index_ = index;
  };
  while (index > 0 && moving.due < entries_[(index - 1) / arity].due) {
    fill_from(entries_[(index - 1) / arity]);
    index = (index - 1) / arity;
  }
  for (std::size_t first = index * arity + 1; first < entries_.size(); first = index * arity + 1) {
    std::size_t least = first;
    for (std::size_t i = first + 1; i < std::min(first + arity, entries_.size()); ++i)
      if (entries_[i].due < entries_[least].due) least = i;
    if (moving.due <= entries_[least].due) break;
    fill_from(entries_[least]);
    index = least;
  }
  fill_from(moving);
  earliest_.store(entries_.front().due, std::memory_order_relaxed);
}

}  // namespace weft::detail
