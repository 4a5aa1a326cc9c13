// What simulated sockets share: a host, a port, and options. Calls give a negated errno if they
// fail, and the same one as Linux would.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include <weft/io/driver/internal/request.h>
#include <weft/io/net/address.h>
#include <weft/sched/time/clock.h>

namespace weft::detail::simulated {

class world;
struct host_state;

class sim_socket {
 public:
  sim_socket(world& in, host_state& on, int number, int family, int type) noexcept;
  sim_socket(const sim_socket&) = delete;
  sim_socket& operator=(const sim_socket&) = delete;
  virtual ~sim_socket() = default;

  int bind(const address& wanted);
  virtual int listen(int backlog);
  virtual int connect(const address& remote);
  virtual int shutdown(int how);
  virtual int attempt(request& wanted) = 0;

  int set_option(int level, int name, const void* value, unsigned size);
  int get_option(int level, int name, int& value) noexcept;
  [[nodiscard]] address local_address() const noexcept { return shown(local_); }

  // Its handle is closed.
  void release();
  // Its process is dead: it is closed, although its handle lives on for a while.
  void sever();
  // Its host has lost power: it sends nothing more.
  virtual void vanish() noexcept {}
  virtual void network_changed() {}

  [[nodiscard]] bool is_severed() const noexcept { return severed_at_ != time_point::max(); }
  // What a request on a severed socket gives.
  [[nodiscard]] int severed_outcome() const noexcept;
  [[nodiscard]] bool is_spent() const noexcept { return closed_ && !has_handle && !is_sending(); }

  host_state& host;
  const int number;
  bool has_handle = false;

 protected:
  // Called once.
  virtual void close() {}
  [[nodiscard]] virtual bool is_sending() const noexcept { return false; }
  [[nodiscard]] virtual bool is_connected_stream() const noexcept { return false; }

  void note_change();
  // Calls `event` at that time, if the socket is still there.
  void at(time_point due, std::function<void()> event);

  [[nodiscard]] int option(int level, int name, int otherwise = 0) const noexcept;
  [[nodiscard]] std::size_t buffer_size(int name) const noexcept;
  // As this socket's family writes it.
  [[nodiscard]] address shown(const address& any) const noexcept;

  // Finds the way to `remote`, which it puts in the network's form, and binds if need be.
  int find_way(address& remote, host_state*& to, address& source);
  // The socket of that type on `to` that takes what `source` sends to `target`, or null.
  static sim_socket* receiver(const world& in, int type, host_state& to, const address& target,
                              const address& source);

  world& world_;
  const int family_;
  const int type_;
  address local_;
  int error_ = 0;  // SO_ERROR
  bool closed_ = false;
  std::map<std::pair<int, int>, int> options_;

 private:
  [[nodiscard]] bool covers(const address& target) const noexcept;
  [[nodiscard]] bool is_free(const address& wanted) noexcept;
  void close_once();

  bool bound_ = false;
  time_point severed_at_ = time_point::max();
};

}  // namespace weft::detail::simulated
