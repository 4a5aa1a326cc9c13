// The two sides of a concurrent stage: the input that its Gs read, and the conveyor that carries
// their items to the consumer. Each item has its receipt.
#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <weft/core/pipeline/internal/driver.h>
#include <weft/core/pipeline/internal/item_stages.h>
#include <weft/core/pipeline/internal/unused_items.h>
#include <weft/sched/cancel/finally.h>

namespace weft::detail {

// The consumer calls:
//
//   take()            The address of the next item, valid until the next call; or null.
//   item_receipt()    That item's.
//   is_drained()      After null: whether no item will come.
//   wait()            After null: an operation that ends when take() is worth another try, which
//                     follows at once.
//   keep_unused(all)  Once the feeder has ended: moves what is left to `all`, oldest first.
//
// The feeder calls close() as the last thing that it does.
template <class Conveyor>
concept conveyor = requires(Conveyor& between, unused_items& all) {
  { between.take() } -> std::same_as<typename Conveyor::item_type*>;
  { between.item_receipt() } -> std::same_as<const receipt&>;
  { between.is_drained() } -> std::same_as<bool>;
  { between.wait() } -> operation;
  between.keep_unused(all);
  between.close();
};

template <source Upstream>
using kept_item = owned_t<item_of<Upstream>>;

// A source of any type, whose items are converted to T. Feeders are thus made once for each type of
// item, and not for each pipeline.
template <yieldable T>
class feeder_input : public source_of_items<T, true> {
 public:
  template <source Upstream>
  feeder_input(std::in_place_t /*tag*/, Upstream upstream)
      : held_(std::make_unique<model<decltype(with_items<T>(std::move(upstream)))>>(
            with_items<T>(std::move(upstream)))) {}

  T* pull(strand_turn& turn) { return held_->pull(turn); }
  const receipt& item_receipt() { return held_->waits ? held_->item_receipt() : receipt::none; }
  bool close(strand_turn& turn, failure& errors) { return held_->close(turn, errors); }

  // Awaits `work`, which reads this, and then closes it.
  task<> close_after(task<> work) {
    return finally(std::move(work), [this] { return close_and_report(*this, {}); });
  }

 private:
  struct interface {
    explicit interface(bool source_waits) noexcept : waits(source_waits) {}
    virtual ~interface() = default;
    virtual T* pull(strand_turn& turn) = 0;
    virtual const receipt& item_receipt() = 0;
    virtual bool close(strand_turn& turn, failure& errors) = 0;
    const bool waits;
  };

  // The feeder writes it all the time, so it shares no cache line.
  template <source Upstream>
  struct alignas(64) model final : interface {
    explicit model(Upstream given) : interface(Upstream::waits), upstream(std::move(given)) {}
    T* pull(strand_turn& turn) override { return upstream.pull(turn); }
    const receipt& item_receipt() override { return receipt_of(upstream); }
    bool close(strand_turn& turn, failure& errors) override { return upstream.close(turn, errors); }
    Upstream upstream;
  };

  std::unique_ptr<interface> held_;
};

// As stop_if_cancelled(), for a loop that asks at each item.
inline void stop_this_g_if_cancelled(const strand_turn& turn) {
  if (routine::of(turn.self).is_cancelled()) [[unlikely]]
    throw cancelled{};
}

// Gives each item of `input` to `out.push()`. When that gives false, it awaits
// `out.wait_for_room()` until `out.has_room()`.
template <yieldable T, class Out>
  requires requires(Out& out, T& item) {
    { out.push(item, receipt::none) } -> std::same_as<bool>;
  }
task<> push_each(feeder_input<T>& input, Out& out) {
  bool is_full = false;
  const auto push_some = [&](strand_turn& turn) {
    while (T* const item = input.pull(turn)) {
      const bool has_room = out.push(*item, input.item_receipt());
      stop_this_g_if_cancelled(turn);
      if (has_room) continue;
      is_full = true;
      return;
    }
  };
  for (;; is_full = false) {
    while (!co_await one_turn(push_some)) {
    }
    if (!is_full) co_return;
    do co_await out.wait_for_room();
    while (!out.has_room());
  }
}

}  // namespace weft::detail
