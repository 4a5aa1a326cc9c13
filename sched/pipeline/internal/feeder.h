// How a concurrent stage runs.
//
// A G of its own, the feeder, owns everything upstream and puts the stage's items on a conveyor.
// The consumer reads that. The feeder closes it as the last thing that it does, however it
// ends, and the consumer then joins the feeder. So an error arrives behind the items that came
// before it, and a feeder that was cancelled never looks like one that finished.
//
// To stop early, the consumer cancels the feeder and joins it under a shield. The feeder closes its
// inputs, also under a shield, in the G that read them. Since every end closes its pipeline, and
// only an end can read one that is `concurrent`, no feeder outlives its consumer. Last of all, the
// consumer hands back the items that are left on the way.
//
// So a feeder is cancelled by its consumer and by nothing else, not even the runtime's shutdown: a
// shield around the end covers the whole pipeline. It cannot simply be a child of the consumer's
// innermost scope, which may be a timeout around one next(), and end before it.
#pragma once

#include <atomic>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <weft/core/pipeline/pipeline.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/executor/join_handle.h>
#include <weft/sched/pipeline/channels.h>
#include <weft/sched/pipeline/internal/conveyor.h>

namespace weft::detail {

// A feeder. It shares the conveyor that `work` refers to, since its consumer may be dropped first.
template <conveyor Conveyor>
task<> feed(task<> work, std::shared_ptr<Conveyor> out) {
  const failure ended = co_await failure_of(std::move(work));
  out->close();
  if (ended) ended.raise();
}

// The Gs of a feeder that has several. A scope lets a child end by cancellation unnoticed, which
// here would leave a gap in the items. So if one of a crew does, all are cancelled, and so is
// run().
class crew {
 public:
  static task<> run(std::function<task<>(crew&)> body);
  void go(task<> work) { scope_->go(watch(std::move(work))); }

 private:
  task<> watch(task<> work);

  scope* scope_ = nullptr;
  std::atomic<bool> cut_short_ = false;
};

class feeder_stopper;

// A feeder that has been started. Dropping this cancels it.
class running_feeder {
 public:
  // Starts one that only this object can cancel.
  explicit running_feeder(task<> work);
  // For the child of a user's scope.
  explicit running_feeder(join_handle<> handle) noexcept : handle_(std::move(handle)) {}
  running_feeder(running_feeder&&) noexcept = default;
  ~running_feeder() { cancel(); }

  // Waits for it to end, and throws its error. Unless all of its items were read, it is cancelled
  // first.
  task<> join(bool drained);

 private:
  void cancel() noexcept;

  std::shared_ptr<feeder_stopper> stopper_;
  join_handle<> handle_;
};

template <conveyor Conveyor>
void hand_back_unused(Conveyor& from) {
  unused_items all;
  from.keep_unused(all);
  all.hand_back();
}

// The source that reads the conveyor which a feeder fills.
template <conveyor Conveyor>
class feeder_reader {
 public:
  using item_type = typename Conveyor::item_type;
  static constexpr bool waits = true;
  static constexpr bool concurrent = true;

  feeder_reader(running_feeder feeder, std::shared_ptr<Conveyor> from) noexcept
      : from_(std::move(from)), feeder_(std::move(feeder)) {}

  item_type* pull(strand_turn& turn) {
    if (waiting_.waiting()) [[unlikely]] {
      waiting_.finish().value();
    } else if (joining_.waiting()) [[unlikely]] {
      return end(turn);
    } else {
      if (!checkpoint_.pass(turn)) return nullptr;
      stop_this_g_if_cancelled(turn);
    }
    for (;;) {
      if (item_type* const item = from_->take()) [[likely]]
        return item;
      if (from_->is_drained()) return end(turn);
      if (!waiting_.ready(turn, [this] { return from_->wait(); })) return nullptr;
      waiting_.finish().value();
    }
  }
  const receipt& item_receipt() { return from_->item_receipt(); }

  bool close(strand_turn& turn, failure& errors) { return join(turn, errors, false); }

 private:
  item_type* end(strand_turn& turn) {
    if (failure errors; join(turn, errors, true) && errors) errors.raise();
    return nullptr;
  }

  bool join(strand_turn& turn, failure& errors, bool drained) {
    if (from_ == nullptr) return true;
    if (!joining_.settle(turn, errors, [&] { return feeder_.join(drained); })) return false;
    hand_back_unused(*std::exchange(from_, nullptr));
    return true;
  }

  std::shared_ptr<Conveyor> from_;
  running_feeder feeder_;
  polled<decltype(std::declval<Conveyor&>().wait())> waiting_;
  polled<task<>> joining_;
  checkpoint checkpoint_;
};

// Starts `work`, which fills `out`, as a feeder.
template <conveyor Conveyor>
feeder_reader<Conveyor> start_feeder(task<> work, const std::shared_ptr<Conveyor>& out) {
  return {running_feeder(feed(std::move(work), out)), out};
}

// The source of a concurrent stage. `Start` takes the inputs when the first item is asked for, and
// gives the feeder_reader.
template <yieldable In, class Start,
          source Reader = std::invoke_result_t<Start&, std::vector<feeder_input<In>>>>
class concurrent_source : public source_of_items<item_of<Reader>, true, Reader> {
 public:
  concurrent_source(std::vector<feeder_input<In>> inputs, Start start)
      : inputs_(std::move(inputs)), start_(std::move(start)) {}

  item_of<Reader>* pull(strand_turn& turn) {
    if (!reader_) [[unlikely]]
      reader_.emplace(start_(std::exchange(inputs_, {})));
    return reader_->pull(turn);
  }
  const receipt& item_receipt() { return reader_->item_receipt(); }

  bool close(strand_turn& turn, failure& errors) {
    for (; !inputs_.empty(); inputs_.pop_back())
      if (!inputs_.back().close(turn, errors)) return false;
    return !reader_ || reader_->close(turn, errors);
  }

 private:
  std::vector<feeder_input<In>> inputs_;
  Start start_;
  std::optional<Reader> reader_;
};

// A concurrent stage with one input: `start` takes it as a feeder_input.
template <std::move_constructible Start>
auto concurrent_stage(Start start) {
  return stage([start = std::move(start)]<class Up>(Up upstream) mutable {
    using inputs = std::vector<feeder_input<kept_item<Up>>>;
    inputs only;
    only.emplace_back(std::in_place, std::move(upstream));
    auto start_only = [start = std::move(start)](inputs given) mutable {
      return start(std::move(given.front()));
    };
    return pipeline(concurrent_source<kept_item<Up>, decltype(start_only)>(std::move(only),
                                                                           std::move(start_only)));
  });
}

}  // namespace weft::detail
