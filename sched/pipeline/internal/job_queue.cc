#include <weft/sched/pipeline/internal/job_queue.h>

#include <utility>

#include <weft/sched/executor/internal/scheduler.h>
#include <weft/sched/executor/yield.h>
#include <weft/sched/sync/internal/fence.h>
#include <weft/sched/wait_queue.h>

namespace weft::detail {

void call_timer::measure() noexcept {
  const bool was_brief = is_brief();
  last_ = now() - began_;
  // One that seems to be of another kind may only have been interrupted.
  untimed_ = last_ >= slice / 8 || is_brief() != was_brief ? 0 : is_brief() ? 15 : 7;
}

// Holds the lock, and then wakes those who can go on.
class job_queue::section {
 public:
  explicit section(job_queue& of) noexcept : of_(of) { of.lock_.lock(); }
  section(const section&) = delete;
  section& operator=(const section&) = delete;
  [[gnu::always_inline]] ~section() {
    if (may_wake() || has_failed_first())
      wake_and_unlock();
    else
      of_.lock_.unlock();
  }

 private:
  [[nodiscard]] bool may_wake() const noexcept {
    return (of_.waiting_roles_ & ~of_.woken_roles_) != 0 &&
           (of_.woken_roles_ == 0 || !of_.calls_are_brief_ || of_.closed_);
  }
  [[nodiscard]] bool has_failed_first() const noexcept {
    return of_.first_result_ != nullptr && of_.first_result_->failed_worker != nullptr;
  }

  void wake_and_unlock() noexcept {
    wake_list woken;
    if (has_failed_first()) woken.add(*std::exchange(of_.first_result_->failed_worker, nullptr));
    for (const role each : {consumer, worker, dispatcher}) {
      const unsigned bit = 1U << each;
      if ((of_.waiting_roles_ & ~of_.woken_roles_ & bit) == 0 || !may_wake() ||
          !of_.can_go_on(each))
        continue;
      // The newest, whose frames are still in the cache.
      turn& chosen = *of_.waiting_[each].back();
      of_.waiting_[each].remove(chosen);
      if (of_.waiting_[each].empty()) of_.waiting_roles_ &= ~bit;
      of_.woken_roles_ |= bit;
      chosen.was_woken_ = true;
      woken.add(chosen);
    }
    of_.lock_.unlock();
  }

  job_queue& of_;
};

bool job_queue::turn::enlist() {
  const spin_guard hold(of_->lock_);
  if (of_->can_go_on(role_)) return true;
  of_->waiting_[role_].push_back(*this);
  of_->waiting_roles_ |= 1U << role_;
  return false;
}

bool job_queue::turn::withdraw() noexcept {
  const spin_guard hold(of_->lock_);
  if (was_woken_) return false;
  of_->waiting_[role_].remove(*this);
  if (of_->waiting_[role_].empty()) of_->waiting_roles_ &= ~(1U << role_);
  return true;
}

result<job*> job_queue::turn::finish() noexcept {
  const bool is_cancelled = was_cancelled() || self().is_cancelled();
  const section hold(*of_);
  if (was_woken_) of_->woken_roles_ &= ~(1U << role_);
  if (is_cancelled) return failure::cancellation();
  return result<job*>(std::in_place, role_ == worker ? of_->claim() : nullptr);
}

const char* job_queue::turn::waits_for() const noexcept {
  if (role_ == consumer) return "a result of parallel_map";
  return role_ == worker ? "an item for parallel_map" : "room in parallel_map";
}

bool job_queue::place_of_failure::enlist() {
  const spin_guard hold(of_->lock_);
  if (!of_->keeps_order_ || of_->first_result_ == failed_) return true;
  failed_->failed_worker = this;
  return false;
}

bool job_queue::place_of_failure::withdraw() noexcept {
  const spin_guard hold(of_->lock_);
  return std::exchange(failed_->failed_worker, nullptr) != nullptr;
}

job_queue::job_queue(std::size_t limit, bool keeps_order) noexcept
    : limit_(limit), keeps_order_(keeps_order) {}

bool job_queue::has_result() const noexcept {
  return first_result_ != nullptr && first_result_->at == job::phase::done;
}

bool job_queue::can_go_on(role who) const noexcept {
  if (who == consumer) return has_result() || closed_;
  return who == worker ? !unclaimed_.empty() || input_ended_ : held_ < limit_;
}

void job_queue::queue_result(job& added) noexcept {
  added.next_result = nullptr;
  (first_result_ == nullptr ? first_result_ : last_result_->next_result) = &added;
  last_result_ = &added;
}

job* job_queue::claim() noexcept {
  job* const oldest = unclaimed_.pop_front();
  if (oldest == nullptr) return nullptr;
  oldest->at = job::phase::begun;
  backlog_.store(backlog() - 1, std::memory_order_relaxed);
  return oldest;
}

job_queue::addition job_queue::add(job& added) noexcept {
  const section hold(*this);
  added.at = job::phase::unclaimed;
  unclaimed_.push_back(added);
  backlog_.store(backlog() + 1, std::memory_order_relaxed);
  if (keeps_order_) queue_result(added);
  const bool needs_worker = ++unfinished_ > workers_;
  if (needs_worker) ++workers_;
  return {++held_ < limit_, needs_worker, spares_.pop_front()};
}

void job_queue::end_input() noexcept {
  const section hold(*this);
  input_ended_ = true;
}

bool job_queue::has_ended() noexcept {
  const spin_guard hold(lock_);
  return input_ended_ && unclaimed_.empty();
}

job* job_queue::finish(job& done, call_timer& calls, routine& self) noexcept {
  const bool must_pause = calls.has_used_slice() || self.spend() || self.is_cancelled();
  const section hold(*this);
  done.at = job::phase::done;
  if (!keeps_order_) queue_result(done);
  --unfinished_;
  calls_are_brief_ = calls.is_brief();
  // The consumer and the dispatcher need a P too, and should get it before the workers run out.
  const bool is_running_out =
      !calls_are_brief_ && backlog() <= limit_ / 4 && self.home->procs() > 1;
  return must_pause || is_running_out ? nullptr : claim();
}

task<job*> job_queue::next(call_timer& calls, bool has_finished_one) {
  const unsigned procs = current_routine()->home->procs();
  calls.note_pause();
  if (has_finished_one && backlog() != 0) co_await yield();
  // A P that goes idle takes some microseconds to find work again, so one worker for each stays
  // ready for that long.
  if (has_finished_one && procs > 1 && !calls.is_brief() && calls.is_short() && backlog() == 0) {
    const struct counted {
      ~counted() { among.fetch_sub(1, std::memory_order_relaxed); }
      std::atomic<unsigned>& among;
      unsigned before = among.fetch_add(1, std::memory_order_relaxed);
    } mine{lingering_};
    for (int tries = 0; mine.before < procs && tries < 32 && backlog() == 0; ++tries) {
      if (tries != 0) spin(8);
      co_await yield();
    }
  }
  for (;;) {
    if (job* const claimed = co_await turn(*this, worker)) co_return claimed;
    if (has_ended()) co_return nullptr;
  }
}

job* job_queue::take(job* used) noexcept {
  const section hold(*this);
  if (used != nullptr) spares_.push_back(*used);
  if (!has_result()) {
    is_drained_ = closed_;
    return nullptr;
  }
  --held_;
  first_result_->at = job::phase::spare;
  return std::exchange(first_result_, first_result_->next_result);
}

void job_queue::close() noexcept {
  const section hold(*this);
  closed_ = true;
}

}  // namespace weft::detail
