// A stack that is given back goes to the first of three places that has room:
//
//   1. this thread's shelf, with no lock
//   2. the shared shelf
//   3. its slab, which returns its pages to the system
//
// The shelves are bounded in bytes, so what stays resident after a burst does not grow with it.
#include <weft/core/context/internal/stack.h>

#include <array>
#include <bit>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include <weft/core/context/internal/slab.h>

#if WEFT_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace weft::detail {
namespace {

constexpr std::size_t bytes_per_thread = std::size_t{8} << 20;
constexpr std::size_t bytes_shared = std::size_t{32} << 20;

struct shelf {
  stack* pop() noexcept {
    if (first == nullptr) return nullptr;
    ++room;
    return std::exchange(first, first->next_spare);
  }

  bool push(stack& spare) noexcept {
    if (room == 0) return false;
    --room;
    spare.next_spare = std::exchange(first, &spare);
    return true;
  }

  stack* first = nullptr;
  std::size_t room = 0;
};

using shelves = std::array<shelf, size_class_count>;

constexpr shelves shelves_holding(std::size_t bytes) {
  shelves made;
  for (unsigned i = 0; i < size_class_count; ++i) made[i].room = bytes / size_of_class(i);
  return made;
}

constinit std::mutex spares_lock;
constinit shelves shared = shelves_holding(bytes_shared);

// These have no room until they are opened, nor once the thread has begun to exit.
constinit thread_local shelves own;
constinit thread_local bool opened = false;

void share(stack& spare) noexcept {
  {
    const std::scoped_lock lock(spares_lock);
    if (shared[spare.size_class].push(spare)) return;
  }
  return_to_slab(spare);
}

struct keeper {
  keeper() { own = shelves_holding(bytes_per_thread); }
  keeper(const keeper&) = delete;
  keeper& operator=(const keeper&) = delete;
  ~keeper() {
    for (shelf& each : own) {
      while (stack* spare = each.pop()) share(*spare);
      each.room = 0;
    }
  }
};

[[gnu::noinline]] stack& take_shared(unsigned size_class) {
  if (!std::exchange(opened, true)) {
    static thread_local const keeper until_thread_exit;
  }
  {
    const std::scoped_lock lock(spares_lock);
    if (stack* spare = shared[size_class].pop()) return *spare;
  }
  return carve_stack(size_class);
}

}  // namespace

void throw_bad_stack_size(std::size_t size) {
  throw std::invalid_argument(
      fmt::format("weft: a stack_size of {} bytes is not between {} KiB and {} GiB", size,
                  stack_options::smallest >> 10, stack_options::largest >> 30));
}

stack& take_stack(const stack_request& request, const char* kind) {
  WEFT_THIS_THREAD();
  const auto size_class =
      static_cast<unsigned>(std::bit_width((request.size - 1) / stack_options::smallest));
  stack* spare = own[size_class].pop();
  stack& taken = spare != nullptr ? *spare : take_shared(size_class);
  taken.kind = kind;
  taken.name = request.name;
  return taken;
}

void give_back(stack& used) noexcept {
  WEFT_THIS_THREAD();
#if WEFT_ASAN
  // The outermost frames never returned, so their red zones are still marked.
  __asan_unpoison_memory_region(used.bottom, used.usable());
#endif
  if (!own[used.size_class].push(used)) share(used);
}

}  // namespace weft::detail
