// What carries the items of a concurrent stage from its Gs to its consumer: a channel in which each
// has its receipt, and a place for those that are left over when the stage stops.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <type_traits>
#include <utility>

#include <weft/core/async_generator.h>
#include <weft/core/pipeline/internal/unused_items.h>
#include <weft/sched/channel/channel.h>

namespace weft::detail {

// Any thread may add to it.
class leftovers {
 public:
  // An item's rank is its place in the stream: the consumer holds the oldest.
  static constexpr std::uint64_t with_consumer = 0, queued = 1, with_feeder = 2;

  template <class T>
  void keep(T& item, const receipt& from, std::uint64_t rank) {
    if (!from) return;
    unused_items one;
    one.keep(item, from);
    add(std::move(one), rank);
  }
  void hand_back();

 private:
  void add(unused_items items, std::uint64_t rank);

  std::mutex mutex_;
  std::map<std::uint64_t, unused_items> by_rank_;
};

template <yieldable T>
struct conveyor {
  // Trivially copyable if T is, so that it needs no allocation. So whoever has one last must call
  // take_receipt(), once.
  struct entry {
    static constexpr bool is_flat = std::is_trivially_copyable_v<T>;

    entry(T&& moved, receipt given) : item(std::move(moved)) {
      if constexpr (is_flat)
        from = std::move(given).release();
      else
        from = std::move(given);
    }
    receipt take_receipt() noexcept {
      if constexpr (is_flat)
        return receipt::adopt(from);
      else
        return std::move(from);
    }

    T item;
    std::conditional_t<is_flat, receipt::released, receipt> from{};
  };

  explicit conveyor(std::size_t capacity = 0) : queue(capacity) {}

  // For an entry that was not sent, or not used.
  void keep(entry& unused, std::uint64_t rank) {
    left.keep(unused.item, unused.take_receipt(), rank);
  }

  // Once nothing sends any more.
  void hand_back() {
    try {
      while (auto unread = queue.try_recv()) keep(*unread, leftovers::queued);
    } catch (...) {
      report_while_handing_back();
    }
    left.hand_back();
  }

  const channel<entry> queue;
  leftovers left;
};

// The items that come over `from`, with their receipts.
template <yieldable T>
async_generator<T> unload(conveyor<T>& from) {
  receipt last;
  const issuing receipts([&]() -> const receipt& { return last; });
  co_yield receipts;
  while (auto got = co_await from.queue.recv()) {
    last = got->take_receipt();
    co_yield std::move(got->item);
  }
}

}  // namespace weft::detail
