#include <weft/core/pipeline/internal/unused_items.h>

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <iterator>

#include <weft/core/pipeline/items_dropped.h>
#include <weft/core/task/strand.h>

namespace weft {

items_dropped::items_dropped(std::size_t count)
    : std::runtime_error(fmt::format(
          "it stopped early and dropped {} item{} that came from a channel and could not go back",
          count, count == 1 ? "" : "s")),
      count_(count) {}

namespace detail {

void report_dropped(std::size_t count) noexcept {
  try {
    if (count != 0) throw items_dropped(count);
  } catch (...) {
    report_while_handing_back();
  }
}

void report_while_handing_back() noexcept {
  current_strand()->report("pipeline", std::current_exception());
}

void unused_items::append(unused_items newer) {
  std::ranges::move(newer.kept_, std::back_inserter(kept_));
  dropped_ += newer.dropped_;
}

void unused_items::hand_back_all(unused_items all) noexcept {
  for (; !all.kept_.empty(); all.kept_.pop_back()) {
    try {
      all.dropped_ += all.kept_.back().from.hand_back(all.kept_.back().item.get());
    } catch (...) {
      report_while_handing_back();
      ++all.dropped_;
    }
  }
  report_dropped(all.dropped_);
}

std::size_t receipt_list::count() const noexcept {
  std::size_t sum = 0;
  for (const run& each : runs_) sum += each.end - each.begin;
  return sum;
}

}  // namespace detail
}  // namespace weft
