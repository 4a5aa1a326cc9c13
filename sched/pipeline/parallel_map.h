// parallel_map(limit, function): map(), with up to `limit` calls at once, in as many Gs. Each call
// begins with the task_locals that its item was made with.
//
// It is a concurrent stage: see <weft/sched/pipeline/concurrent.h>. An item counts against the
// limit from before it is made until its result has been taken, so a slow consumer holds back the
// source. The Gs share `function`, which is called as const. It may return its result, or an
// awaitable of it.
//
// Errors: in order, an error takes its item's place: the results before it are delivered, and then
// the other calls are cancelled. With order::as_finished they are cancelled at once.
// Cancellation: an item whose call has begun cannot go back to a channel, since the call may have
// had effects. If its result is not delivered, that is reported: see from_channel().
// Threads: the calls of `function` run in parallel, so it must be safe for that.
#pragma once

#include <concepts>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <weft/core/pipeline/internal/callback.h>
#include <weft/core/pipeline/internal/count.h>
#include <weft/sched/executor/task_local.h>
#include <weft/sched/pipeline/internal/feeder.h>
#include <weft/sched/pipeline/internal/job_queue.h>

namespace weft {

enum class order : bool { as_given, as_finished };

namespace detail {

// The conveyor of parallel_map(), and its Gs: see job_queue.h.
template <yieldable T, class Function>
class parallel_mapper {
  using given = given_to<const Function, T>;
  using call_type = callback<std::reference_wrapper<const Function>, given>;
  static_assert(std::invocable<const Function&, given>,
                "weft: several Gs share the function of parallel_map, so it must not be mutable");

 public:
  using item_type = owned_t<typename call_type::item_type>;

  parallel_mapper(std::size_t limit, order delivery) : queue_(limit, delivery == order::as_given) {}

  item_type* take() noexcept {
    if (taken_ != nullptr) taken_->made.reset();
    taken_ = static_cast<typed_job*>(queue_.take(taken_));
    return taken_ != nullptr ? std::addressof(*taken_->made) : nullptr;
  }
  [[nodiscard]] const receipt& item_receipt() const noexcept { return taken_->from.changed(); }
  [[nodiscard]] bool is_drained() const noexcept { return queue_.is_drained(); }
  job_queue::turn wait() noexcept { return queue_.wait_for_result(); }
  void keep_unused(unused_items& all) {
    while (auto* const each = static_cast<typed_job*>(queue_.pop_unclaimed()))
      all.keep(*each->item, each->from);
    for (typed_job& each : jobs_)
      if (each.at == job::phase::done || each.was_cancelled) all.drop(each.from);
    jobs_.clear();
  }
  void close() noexcept { queue_.close(); }

  task<> fill_from(feeder_input<T> input, Function function) {
    // An error from the input is held back until the calls before it have ended.
    failure of_input;
    const auto dispatch = [&](crew& workers) -> task<> {
      dispatcher to{*this, workers, function};
      const auto push_all = [&]() -> task<> {
        const failure ended = co_await failure_of(push_each(input, to));
        queue_.end_input();
        if (ended) ended.raise();
      };
      of_input = co_await failure_of(input.close_after(push_all()));
    };
    failure errors = co_await failure_of(crew::run(dispatch));
    errors.merge(std::move(of_input));
    if (errors) errors.raise();
  }

 private:
  struct typed_job : job {
    bool was_cancelled = false;
    receipt from;
    std::optional<T> item;
    std::optional<item_type> made;
    saved_bindings task_locals;
  };

  // For push_each().
  struct dispatcher {
    bool push(T& item, const receipt& from) {
      typed_job& added = spare != nullptr ? *spare : mapper.jobs_.emplace_back();
      added.item.emplace(std::move(item));
      if (added.from != from) added.from = from;
      added.task_locals = {};
      const job_queue::addition next = mapper.queue_.add(added);
      spare = static_cast<typed_job*>(next.spare);
      if (next.needs_worker) workers.go(mapper.work(function));
      return next.has_room;
    }
    job_queue::turn wait_for_room() noexcept { return mapper.queue_.wait_for_room(); }
    // Nobody else takes what it has waited for.
    static bool has_room() noexcept { return true; }

    parallel_mapper& mapper;
    crew& workers;
    const Function& function;
    typed_job* spare = nullptr;
  };

  task<> work(const Function& shared) {
    call_type function(std::cref(shared));
    call_timer calls;
    typed_job* present = nullptr;
    // Goes on for as long as there is a job, and no call waits.
    const auto make_calls = [&](strand_turn& turn) {
      while (present != nullptr) {
        if (!function.waiting()) {
          present->task_locals.restore();
          calls.begin();
        }
        auto* const made = function.call(turn, static_cast<given>(*present->item));
        if (turn.waiting) return;
        calls.end();
        present->made.emplace(hand_over<typename call_type::item_type>(made));
        function.clear();
        present->item.reset();
        present = static_cast<typed_job*>(queue_.finish(*present, calls, routine::of(turn.self)));
      }
    };

    failure failed;
    for (bool has_finished_one = false; !failed; has_finished_one = true) {
      present = static_cast<typed_job*>(co_await queue_.next(calls, has_finished_one));
      if (present == nullptr) co_return;
      try {
        while (!co_await one_turn(make_calls)) {
        }
      } catch (...) {
        failed = failure::current();
      }
    }
    failed.merge(co_await failure_of(job_queue::place_of_failure(queue_, *present)));
    present->was_cancelled = failed.is_cancellation();
    failed.raise();
  }

  job_queue queue_;
  std::deque<typed_job> jobs_;  // the dispatcher's, until the feeder has ended
  alignas(64) typed_job* taken_ = nullptr;
};

}  // namespace detail

// Throws std::invalid_argument if `limit` is below 1.
template <std::move_constructible Function>
auto parallel_map(std::integral auto limit, Function function, order delivery = order::as_given) {
  return detail::concurrent_stage([limit = detail::at_least(1, limit, "parallel_map: the limit"),
                                   function = std::move(function),
                                   delivery]<class T>(detail::feeder_input<T> input) mutable {
    const auto out = std::make_shared<detail::parallel_mapper<T, Function>>(limit, delivery);
    return detail::start_feeder(out->fill_from(std::move(input), std::move(function)), out);
  });
}

}  // namespace weft
