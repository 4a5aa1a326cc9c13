// The fast ways into `headers`, for fields that are known to be well formed.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/io/http/headers.h>
#include <weft/io/http/internal/text.h>

namespace weft::http::detail {

// The name and the value may lie in `to` only if it has room for the field.
inline void append_field(std::string& to, std::string_view name, std::string_view value) {
  const std::size_t start = to.size();
  to.resize(start + name.size() + value.size() + 4);
  char* at = to.data() + start;
  at += name.copy(at, name.size());
  *at++ = ':';
  *at++ = ' ';
  at += value.copy(at, value.size());
  *at++ = '\r';
  *at = '\n';
}

// Whether any field of that name has this token in its list.
inline bool any_lists(const headers& fields, std::string_view name,
                      std::string_view token) noexcept {
  for (const field each : fields)
    if (equal_ignoring_case(each.name, name) && lists(each.value, token)) return true;
  return false;
}

struct header_access {
  static void add_unchecked(headers& to, std::string_view name, std::string_view value) {
    append_field(to.lines_, name, value);
  }
  // Keeps the memory.
  static void clear(headers& all) noexcept { all.lines_.clear(); }
  static void reserve(headers& all, std::size_t bytes) { all.lines_.reserve(bytes); }
  // As they are sent.
  static std::size_t size(const headers& all) noexcept { return all.lines_.size(); }
};

}  // namespace weft::http::detail
