#include <weft/core/memory/internal/block_cache.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <utility>

#include <weft/core/memory/internal/prefetch.h>

namespace weft::detail {
namespace {

using spare = block_shelf::spare;

constexpr std::size_t bytes_per_class = std::size_t{32} * 1024;
// The smallest have room for a prefetch hint too.
constexpr std::size_t size_of(std::size_t size_class) {
  return std::max(size_class, std::size_t{1}) * 16 + 8;
}
constexpr std::size_t capacity_of(std::size_t size_class) {
  return bytes_per_class / size_of(size_class);
}

// A shelf has no room unless the cache is open, which keeps the other cases off the fast path.
enum class cache_state : std::uint8_t { unopened, open, closed };
constinit thread_local cache_state state = cache_state::unopened;

// A full shelf that the thread keeps, so that one whose needs go up and down does not trade the
// same shelf with the depot each time.
constinit thread_local std::array<spare*, thread_state::block_classes> reserve{};

// Full shelves, on their way from a thread that frees to one that allocates. Taking one, with
// acquire, pairs with the release of leaving it.
constinit std::array<std::array<std::atomic<spare*>, 8>, thread_state::block_classes> depot{};

// A shelf from the depot is in another processor's cache, where its links would lead from one miss
// to the next. So its blocks also name one that lies further on, and many misses overlap.
constexpr int stride = 16;
std::byte* hint_in(spare* block) noexcept { return reinterpret_cast<std::byte*>(block + 1); }

void write_prefetch_hints(spare* first) noexcept {
  const spare* further = first;
  for (int i = 0; i < stride && further->next != nullptr; ++i) further = further->next;
  for (spare* each = first; each != nullptr; each = each->next) {
    std::memcpy(hint_in(each), static_cast<const void*>(&further), sizeof(void*));
    if (further->next != nullptr) further = further->next;
  }
}

void prefetch_by_hints(spare* first, std::size_t size) noexcept {
  for (spare* each = first; each != nullptr; each = each->next) {
    const void* further = nullptr;
    std::memcpy(static_cast<void*>(&further), hint_in(each), sizeof(void*));
    prefetch_to_write(further, size);
  }
}

struct cache_keeper {
  cache_keeper() {
    state = cache_state::open;
    for (std::size_t i = 0; block_shelf & each : my_thread().shelves) each.room = capacity_of(i++);
  }
  cache_keeper(const cache_keeper&) = delete;
  cache_keeper& operator=(const cache_keeper&) = delete;
  ~cache_keeper() {
    state = cache_state::closed;
    for (std::size_t i = 0; block_shelf & each : my_thread().shelves) {
      each.room = 0;
      for (spare** const list : {&each.first, &reserve[i++]})
        while (*list != nullptr) ::operator delete(std::exchange(*list, (*list)->next));
    }
  }
};

bool open_cache() {
  if (state == cache_state::unopened) {
    static thread_local const cache_keeper until_thread_exit;
  }
  return state == cache_state::open;
}

// False if the shelf has no room and can get none.
bool make_room(block_shelf& mine, std::size_t size_class) noexcept {
  if (!open_cache() || mine.room != 0) return mine.room != 0;
  spare*& kept = reserve[size_class];
  for (std::atomic<spare*>& slot : depot[size_class]) {
    if (kept == nullptr) break;
    if (slot.load(std::memory_order_relaxed) != nullptr) continue;
    write_prefetch_hints(kept);
    if (spare* none = nullptr; slot.compare_exchange_strong(none, kept, std::memory_order_release))
      kept = nullptr;
  }
  if (kept != nullptr) return false;
  kept = std::exchange(mine, {nullptr, capacity_of(size_class)}).first;
  return true;
}

}  // namespace

void* allocate_when_empty(std::size_t size_class) {
  WEFT_THIS_THREAD();
  if (spare* const full = std::exchange(reserve[size_class], nullptr)) {
    my_thread().shelves[size_class] = {full->next, 1};
    return full;
  }
  for (std::atomic<spare*>& slot : depot[size_class]) {
    if (slot.load(std::memory_order_relaxed) == nullptr || !open_cache()) continue;
    if (spare* const full = slot.exchange(nullptr, std::memory_order_acquire)) {
      prefetch_by_hints(full, size_of(size_class));
      my_thread().shelves[size_class] = {full->next, 1};
      return full;
    }
  }
  return ::operator new(size_of(size_class));
}

void free_when_full(void* block, std::size_t size_class) noexcept {
  WEFT_THIS_THREAD();
  block_shelf& onto = my_thread().shelves[size_class];
  if (make_room(onto, size_class))
    onto = {new (block) spare{onto.first}, onto.room - 1};
  else
    ::operator delete(block);
}

}  // namespace weft::detail
