#include <weft/core/internal/block_cache.h>

#include <array>
#include <atomic>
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
constexpr std::size_t capacity_of(std::size_t size_class) {
  return bytes_per_class / size_of(size_class);
}

struct spare {
  spare* next;
};

struct size_shelf {
  spare* first = nullptr;
  std::size_t room = 0;
};

// A shelf has no room unless the cache is open, which keeps the other cases off the fast path.
enum class cache_state : std::uint8_t { unopened, open, closed };
constinit thread_local std::array<size_shelf, class_count> shelves;
constinit thread_local cache_state state = cache_state::unopened;

// Full shelves, on their way from a thread that frees to one that allocates. Taking one, with
// acquire, pairs with the release of leaving it.
constinit std::array<std::array<std::atomic<spare*>, 8>, class_count> depot{};

struct cache_keeper {
  cache_keeper() {
    state = cache_state::open;
    for (std::size_t i = 0; i < class_count; ++i) shelves[i].room = capacity_of(i);
  }
  cache_keeper(const cache_keeper&) = delete;
  cache_keeper& operator=(const cache_keeper&) = delete;
  ~cache_keeper() {
    state = cache_state::closed;
    for (size_shelf& each : shelves) {
      each.room = 0;
      while (each.first != nullptr) ::operator delete(std::exchange(each.first, each.first->next));
    }
  }
};

bool open_cache() {
  if (state == cache_state::unopened) {
    static thread_local const cache_keeper until_thread_exit;
  }
  return state == cache_state::open;
}

[[gnu::noinline]] void* allocate_when_empty(std::size_t size_class) {
  for (std::atomic<spare*>& slot : depot[size_class]) {
    if (slot.load(std::memory_order_relaxed) == nullptr || !open_cache()) continue;
    if (spare* const full = slot.exchange(nullptr, std::memory_order_acquire)) {
      shelves[size_class] = {full->next, 1};
      return full;
    }
  }
  return ::operator new(size_of(size_class));
}

// False if the shelf has no room and can get none.
[[gnu::noinline]] bool make_room(std::size_t size_class) noexcept {
  size_shelf& mine = shelves[size_class];
  if (!open_cache() || mine.room != 0) return mine.room != 0;
  for (std::atomic<spare*>& slot : depot[size_class]) {
    spare* none = nullptr;
    if (slot.load(std::memory_order_relaxed) == nullptr &&
        slot.compare_exchange_strong(none, mine.first, std::memory_order_release)) {
      mine = {nullptr, capacity_of(size_class)};
      return true;
    }
  }
  return false;
}

}  // namespace

void* allocate_block(std::size_t size) {
  WEFT_THIS_THREAD();
  const std::size_t size_class = class_of(size);
  if (!caching || size_class >= class_count) return ::operator new(size);
  size_shelf& from = shelves[size_class];
  if (from.first == nullptr) return allocate_when_empty(size_class);
  ++from.room;
  return std::exchange(from.first, from.first->next);
}

void free_block(void* block, std::size_t size) noexcept {
  WEFT_THIS_THREAD();
  const std::size_t size_class = class_of(size);
  if (!caching || size_class >= class_count ||
      (shelves[size_class].room == 0 && !make_room(size_class))) {
    ::operator delete(block);
    return;
  }
  size_shelf& onto = shelves[size_class];
  --onto.room;
  onto.first = new (block) spare{onto.first};
}

}  // namespace weft::detail
