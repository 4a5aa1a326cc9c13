#include <weft/io/http/internal/h2/allocator.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <new>

#include <weft/core/memory/internal/block_cache.h>

namespace weft::http::detail::h2 {
namespace {

// The cache needs a block's size when it is freed.
struct alignas(std::max_align_t) block_header {
  std::size_t size;
};

void* allocate(std::size_t size, void* /*user*/) noexcept try {
  return new (weft::detail::allocate_block(sizeof(block_header) + size)) block_header{size} + 1;
} catch (const std::bad_alloc&) {
  return nullptr;
}

void deallocate(void* block, void* /*user*/) noexcept {
  if (block == nullptr) return;
  block_header* const header = static_cast<block_header*>(block) - 1;
  weft::detail::free_block(header, sizeof(block_header) + header->size);
}

void* allocate_zeroed(std::size_t count, std::size_t size, void* user) noexcept {
  void* const block = allocate(count * size, user);
  return block != nullptr ? std::memset(block, 0, count * size) : nullptr;
}

void* reallocate(void* old, std::size_t size, void* user) noexcept {
  void* const block = allocate(size, user);
  if (block == nullptr || old == nullptr) return block;
  std::memcpy(block, old, std::min(size, (static_cast<block_header*>(old) - 1)->size));
  deallocate(old, user);
  return block;
}

}  // namespace

nghttp2_mem cached_memory() noexcept {
  return {nullptr, allocate, deallocate, allocate_zeroed, reallocate};
}

}  // namespace weft::http::detail::h2
