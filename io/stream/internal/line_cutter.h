// Cuts bytes that come in pieces into lines, as lines() does, but gives none before its LF. NULs
// before a line are a hole in the file, and are left out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/stream/lines.h>

namespace weft::detail {

class line_cutter {
 public:
  explicit line_cutter(const line_options& settings) : settings_(&settings) {}

  void start_midway(bool inside_a_line) noexcept {
    at_start_ = false;
    skipping_ = inside_a_line;
  }

  // Takes bytes off `fresh` until a line is whole.
  std::optional<std::string> next(std::string_view& fresh);

  [[nodiscard]] std::size_t unfinished() const noexcept { return partial_.size(); }
  [[nodiscard]] bool is_inside_a_line() const noexcept { return skipping_ || !partial_.empty(); }

 private:
  const line_options* settings_;
  std::string partial_;
  std::uint64_t number_ = 1;
  bool at_start_ = true;
  bool skipping_ = false;
};

}  // namespace weft::detail
