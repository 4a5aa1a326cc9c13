// What a poller is asked to do, in terms that io_uring, epoll and a simulation all understand.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::detail {

// A socket or file of an io_system. Only that system, and its pollers, know what the number means.
enum class handle : int {};

class request {
 public:
  enum class action : std::uint8_t {
    receive,   // into `data`; gives a count
    send,      // from `data`; gives a count
    accept,    // gives a handle; the peer's sockaddr goes to `data`, and its size to `size`
    readable,  // gives 0
    writable,  // gives 0
  };

  // On the poller's P, with a result or a negated errno. True asks for the request to be made
  // again, as it now stands. After false, the poller does not touch it.
  virtual bool complete(int outcome) noexcept = 0;

  [[nodiscard]] bool is_output() const noexcept {
    return what == action::send || what == action::writable;
  }

  action what = action::receive;
  bool expect_wait = false;  // trying before the handle is ready would probably be wasted
  handle target{};
  void* data = nullptr;
  std::uint32_t size = 0;

 protected:
  request() = default;
  request(request&&) noexcept = default;
  ~request() = default;
};

}  // namespace weft::detail
