// What a server keeps for its handlers, in several shards: so that no lock and no count is written
// for every connection on every P.
#pragma once

#include <atomic>
#include <cstddef>
#include <utility>
#include <vector>

#include <weft/io/net/internal/descriptor_share.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/sync/event.h>

namespace weft::detail {

class handler_shards {
 public:
  struct alignas(64) shard {
    scope* handlers = nullptr;
    std::atomic<std::size_t> running = 0;
    event draining;
  };

  // Counts a handler, however it ends.
  class place {
   public:
    place(handler_shards& all, std::size_t index, const io_system& system) noexcept
        : all_(&all),
          in_(all[index]),
          descriptor_(descriptor_share::of_servers().take(system, index)) {
      ++in_.running;
    }
    place(place&& other) noexcept
        : all_(std::exchange(other.all_, nullptr)),
          in_(other.in_),
          descriptor_(std::move(other.descriptor_)) {}
    ~place() {
      if (all_ == nullptr) return;
      descriptor_.reset();
      --in_.running;
      all_->tell_of_room();
    }
    [[nodiscard]] event& draining() const noexcept { return in_.draining; }

   private:
    handler_shards* all_;
    shard& in_;
    descriptor_share::claim descriptor_;
  };

  explicit handler_shards(std::size_t count) : shards_(count) {}

  [[nodiscard]] std::size_t size() const noexcept { return shards_.size(); }
  shard& operator[](std::size_t index) noexcept { return shards_[index]; }

  // Awaits `body` inside a scope for each shard, and then the handlers in those.
  task<> run(task<> body, std::size_t opened = 0) {
    if (opened == size()) co_return co_await body;
    co_await with_scope([&](scope& handlers) {
      shards_[opened].handlers = &handlers;
      return run(std::move(body), opened + 1);
    });
  }

  [[nodiscard]] std::size_t running() const noexcept {
    std::size_t sum = 0;
    for (const shard& each : shards_) sum += each.running;
    return sum;
  }
  void drain() noexcept {
    for (shard& each : shards_) each.draining.set();
  }

  // `room_changed` is set only while `wants_room` is.
  void tell_of_room() noexcept {
    if (wants_room) room_changed.set();
  }
  std::atomic<bool> wants_room = false;
  event room_changed;

 private:
  std::vector<shard> shards_;
};

}  // namespace weft::detail
