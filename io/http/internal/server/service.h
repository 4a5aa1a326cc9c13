// What a server's connections share: its handler and options, and the means to reach them all.
//
// An idle connection is one G. What a second one would wait for is done here for all of them:
// drain() and make_room() walk the connections, and one G starts the errands that their timers ask
// for.
#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <vector>

#include <weft/io/http/server.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/sync/intrusive_list.h>
#include <weft/sched/sync/spinlock.h>

namespace weft::http::detail {

// Its members are called from any thread, under a lock.
class listed_connection : public list_link {
 public:
  virtual void drain() noexcept = 0;
  virtual void drain_if_idle_since(time_point latest) noexcept = 0;

 protected:
  ~listed_connection() = default;
};

// Work that needs a G, and is asked for where none can be started.
class errand : public list_link {
 public:
  virtual void start(scope& in) noexcept = 0;

 protected:
  ~errand() = default;
};

class service {
  // So that no lock is taken for every connection on every P.
  struct alignas(64) shard {
    spinlock lock;
    intrusive_list<listed_connection> connections;
  };

 public:
  // Lists a connection for as long as it lives.
  class entry {
   public:
    entry(service& in, listed_connection& listed) noexcept;
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;
    ~entry();

   private:
    shard& in_;
    listed_connection& listed_;
  };

  // Throws std::invalid_argument for a bad option.
  service(const handler& respond, server_options settings, std::size_t shards);

  // Awaits what serves the connections.
  task<> run(task<> serving);

  void drain() noexcept;
  // Drains the connections that have long been idle.
  void make_room() noexcept;
  void send_on(errand& asked) noexcept;

  // How long a server that drains waits for a request that may be on its way. If it closed the
  // connection under one, the client could not tell whether that had been carried out.
  [[nodiscard]] std::chrono::nanoseconds idle_grace() const noexcept;

  [[nodiscard]] bool speaks_http2() const noexcept { return options.http2.enabled && has_http2(); }

  const handler respond;
  const server_options options;
  event draining;
  std::atomic<std::size_t> requests = 0;  // counted only for max_requests

 private:
  task<> start_errands(scope& errands);
  void end_errands() noexcept;
  template <std::invocable<listed_connection&> Visit>
  void for_each(Visit visit) noexcept;

  std::vector<shard> shards_;
  std::atomic<bool> is_draining_ = false;
  std::atomic<bool> is_over_ = false;
  spinlock asking_lock_;
  intrusive_list<errand> asking_;
  event asked_;
};

}  // namespace weft::http::detail
