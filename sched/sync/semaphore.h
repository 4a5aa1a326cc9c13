// semaphore: a number of permits, handed out in the order in which they were asked for.
//
//   weft::semaphore slots(8);
//   const auto permit = co_await slots.hold();   // given back when it goes
//
// acquire() and release() do the same without a guard, and need not come in pairs. A G that asks
// for many permits keeps those behind it waiting, so nobody starves. acquire() and hold() are arms
// of select().
//
// Cancellation: a wait throws `cancelled` and takes no permit.
// Threads: any member may be called from any G or thread.
// Lifetimes: it must outlive its permits. A G that it let through may destroy it at once.
// Misuse: a negative number, or more than PTRDIFF_MAX free permits, throws std::logic_error.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <weft/sched/channel/internal/biased_lock.h>
#include <weft/sched/select_arm.h>
#include <weft/sched/wait_queue.h>

namespace weft {

class semaphore;

namespace detail {

class permit_wait : public select_arm {
 public:
  permit_wait(semaphore& source, std::ptrdiff_t count) noexcept : source_(&source), count_(count) {}
  [[gnu::always_inline]] bool start(strand& self) {
    // The two are read first, while the compiler still knows them.
    return begin(self, strand::pause::park,
                 [this, &from = *source_, wanted = count_]() __attribute__((always_inline)) {
                   return take_as_favourite(from, wanted) || enlist();
                 });
  }
  bool try_alone() {
    begin_alone();
    return poll();
  }
  [[nodiscard]] const char* waits_for() const noexcept override { return "a lock or a semaphore"; }

 protected:
  permit_wait(permit_wait&&) noexcept = default;
  ~permit_wait() = default;

  bool poll() final;
  source_lock guarded_by() noexcept final;
  bool is_ready() noexcept final;
  bool poll_locked() final;
  bool enlist() final;
  bool withdraw() noexcept final;

  void give_back();
  [[nodiscard]] semaphore& source() const noexcept { return *source_; }
  [[nodiscard]] std::ptrdiff_t count() const noexcept { return count_; }

 private:
  friend semaphore;
  static bool take_as_favourite(semaphore& from, std::ptrdiff_t wanted) noexcept;

  semaphore* source_;
  std::ptrdiff_t count_;
};

// Permits that go back to their semaphore with this object.
class held_permits {
 public:
  held_permits(std::in_place_t /*adopt*/, semaphore& source, std::ptrdiff_t count) noexcept
      : source_(&source), count_(count) {}
  held_permits(held_permits&& other) noexcept
      : source_(std::exchange(other.source_, nullptr)), count_(other.count_) {}
  held_permits& operator=(held_permits&& other) noexcept {
    held_permits replaced(std::move(other));
    std::swap(source_, replaced.source_);
    std::swap(count_, replaced.count_);
    return *this;
  }
  ~held_permits() {
    if (source_ != nullptr) give_back(*source_, count_);
  }

  // False once it has let go, or was moved from.
  explicit operator bool() const noexcept { return source_ != nullptr; }

 protected:
  void release() noexcept {
    if (source_ != nullptr) give_back(*std::exchange(source_, nullptr), count_);
  }
  [[nodiscard]] semaphore* source() const noexcept { return source_; }
  [[nodiscard]] std::ptrdiff_t count() const noexcept { return count_; }

 private:
  // Out of line, so that the destructor of one that was moved from is inlined, and comes to
  // nothing.
  static void give_back(semaphore& source, std::ptrdiff_t count) noexcept;

  semaphore* source_;
  std::ptrdiff_t count_;
};

// Gives a Guard that holds the permits, or with void leaves them to the caller. The second
// attribute makes `auto guard = mutex.lock();`, which locks nothing, an unused variable.
template <class Guard>
  requires std::is_void_v<Guard> || std::derived_from<Guard, held_permits>
class [[nodiscard("it must be awaited"), gnu::warn_unused]] permit_operation final
    : public permit_wait {
 public:
  using plain_value = void;
  using permit_wait::permit_wait;

  result<Guard> finish() noexcept {
    if constexpr (std::is_void_v<Guard>) {
      return outcome();
    } else {
      if (was_cancelled()) return failure::cancellation();
      // Or the two would be copied by one load, which stalls after the two stores that made them.
      semaphore* from = &source();
      asm("" : "+r"(from));
      return result<Guard>(std::in_place, std::in_place, *from, count());
    }
  }

  // A guard does this by itself.
  void undo(result<>& /*outcome*/)
    requires std::is_void_v<Guard>
  {
    give_back();
  }
};

template <std::derived_from<held_permits> Guard>
std::optional<Guard> try_hold(semaphore& source, std::ptrdiff_t count);

}  // namespace detail

class semaphore {
 public:
  class [[nodiscard]] permit : public detail::held_permits {
   public:
    using held_permits::held_permits;
    // Gives the permits back early. May be repeated.
    using held_permits::release;
  };

  explicit semaphore(std::ptrdiff_t permits) : free_(checked(permits)) {}

  detail::permit_operation<permit> hold(std::ptrdiff_t count = 1) {
    return {*this, checked(count)};
  }
  detail::permit_operation<void> acquire(std::ptrdiff_t count = 1) {
    return {*this, checked(count)};
  }

  // These fail if too few permits are free, or a G is waiting for some.
  [[nodiscard]] std::optional<permit> try_hold(std::ptrdiff_t count = 1) {
    return detail::try_hold<permit>(*this, count);
  }
  [[nodiscard]] bool try_acquire(std::ptrdiff_t count = 1);

  void release(std::ptrdiff_t count = 1) { put_back(checked(count)); }
  [[nodiscard]] std::ptrdiff_t available() const noexcept;

 private:
  friend detail::permit_wait;
  friend detail::held_permits;

  static std::ptrdiff_t checked(std::ptrdiff_t count) {
    if (count < 0) detail::throw_misuse("weft::semaphore: a number of permits is negative");
    return count;
  }
  // Under the lock.
  [[nodiscard]] bool can_give(std::ptrdiff_t count) const noexcept {
    return count <= free_ && waiters_.empty();
  }
  void serve_waiters(wake_list& woken) noexcept;
  bool give(std::ptrdiff_t count) noexcept {
    if (!can_give(count)) return false;
    free_ -= count;
    return true;
  }

  [[gnu::always_inline]] void put_back(std::ptrdiff_t count) {
    const bool done = lock_.try_as_favourite([&] {
      std::ptrdiff_t sum = 0;
      if (!waiters_.empty() || __builtin_add_overflow(free_, count, &sum)) return false;
      free_ = sum;
      return true;
    });
    if (!done) put_back_and_serve(count);
  }
  void put_back_and_serve(std::ptrdiff_t count);

  mutable detail::biased_lock lock_;
  std::ptrdiff_t free_;
  wait_queue waiters_;
};

[[gnu::always_inline]] inline bool detail::permit_wait::take_as_favourite(
    semaphore& from, std::ptrdiff_t wanted) noexcept {
  return from.lock_.try_as_favourite([&] { return from.give(wanted); });
}

inline void detail::permit_wait::give_back() { source_->release(count_); }

[[gnu::noinline]] inline void detail::held_permits::give_back(semaphore& source,
                                                              std::ptrdiff_t count) noexcept {
  source.put_back(count);
}

template <std::derived_from<detail::held_permits> Guard>
std::optional<Guard> detail::try_hold(semaphore& source, std::ptrdiff_t count) {
  if (!source.try_acquire(count)) return std::nullopt;
  return Guard(std::in_place, source, count);
}

}  // namespace weft
