// buffer() and merge(), and run_in(), by which any concurrent pipeline can be read by hand.
//
// A concurrent stage runs what is before it in Gs of its own, from when its first item is asked
// for. A destructor cannot wait for those, so only an awaited end (for_each, collect, reduce,
// to_channel) or run_in() accepts a pipeline that has one.
//
// Errors: one from upstream comes out after the items that were queued before it. If the consumer
// stops before that, the end still throws it.
//
// Cancellation: it, an error or an early stop cancels the stage's Gs, and waits until they have
// closed everything upstream. Items that were taken ahead from a channel go back, or are reported:
// see from_channel(). Others are dropped. A cancellation reaches those Gs only through the G that
// awaits the end, so a shield there holds for them too.
//
// Lifetimes: items cross between Gs, so references are copied, and views must be made owning first.
//
// Threads: the stages before a concurrent one may run in parallel with those after it.
#pragma once

#include <concepts>
#include <memory>
#include <utility>
#include <vector>

#include <weft/core/pipeline/stages.h>
#include <weft/sched/cancel/finally.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/pipeline/internal/feeder.h>
#include <weft/sched/pipeline/internal/item_queue.h>
#include <weft/sched/pipeline/internal/rendezvous.h>

namespace weft {
namespace detail {

template <yieldable T>
task<> pump_all(std::vector<feeder_input<T>> inputs, rendezvous<T>& out) {
  co_await crew::run([&](crew& pumps) -> task<> {
    for (feeder_input<T>& input : inputs) pumps.go(out.fill_from(std::move(input)));
    co_return;
  });
}

template <yieldable T>
auto merge_inputs(std::vector<feeder_input<T>> inputs) {
  const auto start = [](std::vector<feeder_input<T>> given) {
    const auto out = std::make_shared<rendezvous<T>>();
    return start_feeder(pump_all(std::move(given), *out), out);
  };
  return pipeline(concurrent_source<T, decltype(start)>(std::move(inputs), start));
}

}  // namespace detail

// Lets the stages before it run ahead of those after it, until `size` items are queued and one more
// is ready. Throws std::invalid_argument if `size` is negative.
auto buffer(std::integral auto size) {
  return detail::concurrent_stage([size = detail::at_least(0, size, "buffer: the size")]<class T>(
                                      detail::feeder_input<T> input) {
    const auto out = std::make_shared<detail::item_queue<T>>(size);
    return detail::start_feeder(out->fill_from(std::move(input)), out);
  });
}

// The items of all, as they come and as their common type. Each is read by a G of its own, one item
// ahead. An error in one cancels the others.
template <pipeable First, pipeable Second, pipeable... Rest>
auto merge(First&& first, Second&& second, Rest&&... rest) {
  using item =
      detail::owned_t<detail::common_item<detail::source_for<First>, detail::source_for<Second>,
                                          detail::source_for<Rest>...>>;
  std::vector<detail::feeder_input<item>> inputs;
  const auto add = [&](auto part) { inputs.emplace_back(std::in_place, std::move(part)); };
  add(detail::to_source(std::forward<First>(first)));
  add(detail::to_source(std::forward<Second>(second)));
  (add(detail::to_source(std::forward<Rest>(rest))), ...);
  return detail::merge_inputs(std::move(inputs));
}

// The same for any number of generators or pipelines of one type.
template <detail::generator_like Items>
auto merge(std::vector<Items> all) {
  std::vector<detail::feeder_input<detail::kept_item<detail::source_for<Items>>>> inputs;
  inputs.reserve(all.size());
  for (Items& each : all) inputs.emplace_back(std::in_place, detail::to_source(std::move(each)));
  return detail::merge_inputs(std::move(inputs));
}

// `items | merge(other)` is merge(items, other).
template <pipeable Other>
  requires(detail::generator_like<Other> ||
           !detail::generator_like<std::ranges::range_value_t<Other>>)
auto merge(Other&& other) {
  return detail::pairing_stage(std::forward<Other>(other), [](auto left, auto right) {
    return merge(std::move(left), std::move(right));
  });
}

// Starts the pipeline now, as a child of `owner`, one item ahead of the async_generator that this
// gives. Dropping that cancels the child, and the scope waits for it; close() waits too. An error
// fails the scope, as any child's does.
inline auto run_in(scope& owner) {
  return stage([&owner]<class Up>(Up upstream) {
    using item = detail::kept_item<Up>;
    const auto out = std::make_shared<detail::rendezvous<item>>();
    // The child hands back its item itself, since a reader that is dropped does not.
    task<> work = finally(out->fill_from({std::in_place, std::move(upstream)}),
                          [&from = *out] { detail::hand_back_unused(from); });
    detail::running_feeder feeder(owner.go(detail::feed(std::move(work), out)));
    return detail::as_async_generator<item>(detail::feeder_reader(std::move(feeder), out));
  });
}

}  // namespace weft
