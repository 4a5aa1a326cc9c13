#include <weft/core/internal/block_cache.h>

#include <array>
#include <cstdint>
#include <utility>

namespace weft::detail {
namespace {

// ASan finds a use after free only if the block really is freed.
constexpr bool caching = WEFT_ASAN == 0;

// Sizes are 8 short of a multiple of 16, which is what malloc gives without waste.
constexpr std::size_t class_count = 128;
constexpr std::size_t bytes_per_class = std::size_t{32} * 1024;
constexpr std::size_t class_of(std::size_t size) { return (size + 7) / 16; }
constexpr std::size_t size_of(std::size_t size_class) { return size_class * 16 + 8; }

struct spare {
  spare* next;
};

struct shelf {
  spare* first = nullptr;
  std::size_t room = 0;
};

// A shelf has no room until the cache is opened, nor once the thread has begun to exit. That keeps
// both cases off the fast path.
constinit thread_local std::array<shelf, class_count> shelves;
constinit thread_local bool opened = false;

struct keeper {
  keeper() {
    for (std::size_t i = 0; i < class_count; ++i) shelves[i].room = bytes_per_class / size_of(i);
  }
  keeper(const keeper&) = delete;
  keeper& operator=(const keeper&) = delete;
  ~keeper() {
    for (shelf& each : shelves) {
      each.room = 0;
      while (each.first != nullptr) ::operator delete(std::exchange(each.first, each.first->next));
    }
  }
};

[[gnu::noinline]] void* allocate_from_heap(std::size_t size) {
  if (!std::exchange(opened, true)) {
    static thread_local const keeper until_thread_exit;
  }
  return ::operator new(size);
}

}  // namespace

void* allocate_block(std::size_t size) {
  WEFT_THIS_THREAD();
  const std::size_t size_class = class_of(size);
  if (!caching || size_class >= class_count) return ::operator new(size);
  shelf& from = shelves[size_class];
  if (from.first == nullptr) return allocate_from_heap(size_of(size_class));
  ++from.room;
  return std::exchange(from.first, from.first->next);
}

void free_block(void* block, std::size_t size) noexcept {
  WEFT_THIS_THREAD();
  const std::size_t size_class = class_of(size);
  if (!caching || size_class >= class_count || shelves[size_class].room == 0) {
    ::operator delete(block);
    return;
  }
  shelf& onto = shelves[size_class];
  --onto.room;
  onto.first = new (block) spare{onto.first};
}

}  // namespace weft::detail
