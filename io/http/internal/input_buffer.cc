#include <weft/io/http/internal/input_buffer.h>

#include <cstring>
#include <span>

#include <weft/core/memory/internal/block_cache.h>

namespace weft::http::detail {
namespace {

constexpr std::size_t first_size = 2040;  // the largest that is cached
// Past this it grows only for what cannot be parsed in parts.
constexpr std::size_t working_size = 64 * first_size;

}  // namespace

mutable_buffer input_buffer::space() {
  const std::string_view kept = unparsed();
  const bool is_small = capacity_ < working_size;
  if (kept.size() == capacity_ || (end_ == capacity_ && is_small)) {
    const std::size_t larger = capacity_ == 0 ? first_size : (is_small ? 8 : 2) * capacity_;
    auto* const fresh = static_cast<char*>(weft::detail::allocate_block(larger));
    kept.copy(fresh, kept.size());
    release();
    bytes_ = fresh;
    capacity_ = larger;
  } else if (begin_ != 0) {
    std::memmove(bytes_, kept.data(), kept.size());
  }
  begin_ = 0;
  end_ = kept.size();
  return std::span(bytes_ + end_, capacity_ - end_);
}

void input_buffer::release() noexcept {
  if (bytes_ != nullptr) weft::detail::free_block(std::exchange(bytes_, nullptr), capacity_);
  capacity_ = begin_ = end_ = 0;
}

}  // namespace weft::http::detail
