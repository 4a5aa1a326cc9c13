// Fields as nghttp2 takes them. It refers to their text, which nghttp2 copies and puts in lower
// case.
#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include <weft/core/memory/internal/block_cache.h>
#include <weft/io/http/headers.h>
#include <weft/io/http/internal/text.h>

namespace weft::http::detail::h2 {

class field_list {
 public:
  field_list() {
    constexpr std::size_t usual_most = 12;
    all_.reserve(usual_most);
  }

  void add(std::string_view name, std::string_view value) {
    all_.push_back({bytes_of(name), bytes_of(value), name.size(), value.size(), 0});
  }

  // But for those that belong to a connection of HTTP/1 (RFC 9113, section 8.2.2), and Host.
  void add_all(const headers& fields) {
    for (const field each : fields) {
      const auto is = [&each](std::string_view name) {
        return equal_ignoring_case(each.name, name);
      };
      if (is("TE")) {
        if (lists(each.value, "trailers")) add("te", "trailers");
      } else if (!is_framing_field(each.name) && !is("Upgrade") && !is("Proxy-Connection") &&
                 !is("Host")) {
        add(each.name, each.value);
      }
    }
  }

  [[nodiscard]] const nghttp2_nv* data() const noexcept { return all_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return all_.size(); }

 private:
  static std::uint8_t* bytes_of(std::string_view text) noexcept {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  }

  std::vector<nghttp2_nv, weft::detail::cached_allocator<nghttp2_nv>> all_;
};

}  // namespace weft::http::detail::h2
