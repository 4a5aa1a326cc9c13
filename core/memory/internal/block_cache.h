// A per-thread cache of the small blocks that coroutine frames and Gs live in.
//
// Any thread may free a block. Each thread keeps a bounded number of each size and hands the rest
// back to the heap, so nothing piles up when one thread frees what another allocates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>

#include <weft/core/internal/thread_state.h>

namespace weft::detail {

// Sizes are 8 short of a multiple of 16, which is what malloc gives without waste.
constexpr std::size_t block_class_of(std::size_t size) noexcept { return (size + 7) / 16; }

// ASan finds a use after free only if the block really is freed.
constexpr bool is_cached_size(std::size_t size) noexcept {
  return WEFT_ASAN == 0 && block_class_of(size) < thread_state::block_classes;
}

WEFT_PER_THREAD void* allocate_when_empty(std::size_t size_class);
WEFT_PER_THREAD void free_when_full(void* block, std::size_t size_class) noexcept;

inline void* allocate_block(std::size_t size) {
  if (!is_cached_size(size)) return ::operator new(size);
  block_shelf& from = my_thread().shelves[block_class_of(size)];
  block_shelf::spare* const taken = from.first;
  if (taken == nullptr) [[unlikely]]
    return allocate_when_empty(block_class_of(size));
  from = {taken->next, from.room + 1};
  return taken;
}

inline void free_block(void* block, std::size_t size) noexcept {
  if (!is_cached_size(size)) return ::operator delete(block);
  block_shelf& onto = my_thread().shelves[block_class_of(size)];
  if (onto.room == 0) [[unlikely]]
    return free_when_full(block, block_class_of(size));
  onto = {new (block) block_shelf::spare{onto.first}, onto.room - 1};
}

// A base for types that are allocated from the cache.
struct cached {
  // NOLINTNEXTLINE(misc-new-delete-overloads): pairs with the sized delete.
  static void* operator new(std::size_t size) { return allocate_block(size); }
  static void operator delete(void* block, std::size_t size) noexcept { free_block(block, size); }
};

// The same for types that may be over-aligned, as those that hold users' objects are.
struct cached_aligned : cached {
  using cached::operator new;
  using cached::operator delete;
  static void* operator new(std::size_t size, std::align_val_t alignment) {
    const auto step = static_cast<std::size_t>(alignment);
    auto* const block = static_cast<std::byte*>(allocate_block(size + step));
    std::byte* const object = block + (step - reinterpret_cast<std::uintptr_t>(block) % step);
    ::new (object - sizeof(header)) header{block, size + step};
    return object;
  }
  // It takes no size, since g++ would then not call it for a constructor that throws.
  static void operator delete(void* object, std::align_val_t /*alignment*/) noexcept {
    const header& before = static_cast<const header*>(object)[-1];
    free_block(before.block, before.size);
  }

 private:
  struct header {
    void* block;
    std::size_t size;
  };
  static_assert(sizeof(header) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
};

// The same for a container's elements.
template <class T>
  requires std::is_object_v<T>
struct cached_allocator {
  using value_type = T;

  cached_allocator() = default;
  template <class Other>
  explicit cached_allocator(cached_allocator<Other> /*other*/) noexcept {}
  bool operator==(const cached_allocator&) const = default;

  static T* allocate(std::size_t count) {
    if constexpr (alignof(T) > __STDCPP_DEFAULT_NEW_ALIGNMENT__)
      return static_cast<T*>(::operator new(count * sizeof(T), std::align_val_t(alignof(T))));
    else
      return static_cast<T*>(allocate_block(count * sizeof(T)));
  }
  static void deallocate(T* block, std::size_t count) noexcept {
    if constexpr (alignof(T) > __STDCPP_DEFAULT_NEW_ALIGNMENT__)
      ::operator delete(block, std::align_val_t(alignof(T)));
    else
      free_block(block, count * sizeof(T));
  }
};

}  // namespace weft::detail
