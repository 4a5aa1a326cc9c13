// What the Gs of a parallel_map share, but for the types: its items, and who is to run next.
//
//   dispatcher --add--> unclaimed --claim--> a worker's call --finish--> done --take--> consumer
//
// A worker is a G that makes one call after another. There is one for each job that is not done, so
// a call that waits or blocks holds up no other.
//
// Whoever changes something wakes those who can then go on, but only one of each role at a time:
// that one does the same when it arrives. While calls are brief, only one G in all is on its way.
// It then stays in its waker's P, which runs it next, and the stage works in batches on one thread.
// Should a call be long after all, an idle P takes that G.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <weft/core/task/task.h>
#include <weft/sched/time/clock.h>
#include <weft/sched/waiter.h>

namespace weft::detail {

struct alignas(64) job : list_link {
  enum class phase : std::uint8_t { spare, unclaimed, begun, done };

  phase at = phase::spare;
  job* next_result = nullptr;
  waiter* failed_worker = nullptr;
};

// What a worker knows of how long its calls take. It times some of them, by now().
class call_timer {
 public:
  void begin() noexcept {
    if (untimed_ == 0) began_ = now();
  }
  void end() noexcept {
    if (untimed_-- == 0) measure();
    since_pause_ += last_;
  }
  void note_pause() noexcept { since_pause_ = {}; }

  // Too brief to be worth another thread.
  [[nodiscard]] bool is_brief() const noexcept { return last_ < std::chrono::nanoseconds(600); }
  // So short that a P which went idle between calls would be much missed.
  [[nodiscard]] bool is_short() const noexcept { return last_ < slice / 2; }
  [[nodiscard]] bool has_used_slice() const noexcept { return since_pause_ >= slice; }

 private:
  static constexpr std::chrono::microseconds slice{100};

  void measure() noexcept;

  time_point began_;
  std::chrono::nanoseconds last_{0};
  std::chrono::nanoseconds since_pause_{0};
  int untimed_ = 0;  // calls until the next that is timed
};

class job_queue {
  enum role : std::uint8_t { consumer, worker, dispatcher, roles };

 public:
  class [[nodiscard("it must be awaited")]] turn final : public waiter {
   public:
    // For a worker, it gives a job that it has claimed, if there is one.
    result<job*> finish() noexcept;

   private:
    friend job_queue;
    turn(job_queue& of, role mine) noexcept : of_(&of), role_(mine) {}
    bool enlist() override;
    bool withdraw() noexcept override;
    [[nodiscard]] const char* waits_for() const noexcept override;

    job_queue* of_;
    role role_;
    bool was_woken_ = false;
  };

  // For a worker whose call has failed: ends once the results that are to come first are taken.
  class [[nodiscard("it must be awaited")]] place_of_failure final : public waiter {
   public:
    place_of_failure(job_queue& of, job& failed) noexcept : of_(&of), failed_(&failed) {}
    result<> finish() noexcept { return outcome(); }

   private:
    bool enlist() override;
    bool withdraw() noexcept override;
    [[nodiscard]] const char* waits_for() const noexcept override { return "earlier results"; }

    job_queue* of_;
    job* failed_;
  };

  job_queue(std::size_t limit, bool keeps_order) noexcept;

  // For the dispatcher.
  struct addition {
    bool has_room;
    bool needs_worker;  // which the caller is to start
    job* spare;         // one that may be used again, or null
  };
  addition add(job& added) noexcept;
  turn wait_for_room() noexcept { return {*this, dispatcher}; }
  void end_input() noexcept;

  // For a worker. finish() gives its next job, or null if it is to await next(), which gives null
  // at the end.
  job* finish(job& done, call_timer& calls, routine& self) noexcept;
  task<job*> next(call_timer& calls, bool has_finished_one);

  // For the consumer. take() gives the next job that is done, or null; `used` is the one before.
  job* take(job* used) noexcept;
  [[nodiscard]] bool is_drained() const noexcept { return is_drained_; }
  turn wait_for_result() noexcept { return {*this, consumer}; }
  void close() noexcept;

  // Once every G has ended. Oldest first.
  job* pop_unclaimed() noexcept { return unclaimed_.pop_front(); }

 private:
  class section;

  // Under the lock.
  [[nodiscard]] bool can_go_on(role who) const noexcept;
  [[nodiscard]] bool has_result() const noexcept;
  void queue_result(job& added) noexcept;
  job* claim() noexcept;

  [[nodiscard]] bool has_ended() noexcept;
  [[nodiscard]] std::size_t backlog() const noexcept {
    return backlog_.load(std::memory_order_relaxed);
  }

  const std::size_t limit_;
  const bool keeps_order_;
  bool is_drained_ = false;  // the consumer's

  alignas(64) spinlock lock_;
  bool calls_are_brief_ = false;
  bool input_ended_ = false;
  bool closed_ = false;
  std::uint8_t waiting_roles_ = 0;  // a bit for each
  std::uint8_t woken_roles_ = 0;
  std::size_t held_ = 0;  // added, and not yet taken
  std::size_t unfinished_ = 0;
  std::atomic<std::size_t> backlog_{0};  // the length of `unclaimed_`
  intrusive_list<job> unclaimed_;
  // In order, every job that is held. Otherwise those that are done.
  job* first_result_ = nullptr;
  job* last_result_ = nullptr;

  intrusive_list<job> spares_;
  std::size_t workers_ = 0;
  std::array<intrusive_list<turn>, roles> waiting_;
  std::atomic<unsigned> lingering_{0};
};

}  // namespace weft::detail
