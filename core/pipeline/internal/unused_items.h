// How a stage hands back the items that it holds when the pipeline stops.
//
// Each goes to the front of its channel, so the newest must go first. A stage therefore keeps its
// items, closes what is upstream, which holds newer ones, and only then hands its own back.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/core/generator/internal/receipt.h>

namespace weft::detail {

// Tells options::on_error, from a G, of the exception that is being handled.
void report_while_handing_back() noexcept;

class unused_items {
 public:
  // Oldest first. It moves from `item` only if that can go back; what a move throws is reported.
  template <class T>
  void keep(T& item, const receipt& from) noexcept {
    if constexpr (std::is_move_constructible_v<T> && !std::is_const_v<T>) {
      if (from.is_returnable()) {
        try {
          auto moved = std::make_shared<T>(std::move(item));
          kept_.push_back({std::move(moved), from});
          return;
        } catch (...) {
          report_while_handing_back();
        }
      }
    }
    drop(from);
  }
  // For one that is gone, or has been changed.
  void drop(const receipt& from) noexcept { dropped_ += from ? 1 : 0; }
  void append(unused_items newer);

  // In a G. Reports the number of those that cannot go back as items_dropped.
  void hand_back() noexcept {
    if (!kept_.empty() || dropped_ != 0) hand_back_all(std::exchange(*this, {}));
  }

 private:
  struct kept {
    std::shared_ptr<void> item;
    receipt from;
  };

  static void hand_back_all(unused_items all) noexcept;

  std::vector<kept> kept_;
  std::size_t dropped_ = 0;
};

// The receipts of the items in a sequence. Neighbours from one channel share an entry.
class receipt_list {
 public:
  // For the item at `index`, which is above the one before.
  void add(std::size_t index, const receipt& from) {
    if (!from) return;
    if (runs_.empty() || runs_.back().end != index || runs_.back().from != from)
      runs_.push_back({from, index, index});
    ++runs_.back().end;
  }
  void clear() noexcept { runs_.clear(); }

  // The receipt for the sequence as a whole.
  template <std::ranges::random_access_range Sequence>
  [[nodiscard]] receipt for_all() const {
    if (runs_.empty()) return {};
    return receipt::for_items<Sequence>(
        [list = *this](Sequence& items) { return list.return_each(items); });
  }

  // As unused_items::hand_back(), for the container that has the items. It forgets them.
  template <class Container>
  void hand_back(Container& items) noexcept {
    std::size_t dropped = count();
    if constexpr (std::ranges::random_access_range<Container>) {
      try {
        dropped = return_each(items);
      } catch (...) {
        report_while_handing_back();
      }
    }
    clear();
    report_dropped(dropped);
  }

 private:
  struct run {
    receipt from;
    std::size_t begin, end;
  };

  [[nodiscard]] std::size_t count() const noexcept;

  // Gives the number that could not go back.
  template <class Sequence>
  std::size_t return_each(Sequence& items) const {
    std::size_t dropped = 0;
    for (const run& each : std::views::reverse(runs_)) {
      // A filter's function may have shortened the sequence.
      for (std::size_t index = std::min<std::size_t>(each.end, items.size());
           index-- > each.begin;) {
        // Not in place, since the items of a std::vector<bool> have no address.
        typename Sequence::value_type item = std::move(items[index]);
        dropped += each.from.hand_back(std::addressof(item));
      }
    }
    return dropped;
  }

  std::vector<run> runs_;
};

}  // namespace weft::detail
