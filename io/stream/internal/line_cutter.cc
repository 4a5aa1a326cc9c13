#include <weft/io/stream/internal/line_cutter.h>

#include <algorithm>
#include <utility>

#include <weft/io/stream/internal/text_lines.h>

namespace weft::detail {

std::optional<std::string> line_cutter::next(std::string_view& fresh) {
  while (!fresh.empty()) {
    if (partial_.empty())
      fresh.remove_prefix(std::min(fresh.find_first_not_of('\0'), fresh.size()));
    const std::size_t feed = fresh.find('\n');
    const bool whole = feed != std::string_view::npos;
    if (!skipping_) partial_ += fresh.substr(0, feed);
    fresh.remove_prefix(whole ? feed + 1 : fresh.size());
    if (at_start_ && (whole || partial_.size() >= byte_order_mark.size())) {
      at_start_ = false;
      if (partial_.starts_with(byte_order_mark)) partial_.erase(0, byte_order_mark.size());
    }
    if (partial_.size() - (partial_.ends_with('\r') ? 1 : 0) > settings_->limit) {
      refuse_line(*settings_, number_);
      partial_.clear();
      skipping_ = true;
    }
    if (!whole) break;
    ++number_;
    if (std::exchange(skipping_, false)) continue;
    if (partial_.ends_with('\r')) partial_.pop_back();
    return std::exchange(partial_, {});
  }
  return std::nullopt;
}

}  // namespace weft::detail
