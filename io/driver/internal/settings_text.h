// Reading the text that settings come in: ports, zones and environment variables.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdlib>
#include <optional>
#include <string_view>

namespace weft::detail {

// Nothing unless all of `digits` is a decimal number that fits.
template <std::unsigned_integral Number>
std::optional<Number> parse_number(std::string_view digits) noexcept {
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return number;
}

// Empty if it is unset.
inline std::string_view read_variable(const char* name) noexcept {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

}  // namespace weft::detail
