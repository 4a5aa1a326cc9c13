// parallel_map(limit, function): map(), with up to `limit` calls at once, each in a G of its own.
//
// It is a concurrent stage: see <weft/sched/pipeline/concurrent.h>. An item counts against the
// limit from before it is made until its result has been taken, so a slow consumer holds back the
// source. The Gs share `function`, which is called as const. It may return its result, or an
// awaitable of it.
//
// Errors: in order, an error takes its item's place: the results before it are delivered, and then
// the other calls are cancelled. With order::as_finished they are cancelled at once.
// Threads: the calls of `function` run in parallel, so it must be safe for that.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <weft/core/pipeline/internal/callback.h>
#include <weft/core/pipeline/internal/count.h>
#include <weft/sched/pipeline/internal/feeder.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/sync/semaphore.h>

namespace weft {

enum class order : bool { as_given, as_finished };

namespace detail {

template <yieldable T, class Function>
class parallel_mapper {
  using given = given_to<const Function, T>;
  using call_type = callback<std::reference_wrapper<const Function>, given>;
  static_assert(std::invocable<const Function&, given>,
                "weft: several Gs share the function of parallel_map, so it must not be mutable");

 public:
  using item_type = owned_t<typename call_type::item_type>;

  parallel_mapper(Function function, std::size_t limit, order delivery)
      : function_(std::move(function)),
        room_(static_cast<std::ptrdiff_t>(limit)),
        delivery_(delivery) {}

  static task<> run(Function function, std::size_t limit, order delivery, async_generator<T> input,
                    channel<item_type> out) {
    parallel_mapper self(std::move(function), limit, delivery);
    // An error from the input is held back until the calls before it have delivered.
    failure of_input;
    const auto dispatch = [&](crew& calls) -> task<> {
      of_input = co_await failure_of(then_close(self.start_calls(calls, input, out), input));
    };
    failure errors = co_await failure_of(crew::run(dispatch));
    errors.merge(std::move(of_input));
    if (errors) errors.raise();
  }

 private:
  // In order, each call is told by the one before it when it may deliver.
  using baton = std::shared_ptr<event>;

  task<> start_calls(crew& calls, async_generator<T>& input, channel<item_type>& out) {
    for (baton previous;;) {
      co_await room_.acquire();
      std::optional<T> item = co_await input.next();
      if (!item) break;
      baton mine = delivery_ == order::as_given ? std::make_shared<event>() : nullptr;
      calls.go(call(std::move(*item), std::exchange(previous, mine), mine, out));
    }
  }

  task<> call(T item, baton previous, baton mine, channel<item_type>& out) {
    call_type function(std::cref(function_));
    item_pointer<typename call_type::item_type> made = nullptr;
    failure failed;
    try {
      while (!co_await one_turn(
          [&](strand_turn& turn) { made = function.call(turn, static_cast<given>(item)); })) {
      }
    } catch (...) {
      failed = failure::current();
    }
    if (previous) failed.merge(co_await failure_of(previous->wait()));
    if (failed) failed.raise();
    item_type delivered(hand_over<typename call_type::item_type>(made));
    co_await out.send(std::move(delivered));
    if (mine) mine->set();
    room_.release();
  }

  const Function function_;
  semaphore room_;
  order delivery_;
};

}  // namespace detail

// Throws std::invalid_argument if `limit` is below 1.
template <std::move_constructible Function>
auto parallel_map(std::integral auto limit, Function function, order delivery = order::as_given) {
  return detail::concurrent_stage([limit = detail::at_least(1, limit, "parallel_map: the limit"),
                                   function = std::move(function),
                                   delivery]<class T>(async_generator<T> input) mutable {
    using mapper = detail::parallel_mapper<T, Function>;
    channel<typename mapper::item_type> out;
    return detail::start_feeder(
        mapper::run(std::move(function), limit, delivery, std::move(input), out), out,
        from_channel(out));
  });
}

}  // namespace weft
