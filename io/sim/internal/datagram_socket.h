// A simulated UDP socket. Sending never waits; what a full buffer cannot take is lost.
#pragma once

#include <deque>
#include <string>

#include <weft/io/sim/internal/sim_socket.h>

namespace weft::detail::simulated {

class datagram_socket final : public sim_socket {
 public:
  datagram_socket(world& in, host_state& on, int number, int family) noexcept;

  int connect(const address& remote) override;
  int attempt(request& wanted) override;

 private:
  struct datagram {
    address source;
    std::string bytes;
  };

  int send(const request& wanted);
  int receive(const request& wanted);
  // False if it is not for this socket.
  bool take(const datagram& arrived);

  address remote_;  // if it is connected
  std::deque<datagram> inbox_;
  std::size_t used_ = 0;  // of the buffer
};

}  // namespace weft::detail::simulated
