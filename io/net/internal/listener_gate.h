// Closing a listener resets the connections that the kernel has queued, whose clients may have sent
// a request already, and those whose handshake is under way. So a server that stops first has new
// clients refused, then empties the queue, and closes last.
#pragma once

#include <atomic>
#include <memory>

#include <weft/io/driver/internal/endpoint.h>

namespace weft::detail {

class listener_gate {
 public:
  // For a listener that is empty.
  listener_gate() = default;
  // Along with the listener.
  static listener_gate make();

  // Before accepting.
  void note_use(const endpoint& listener) const noexcept {
    if (listener.opener.forked() && used_by_child_) *used_by_child_ = true;
  }

  // For good. It does nothing if another process may be serving the same socket, or if the kernel
  // declines. True if handshakes may still join the queue.
  [[nodiscard]] bool refuse_new_clients(endpoint& listener) const noexcept;

 private:
  // In memory that children of fork() share. Null if none could be had.
  std::shared_ptr<std::atomic<bool>> used_by_child_;
};

}  // namespace weft::detail
