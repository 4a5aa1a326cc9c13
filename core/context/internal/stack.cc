// A stack that is given back goes to the first of these places that takes it:
//
//   1. this thread's shelf, with no lock
//   2. the shared shelf
//   3. the surplus, if it is not large and this thread has somebody to trim that
//   4. its slab, which returns its pages to the system
//
// The shelves are bounded in bytes, and the surplus in time. So what stays resident after a burst
// does not grow with it, and yet bursts that follow one another need no system call.
#include <weft/core/context/internal/stack.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include <weft/core/context/internal/slab.h>
#include <weft/core/internal/fork_lock.h>

#if WEFT_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace weft::detail {
namespace {

constexpr std::size_t bytes_per_thread = std::size_t{8} << 20;
constexpr std::size_t bytes_shared = std::size_t{32} << 20;
// A larger one could take the trimmer too long to release.
constexpr std::size_t largest_in_surplus = std::size_t{1} << 20;

struct shelf {
  stack* pop() noexcept {
    if (first == nullptr) return nullptr;
    ++room;
    return std::exchange(first, first->next_spare);
  }

  bool push(stack& spare) noexcept {
    if (room == 0) return false;
    --room;
    spare.next_spare = std::exchange(first, &spare);
    return true;
  }

  stack* first = nullptr;
  std::size_t room = 0;
};

using shelves = std::array<shelf, size_class_count>;

constexpr shelves shelves_holding(std::size_t bytes) {
  shelves made;
  for (unsigned i = 0; i < size_class_count; ++i) made[i].room = bytes / size_of_class(i);
  return made;
}

using time_point = std::chrono::steady_clock::time_point;

// Stacks in three generations: a period makes each one older, and the oldest are to be released.
class surplus_stacks {
 public:
  // With no lock.
  [[nodiscard]] std::size_t size() const noexcept { return count_; }

  void push(stack& spare) noexcept {
    spare.next_spare = std::exchange(by_age_.front()[spare.size_class], &spare);
    ++count_;
  }

  stack* pop(unsigned size_class) noexcept {
    for (generation& each : by_age_)
      if (each[size_class] != nullptr) return pop_from(each[size_class]);
    return nullptr;
  }

  stack* pop_expired(time_point now) noexcept {
    for (;;) {
      for (stack*& first : by_age_.back())
        if (first != nullptr) return pop_from(first);
      if (count_ == 0 || now < period_ends_) return nullptr;
      std::ranges::rotate(by_age_, by_age_.end() - 1);
      // At the end of time, all have expired.
      if (now != time_point::max()) period_ends_ = now + std::chrono::seconds(1);
    }
  }

  [[nodiscard]] time_point next_expiry() const noexcept {
    return count_ == 0 ? time_point::max() : period_ends_;
  }

 private:
  using generation = std::array<stack*, size_class_count>;

  stack* pop_from(stack*& first) noexcept {
    --count_;
    return std::exchange(first, first->next_spare);
  }

  std::array<generation, 3> by_age_{};
  std::atomic<std::size_t> count_ = 0;
  time_point period_ends_;
};

constinit std::mutex spares_lock;
constinit shelves shared = shelves_holding(bytes_shared);
constinit surplus_stacks surplus;
constinit thread_local bool adds_to_surplus = false;

// These have no room until they are opened, nor once the thread has begun to exit.
constinit thread_local shelves own;
constinit thread_local bool opened = false;

void share(stack& spare) noexcept {
  {
    const std::scoped_lock lock(spares_lock);
    if (shared[spare.size_class].push(spare)) return;
    if (adds_to_surplus && size_of_class(spare.size_class) <= largest_in_surplus)
      return surplus.push(spare);
  }
  return_to_slab(spare);
}

// False if none has expired.
bool release_one(time_point now) noexcept {
  if (surplus.size() == 0) return false;
  std::unique_lock lock(spares_lock);
  stack* const expired = surplus.pop_expired(now);
  lock.unlock();
  if (expired != nullptr) return_to_slab(*expired);
  return expired != nullptr;
}

struct keeper {
  keeper() { own = shelves_holding(bytes_per_thread); }
  keeper(const keeper&) = delete;
  keeper& operator=(const keeper&) = delete;
  ~keeper() {
    for (shelf& each : own) {
      while (stack* spare = each.pop()) share(*spare);
      each.room = 0;
    }
  }
};

[[gnu::noinline]] stack& take_shared(unsigned size_class) {
  hold_across_forks<spares_lock>();
  if (!std::exchange(opened, true)) {
    static thread_local const keeper until_thread_exit;
  }
  {
    const std::scoped_lock lock(spares_lock);
    if (stack* spare = shared[size_class].pop()) return *spare;
    if (stack* spare = surplus.pop(size_class)) return *spare;
  }
  try {
    return carve_stack(size_class);
  } catch (const std::system_error&) {
    if (surplus.size() == 0) throw;
  }
  release_surplus_stacks();
  return carve_stack(size_class);
}

}  // namespace

void keep_surplus_stacks(bool keeps) noexcept {
  WEFT_THIS_THREAD();
  adds_to_surplus = keeps;
}

time_point trim_surplus_stacks(time_point now) noexcept {
  if (surplus.size() == 0) return time_point::max();
  const time_point enough = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  while (release_one(now))
    if (std::chrono::steady_clock::now() >= enough) return now;
  const std::scoped_lock lock(spares_lock);
  return surplus.next_expiry();
}

void release_surplus_stacks() noexcept {
  for (std::size_t left = surplus.size(); left != 0 && release_one(time_point::max());) --left;
}

void throw_bad_stack_size(std::size_t size) {
  throw std::invalid_argument(
      fmt::format("weft: a stack_size of {} bytes is not between {} KiB and {} GiB", size,
                  stack_options::smallest >> 10, stack_options::largest >> 30));
}

stack& take_stack(const stack_request& request, const char* kind) {
  WEFT_THIS_THREAD();
  const auto size_class =
      static_cast<unsigned>(std::bit_width((request.size - 1) / stack_options::smallest));
  stack* spare = own[size_class].pop();
  stack& taken = spare != nullptr ? *spare : take_shared(size_class);
  taken.kind = kind;
  taken.name = request.name;
  return taken;
}

void give_back(stack& used) noexcept {
  WEFT_THIS_THREAD();
#if WEFT_ASAN
  // The outermost frames never returned, so their red zones are still marked.
  __asan_unpoison_memory_region(used.bottom, used.usable());
#endif
  if (!own[used.size_class].push(used)) share(used);
}

}  // namespace weft::detail
