#include <weft/core/context/internal/slab.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <mutex>
#include <new>
#include <string>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include <weft/core/internal/fork_lock.h>

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_STACK_REGISTER(start, end) 0U
#define VALGRIND_STACK_DEREGISTER(id) static_cast<void>(id)
#endif

namespace weft::detail {

// The signal handler walks these with no lock. So they are never freed, and one that is used again
// keeps its geometry: only `base` changes.
struct slab {
  [[nodiscard]] std::size_t bytes() const noexcept { return slot_size * slot_count; }
  [[nodiscard]] std::uint64_t all_slots() const noexcept {
    return ~std::uint64_t{0} >> (64 - slot_count);
  }

  // Records are staggered. Otherwise the busiest lines of all stacks would share a few cache sets.
  [[nodiscard]] std::byte* record_of(std::byte* mapped, std::size_t slot) const noexcept {
    return mapped + (slot + 1) * slot_size - sizeof(stack) - slot % 16 * 64;
  }

  const std::size_t slot_size;
  const std::size_t slot_count;
  slab* const older;
  std::atomic<std::byte*> base = nullptr;  // null while it is not mapped
  std::atomic<std::uint64_t> taken = 0;    // a bit for each slot
  std::uint64_t guarded = 0;
  slab* next_with_room = nullptr;
};

namespace {

constexpr int madv_guard_install = 102;
constexpr std::size_t bytes_per_slab = std::size_t{20} << 20;

enum class guard_method : std::uint8_t { untried, madvise, mprotect };

constinit std::mutex slabs_lock;
constinit std::atomic<slab*> newest = nullptr;
constinit std::array<slab*, size_class_count> with_room{};
constinit guard_method method = guard_method::untried;

[[noreturn]] void throw_refused(int error, std::size_t size, const std::string& limit) {
  throw std::system_error(
      error, std::system_category(),
      fmt::format("weft: no room for another stack of {} KiB under {}", size >> 10, limit));
}

std::string limit_on_mapping() {
  for (const auto& [resource, name] : {std::pair{RLIMIT_AS, "RLIMIT_AS (ulimit -v)"},
                                       std::pair{RLIMIT_DATA, "RLIMIT_DATA (ulimit -d)"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
      return fmt::format("{}, which is {} KiB", name, limit.rlim_cur >> 10);
  }
  return "vm.max_map_count, vm.overcommit_memory or the size of the address space";
}

// Emulators accept advice and ignore it, so ask the kernel to read the guard as a path.
bool is_unreadable(const std::byte* address) noexcept {
  return syscall(SYS_faccessat, AT_FDCWD, address, F_OK) != 0 && errno == EFAULT;
}

bool install_guard(std::byte* guard) noexcept {
  // valgrind would make that read itself.
  if (method == guard_method::untried)
    method = RUNNING_ON_VALGRIND == 0 && madvise(guard, guard_size, madv_guard_install) == 0 &&
                     is_unreadable(guard)
                 ? guard_method::madvise
                 : guard_method::mprotect;
  // The advice is refused for locked memory.
  return (method == guard_method::madvise && madvise(guard, guard_size, madv_guard_install) == 0) ||
         mprotect(guard, guard_size, PROT_NONE) == 0;
}

slab& slab_with_room(unsigned size_class) {
  if (with_room[size_class] == nullptr) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t slot_size = guard_size + std::max(size_of_class(size_class), page);
    with_room[size_class] =
        new slab{.slot_size = slot_size,
                 .slot_count = std::clamp<std::size_t>(bytes_per_slab / slot_size, 1, 64),
                 .older = newest.load(std::memory_order_relaxed)};
    // Pairs with the load in stack_guarded_at().
    newest.store(with_room[size_class], std::memory_order_release);
  }
  return *with_room[size_class];
}

std::byte* mapping_of(slab& home, std::size_t stack_size) {
  if (std::byte* mapped = home.base.load(std::memory_order_relaxed)) return mapped;
  void* mapped = mmap(nullptr, home.bytes(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapped == MAP_FAILED) {
    const int error = errno;
    throw_refused(error, stack_size, limit_on_mapping());
  }
  // A huge page would make six whole stacks resident at the first touch of one.
  madvise(mapped, home.bytes(), MADV_NOHUGEPAGE);
  home.guarded = 0;
  home.base.store(static_cast<std::byte*>(mapped), std::memory_order_relaxed);
  return static_cast<std::byte*>(mapped);
}

}  // namespace

stack& carve_stack(unsigned size_class) {
  hold_across_forks<slabs_lock>();
  std::unique_lock lock(slabs_lock);
  slab& home = slab_with_room(size_class);
  std::byte* const mapped = mapping_of(home, size_of_class(size_class));
  const std::uint64_t taken = home.taken.load(std::memory_order_relaxed);
  const auto slot = static_cast<std::size_t>(std::countr_one(taken));
  const std::uint64_t bit = std::uint64_t{1} << slot;
  std::byte* const guard = mapped + slot * home.slot_size;
  if ((home.guarded & bit) == 0 && !install_guard(guard)) {
    const int error = errno;
    throw_refused(error, size_of_class(size_class),
                  "vm.max_map_count (raise it, or use Linux 6.13 or later)");
  }
  home.guarded |= bit;
  home.taken.store(taken | bit, std::memory_order_relaxed);
  if ((taken | bit) == home.all_slots()) with_room[size_class] = home.next_with_room;
  lock.unlock();

  std::byte* const record = home.record_of(mapped, slot);
  return *new (record) stack{.bottom = guard + guard_size,
                             .home = &home,
                             .size_class = size_class,
                             .valgrind_id = VALGRIND_STACK_REGISTER(guard + guard_size, record)};
}

void return_to_slab(stack& spare) noexcept {
  const stack record = spare;
  slab& home = *record.home;
  VALGRIND_STACK_DEREGISTER(record.valgrind_id);
  madvise(record.bottom, home.slot_size - guard_size, MADV_DONTNEED);

  const std::scoped_lock lock(slabs_lock);
  std::byte* const mapped = home.base.load(std::memory_order_relaxed);
  const std::size_t slot = static_cast<std::size_t>(record.bottom - mapped) / home.slot_size;
  const std::uint64_t before =
      home.taken.fetch_and(~(std::uint64_t{1} << slot), std::memory_order_relaxed);
  if (before == home.all_slots())
    home.next_with_room = std::exchange(with_room[record.size_class], &home);
  // Unmapping frees the page tables too. It can fail at vm.max_map_count; the slab then stays.
  if (std::has_single_bit(before) && munmap(mapped, home.bytes()) == 0)
    home.base.store(nullptr, std::memory_order_relaxed);
}

const stack* stack_guarded_at(const void* address) noexcept {
  // Pairs with the store in slab_with_room().
  for (const slab* each = newest.load(std::memory_order_acquire); each != nullptr;
       each = each->older) {
    std::byte* const mapped = each->base.load(std::memory_order_relaxed);
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(mapped);
    if (mapped == nullptr || offset >= each->bytes()) continue;
    const std::size_t slot = offset / each->slot_size;
    const bool in_use = (each->taken.load(std::memory_order_relaxed) >> slot & 1) != 0;
    if (in_use && offset % each->slot_size < guard_size)
      return reinterpret_cast<const stack*>(each->record_of(mapped, slot));
  }
  return nullptr;
}

void use_mprotect_for_guards() noexcept {
  const std::scoped_lock lock(slabs_lock);
  method = guard_method::mprotect;
}

}  // namespace weft::detail
