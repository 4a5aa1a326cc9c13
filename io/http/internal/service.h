// What a server's connections share: its handler and options, and the means to reach them all.
//
// A connection is one G. What a second one would wait for is done here for all of them: drain() and
// make_room() walk the connections, and one G starts the looks that their timers ask for.
#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <vector>

#include <weft/io/http/internal/connection_timer.h>
#include <weft/io/http/server.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/sync/event.h>

namespace weft::http::detail {

class service {
  // So that no lock is taken for every connection on every P.
  struct alignas(64) shard {
    spinlock lock;
    intrusive_list<connection_timer> connections;
  };

 public:
  // Lists a connection for as long as it lives.
  class entry {
   public:
    entry(service& in, connection_timer& listed) noexcept;
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;
    ~entry();

   private:
    shard& in_;
    connection_timer& listed_;
  };

  // Throws std::invalid_argument for a bad option.
  service(const handler& respond, server_options settings, std::size_t shards);

  // Awaits what serves the connections.
  task<> run(task<> serving);

  void drain() noexcept;
  // Drains the connections that have long been idle.
  void make_room() noexcept;
  // Has a G call the watch's look().
  void start_look(client_watch& asking) noexcept;

  // How long a server that drains waits for a request that may be on its way. If it closed the
  // connection under one, the client could not tell whether that had been carried out.
  [[nodiscard]] std::chrono::nanoseconds idle_grace() const noexcept;

  const handler respond;
  const server_options options;
  event draining;
  std::atomic<std::size_t> requests = 0;  // counted only for max_requests

 private:
  task<> start_looks(scope& looks);
  void end_looks() noexcept;
  template <std::invocable<connection_timer&> Visit>
  void for_each(Visit visit) noexcept;

  std::vector<shard> shards_;
  std::atomic<bool> is_draining_ = false;
  std::atomic<bool> is_over_ = false;
  spinlock asking_lock_;
  intrusive_list<client_watch> asking_;
  event asked_;
};

}  // namespace weft::http::detail
