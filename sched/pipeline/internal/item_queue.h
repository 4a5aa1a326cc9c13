// The conveyor of buffer(): a queue from one G to one other, with no lock. The item that waits for
// room is in it too, so it holds up to one more than its capacity.
//
// Items lie in a chain of segments, which the producer adds and the consumer frees, so that memory
// goes by what is queued. The consumer uses each item where it lies.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <weft/core/memory/internal/prefetch.h>
#include <weft/sched/pipeline/internal/conveyor.h>
#include <weft/sched/pipeline/internal/flow_control.h>

namespace weft::detail {

template <yieldable T>
class item_queue {
 public:
  using item_type = T;

  explicit item_queue(std::size_t capacity) : flow_(capacity) {}
  item_queue(const item_queue&) = delete;
  item_queue& operator=(const item_queue&) = delete;
  ~item_queue() {
    take_some(SIZE_MAX, [](T& /*item*/) {});
    delete front_;
  }

  T* take() noexcept {
    if (flow_.available() == 0 && flow_.look_for_items() == 0) return drop_last(), nullptr;
    T& item = step();
    flow_.count_takes(1);
    return std::addressof(item);
  }
  // Gives `use` up to `most` of the items that have come by now.
  template <std::invocable<T&> Use>
  void take_some(std::size_t most, Use use) {
    const std::uint64_t count = std::min<std::uint64_t>(most, flow_.look_for_items());
    std::uint64_t taken = 0;
    try {
      while (taken != count) {
        ++taken;
        use(step());
      }
    } catch (...) {
      flow_.count_takes(taken);
      throw;
    }
    if (taken != 0) flow_.count_takes(taken);
    drop_last();
  }
  [[nodiscard]] const receipt& item_receipt() const noexcept { return receipt_out_; }
  [[nodiscard]] bool is_drained() const noexcept { return flow_.is_drained(); }
  flow_control::change wait() noexcept { return flow_.wait_for_items(); }
  void keep_unused(unused_items& all) {
    take_some(SIZE_MAX, [&](T& item) { all.keep(item, receipt_out_); });
    all.append(std::exchange(unsent_, {}));
  }
  void close() noexcept { flow_.close(); }

  task<> fill_from(feeder_input<T> input) { co_await input.close_after(push_each(input, *this)); }

  // For push_each().
  bool push(T& item, const receipt& from) {
    try {
      if (filled_ == segment_size) [[unlikely]] {
        back_ = back_->next = new segment;
        filled_ = 0;
        prefetch_to_write(back_, prefetch_distance * sizeof(entry));
      }
      // The consumer had these lines last, and counting an item waits until it is written.
      prefetch_to_write(&back_->places[std::min(filled_ + prefetch_distance, segment_size - 1)], 1);
      entry& added = *std::construct_at(&back_->places[filled_].held, std::move(item));
      if (from != receipt_in_) [[unlikely]]
        added.new_receipt = receipt_in_ = from;
    } catch (...) {
      unsent_.keep(item, from);
      throw;
    }
    ++filled_;
    flow_.count_push();
    return has_room();
  }
  bool has_room() noexcept { return flow_.has_room(); }
  flow_control::change wait_for_room() noexcept { return flow_.wait_for_room(); }

 private:
  struct entry {
    explicit entry(T&& moved) : item(std::move(moved)) {}
    T item;
    // Only where it differs from the last item's, since a copy counts a reference.
    std::optional<receipt> new_receipt;
  };
  union place {
    place() noexcept {}  // NOLINT(*-equals-default): the member stays unmade
    ~place() {}          // NOLINT(*-equals-default)
    entry held;
  };
  static constexpr std::size_t segment_size = std::max<std::size_t>(4096 / sizeof(entry), 1);
  static constexpr std::size_t prefetch_distance = segment_size / 8 + 1;
  struct segment {
    std::array<place, segment_size> places;
    segment* next = nullptr;
  };

  // To the next item, which is there.
  T& step() noexcept {
    drop_last();
    if (read_ == segment_size) [[unlikely]] {
      delete std::exchange(front_, front_->next);
      read_ = 0;
    }
    last_ = &front_->places[read_++].held;
    if (last_->new_receipt) [[unlikely]]
      receipt_out_ = std::move(*last_->new_receipt);
    return last_->item;
  }
  void drop_last() noexcept {
    if (last_ != nullptr) std::destroy_at(std::exchange(last_, nullptr));
  }

  flow_control flow_;

  // The consumer's.
  alignas(64) segment* front_ = new segment;
  std::size_t read_ = 0;
  entry* last_ = nullptr;
  receipt receipt_out_;

  // The producer's.
  alignas(64) segment* back_ = front_;
  std::size_t filled_ = 0;
  receipt receipt_in_;
  unused_items unsent_;
};

}  // namespace weft::detail
