#include <weft/io/net/internal/descriptor_share.h>

#include <sys/resource.h>

#include <algorithm>

#include <weft/io/driver/internal/io_system.h>

namespace weft::detail {
namespace {

// Their handlers may take as many again. The last fifth is for pools, and for what is always
// open.
std::size_t share_of_servers(std::size_t limit) noexcept {
  return std::max<std::size_t>(1, limit / 5 * 2);
}

std::size_t share_of_pools(std::size_t limit) noexcept {
  return std::max<std::size_t>(1, limit / 8);
}

// Enough for all the connections of the servers.
std::size_t share_of_lingering(std::size_t limit) noexcept {
  return std::max<std::size_t>(1, limit / 2);
}

std::size_t share_of_splices(std::size_t limit) noexcept {
  return std::min<std::size_t>(32, limit / 256);
}

}  // namespace

std::size_t descriptor_limit() noexcept {
  rlimit files{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur;
}

descriptor_share& descriptor_share::of_servers() noexcept {
  static constinit descriptor_share share(share_of_servers);
  return share;
}

descriptor_share& descriptor_share::of_pools() noexcept {
  static constinit descriptor_share share(share_of_pools);
  return share;
}

descriptor_share& descriptor_share::of_lingering() noexcept {
  static constinit descriptor_share share(share_of_lingering);
  return share;
}

descriptor_share& descriptor_share::of_splices() noexcept {
  static constinit descriptor_share share(share_of_splices);
  return share;
}

// The limit may change at any time, but asking for it is a system call. So it is asked for only
// when the count has moved some way since the last time, and before each refusal.
bool descriptor_share::has_room(const io_system& on) noexcept {
  if (&on != &kernel_system()) return true;
  constexpr std::size_t stride = 16;
  const std::size_t count = taken() + (this == &of_servers() ? of_lingering().taken() : 0);
  const std::size_t known = known_room_.load(std::memory_order_relaxed);
  if (count < known && known - count <= 2 * stride) return true;
  const std::size_t most = size();
  known_room_.store(std::min(most, count + stride), std::memory_order_relaxed);
  return count < most;
}

std::size_t descriptor_share::taken() const noexcept {
  std::size_t sum = 0;
  for (const part& each : parts_) sum += each.taken.load(std::memory_order_relaxed);
  return sum;
}

descriptor_share::claim descriptor_share::take(const io_system& on, std::size_t shard) noexcept {
  if (&on != &kernel_system()) return nullptr;
  part& mine = parts_[shard % parts_.size()];
  mine.taken.fetch_add(1, std::memory_order_relaxed);
  return claim(&mine);
}

}  // namespace weft::detail
