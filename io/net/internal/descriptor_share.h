// A part of the process's limit on descriptors, for things that would otherwise take them all and
// leave none for the work in hand. The limit is the process's, so the counts are too.
//
// Threads: any. A count may pass its share by one for each taker that found room meanwhile.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>

namespace weft::detail {

class io_system;

// The soft limit, as it is now.
std::size_t descriptor_limit() noexcept;

class descriptor_share {
  // The count is in parts, so that Ps seldom write the same one.
  struct alignas(64) part {
    std::atomic<std::size_t> taken;
  };
  struct give_back {
    void operator()(part* to) const noexcept { to->taken.fetch_sub(1, std::memory_order_relaxed); }
  };

 public:
  // Counts one descriptor while it lives.
  using claim = std::unique_ptr<part, give_back>;

  // The connections that serve() has accepted: so few that each handler can open one more. Sockets
  // that linger count against it too, so that a server takes no new clients in their place.
  static descriptor_share& of_servers() noexcept;
  // The connections that clients keep idle.
  static descriptor_share& of_pools() noexcept;
  // The sockets that were closed, and linger in the background.
  static descriptor_share& of_lingering() noexcept;
  // The pipes through which copy() moves bytes, each of which is two descriptors.
  static descriptor_share& of_splices() noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return size_for_(descriptor_limit()); }
  [[nodiscard]] std::size_t taken() const noexcept;

  // The simulator's sockets are no descriptors: they always have room, and their claims are empty.
  [[nodiscard]] bool has_room(const io_system& on) noexcept;
  [[nodiscard]] claim take(const io_system& on, std::size_t shard = 0) noexcept;

 private:
  using rule = std::size_t (*)(std::size_t limit) noexcept;
  constexpr explicit descriptor_share(rule size_for) noexcept : size_for_(size_for) {}

  rule size_for_;
  std::atomic<std::size_t> known_room_ = 0;  // a count below which there was room
  std::array<part, 16> parts_{};
};

}  // namespace weft::detail
