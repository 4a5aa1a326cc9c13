// Lets another event loop drive a single-threaded scheduler: one descriptor that is readable
// whenever there is something to run.
#pragma once

#include <weft/io/driver/internal/descriptor.h>

namespace weft::detail {

class epoll_poller;
class inline_driver;
class scheduler;

class host_loop {
 public:
  explicit host_loop(scheduler& driven);

  [[nodiscard]] int descriptor() const noexcept { return epoll_.get(); }
  void run_ready();

 private:
  inline_driver& driver_;
  epoll_poller& poller_;
  owned_descriptor epoll_;
};

}  // namespace weft::detail
