// finally(cleanup): the stage for clean-up that has to wait.
//
//   co_yield weft::yield_from(fetch_all(cursor) | weft::finally([&] { return cursor.close(); }));
//
// It passes the items on. When the pipeline is closed, after its last item, an error, a
// cancellation or an early stop, it closes the stages before it and then awaits cleanup(), once,
// shielded from cancellation. An error from that is reported like any other. If the pipeline is
// dropped instead, cleanup() is not called: dropping never waits.
//
// Lifetimes: the pipeline owns `cleanup`, so its captures last until it has been awaited.
#pragma once

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/core/pipeline/pipeline.h>
#include <weft/sched/cancel/shield.h>

namespace weft {
namespace detail {

template <source Upstream, std::invocable Cleanup>
class finally_source : public source_of_items<item_of<Upstream>, true, Upstream> {
  using shielded = decltype(shield(std::declval<Cleanup&>()()));

 public:
  finally_source(Upstream upstream, Cleanup cleanup)
      : cleanup_(std::move(cleanup)), upstream_(std::move(upstream)) {}

  typename finally_source::pointer pull(strand_turn& turn) { return upstream_->pull(turn); }
  const receipt& item_receipt() { return receipt_of(*upstream_); }

  bool close(strand_turn& turn, failure& errors) {
    if (upstream_ && !upstream_->close(turn, errors)) return false;
    upstream_.reset();
    cleaned_ = cleaned_ || cleaning_.settle(turn, errors, [this] { return shield(cleanup_()); });
    return cleaned_;
  }

 private:
  Cleanup cleanup_;
  std::optional<Upstream> upstream_;
  polled<shielded> cleaning_;
  bool cleaned_ = false;
};

}  // namespace detail

template <std::invocable Cleanup>
  requires awaitable<std::invoke_result_t<Cleanup&>>
auto finally(Cleanup cleanup) {
  return stage([cleanup = std::move(cleanup)]<class Up>(Up upstream) mutable {
    return pipeline(detail::finally_source<Up, Cleanup>(std::move(upstream), std::move(cleanup)));
  });
}

}  // namespace weft
