// A per-thread cache of the small blocks that coroutine frames and Gs live in.
//
// Any thread may free a block. Each thread keeps a bounded number of each size and hands the rest
// back to the heap, so nothing piles up when one thread frees what another allocates.
#pragma once

#include <cstddef>
#include <new>

#include <weft/core/internal/platform.h>

namespace weft::detail {

WEFT_PER_THREAD void* allocate_block(std::size_t size);
WEFT_PER_THREAD void free_block(void* block, std::size_t size) noexcept;

// A base for types that are allocated from the cache.
struct cached {
  // NOLINTNEXTLINE(misc-new-delete-overloads): pairs with the sized delete.
  static void* operator new(std::size_t size) { return allocate_block(size); }
  static void operator delete(void* block, std::size_t size) noexcept { free_block(block, size); }
};

// The same for types that hold users' objects, which may be over-aligned.
struct cached_aligned : cached {
  using cached::operator new;
  using cached::operator delete;
  static void* operator new(std::size_t size, std::align_val_t alignment) {
    return ::operator new(size, alignment);
  }
  static void operator delete(void* block, std::align_val_t alignment) noexcept {
    ::operator delete(block, alignment);
  }
};

}  // namespace weft::detail
