// How a concurrent stage runs.
//
// A G of its own, the feeder, owns everything upstream and sends the stage's items to a channel.
// The consumer reads that channel. The feeder closes it as the last thing that it does, however it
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
#include <weft/sched/cancel/finally.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/join_handle.h>
#include <weft/sched/pipeline/channels.h>
#include <weft/sched/pipeline/internal/conveyor.h>

namespace weft::detail {

template <source Upstream>
using kept_item = owned_t<item_of<Upstream>>;

// The upstream as a feeder takes it. Feeders are thus made once for each type of item, and not for
// each pipeline.
template <source Upstream, yieldable T = kept_item<Upstream>>
async_generator<T> feeder_input(Upstream upstream) {
  return as_async_generator<T>(std::move(upstream));
}

// Awaits `work`, which reads `input`, and then closes that.
template <yieldable T>
task<> then_close(task<> work, async_generator<T>& input) {
  return finally(std::move(work), [&input] { return input.close(); });
}

template <yieldable T>
task<> load(async_generator<T>& input, conveyor<T>& out) {
  while (std::optional<T> item = co_await input.next()) {
    typename conveyor<T>::entry next(std::move(*item), generator_access::item_receipt(input));
    try {
      co_await out.queue.send(std::move(next));
    } catch (...) {
      out.keep(next, leftovers::with_feeder);  // NOLINT(bugprone-use-after-move): it was not sent
      throw;
    }
  }
}

template <yieldable T>
task<> pump(async_generator<T> input, conveyor<T>& out) {
  co_await then_close(load(input, out), input);
}

// A feeder. It shares the conveyor that `work` refers to, since its consumer may be dropped first.
template <yieldable T>
task<> feed(task<> work, std::shared_ptr<conveyor<T>> out) {
  const failure ended = co_await failure_of(std::move(work));
  out->queue.close();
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

  // Waits for it to end, and throws `so_far` merged with its error. Unless all of its items were
  // read, it is cancelled first.
  task<> join(bool drained, failure so_far);

 private:
  void cancel() noexcept;

  std::shared_ptr<feeder_stopper> stopper_;
  join_handle<> handle_;
};

// The items of `reader`, which reads the conveyor that `feeder` fills.
template <yieldable Sent, yieldable T>
async_generator<T> read_feeder(running_feeder feeder, std::shared_ptr<conveyor<Sent>> from,
                               async_generator<T> reader) {
  failure errors;
  bool drained = false;
  try {
    co_yield exit_point();
    co_yield yield_from(std::move(reader));
    drained = true;
  } catch (const generator_exit&) {  // NOLINT(bugprone-empty-catch): `drained` tells
  } catch (...) {
    errors = failure::current();
  }
  errors = co_await failure_of(feeder.join(drained, std::move(errors)));
  from->hand_back();
  if (errors) errors.raise();
}

// The source of a concurrent stage. `Start` takes the inputs when the first item is asked for, and
// gives the generator to read.
template <yieldable In, class Start,
          class Items = std::invoke_result_t<Start&, std::vector<async_generator<In>>>>
class concurrent_source {
 public:
  using item_type = typename Items::item_type;
  static constexpr bool waits = true;
  static constexpr bool concurrent = true;

  concurrent_source(std::vector<async_generator<In>> inputs, Start start)
      : inputs_(std::move(inputs)), start_(std::move(start)) {}

  item_pointer<item_type> pull(strand_turn& turn) {
    if (!items_) items_.emplace(start_(std::exchange(inputs_, {})));
    return items_->pull(turn);
  }
  const receipt& item_receipt() { return items_->item_receipt(); }

  bool close(strand_turn& turn, failure& errors) {
    for (; !inputs_.empty(); inputs_.pop_back())
      if (!closing_.settle(turn, errors, [this] { return inputs_.back().close(); })) return false;
    return !items_ || items_->close(turn, errors);
  }

 private:
  std::vector<async_generator<In>> inputs_;
  Start start_;
  std::optional<async_generator_source<Items>> items_;
  polled<typename async_generator<In>::close_operation> closing_;
};

// Starts `work`, which sends to `out`, as a feeder.
template <yieldable Sent, yieldable T>
async_generator<T> start_feeder(task<> work, const std::shared_ptr<conveyor<Sent>>& out,
                                async_generator<T> reader) {
  running_feeder feeder(feed(std::move(work), out));
  return closing_early(read_feeder(std::move(feeder), out, std::move(reader)));
}

// A concurrent stage with one input: `start` takes it as an async_generator.
template <std::move_constructible Start>
auto concurrent_stage(Start start) {
  return stage([start = std::move(start)]<class Up>(Up upstream) mutable {
    using inputs = std::vector<async_generator<kept_item<Up>>>;
    inputs only;
    only.push_back(feeder_input(std::move(upstream)));
    auto start_only = [start = std::move(start)](inputs given) mutable {
      return start(std::move(given.front()));
    };
    return pipeline(concurrent_source<kept_item<Up>, decltype(start_only)>(std::move(only),
                                                                           std::move(start_only)));
  });
}

}  // namespace weft::detail
