// An open socket, pipe or file, and the operations that are waiting on it.
//
// Rules:
// 1. The handle is closed only when close() has been called and no operation or call is using it.
//    Otherwise a request that is still queued could meet whatever took the number next.
// 2. Operations queue in two lanes, input and output. Only the first in each is in flight; the
//    others are held by their own Ps' pollers until it ends. That keeps messages whole.
// 3. An operation always ends through its poller, so the kernel is done with the buffer by then.
// 4. Closing can take long, so a poller leaves it to the G that it wakes.
// 5. Its owner and each operation hold a reference, so the owner may be destroyed at any time.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/driver/internal/request.h>
#include <weft/io/net/address.h>
#include <weft/sched/internal/process.h>
#include <weft/sched/waiter.h>

namespace weft::detail {

class endpoint;
class io_poller;
class io_system;

// How often this process and its ancestors have called fork() since the first call of this.
std::uint32_t fork_count() noexcept;

// Which calls move a handle's bytes.
enum class medium : std::uint8_t {
  socket,
  pipe,         // or a terminal
  shared_pipe,  // one that blocks: see request::may_block
  file,         // it has no lanes: see file_operation.h
};

class endpoint_ref {
 public:
  endpoint_ref() = default;
  // `name` is what its errors say: a stream's peer, or a listener's own address.
  endpoint_ref(io_system& system, handle opened, const address& name);
  // For what has no IP address: `label` is what its errors say.
  endpoint_ref(io_system& system, handle opened, std::string label, medium kind = medium::socket);
  // For a handle that stays someone else's. Nothing may close the endpoint.
  static endpoint_ref borrow(io_system& system, handle foreign, std::string label);
  endpoint_ref(const endpoint_ref& other) noexcept;
  endpoint_ref(endpoint_ref&& other) noexcept : shared_(std::exchange(other.shared_, nullptr)) {}
  endpoint_ref& operator=(endpoint_ref other) noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~endpoint_ref() {
    if (shared_ != nullptr) drop();
  }

  explicit operator bool() const noexcept { return shared_ != nullptr; }
  // Throws std::logic_error if it is empty.
  endpoint& operator*() const {
    if (shared_ == nullptr) [[unlikely]]
      throw_misuse("weft: the socket, pipe or file is empty, or was moved from");
    return *shared_;
  }
  endpoint* operator->() const { return &**this; }

 private:
  void drop() noexcept;
  endpoint* shared_ = nullptr;
};

// The reference that a socket object holds: it closes the endpoint when it goes.
class endpoint_owner {
 public:
  endpoint_owner() = default;
  explicit endpoint_owner(endpoint_ref owned) noexcept : ref(std::move(owned)) {}
  endpoint_owner(endpoint_owner&&) noexcept = default;
  endpoint_owner& operator=(endpoint_owner&& other) noexcept {
    endpoint_owner replaced(std::move(other));
    std::swap(ref, replaced.ref);
    return *this;
  }
  ~endpoint_owner() { close(); }
  void close() const noexcept;

  endpoint_ref ref;
};

class io_operation : public waiter, protected request {
 public:
  bool start(strand& self) { return begin(self, strand::pause::arm); }

 protected:
  // On a pipe, a socket's action becomes its twin.
  io_operation(endpoint_ref on, action wanted);
  io_operation(io_operation&&) noexcept = default;
  ~io_operation() = default;

  // Sees each outcome, under the endpoint's lock. True makes the request again.
  virtual bool progress(int /*outcome*/) noexcept { return false; }
  // Whether it has ended with part of a message sent.
  [[nodiscard]] virtual bool left_half_done() const noexcept { return false; }

  // From any thread, at any time: ends this wait and every later one with -ECANCELED.
  void give_up() noexcept;

  // Every finish() calls this first.
  bool succeeded() noexcept;
  // Why not, for an operation of this name.
  [[nodiscard]] failure explain(std::string_view name) const;

  endpoint_ref on_;
  int outcome_ = 0;

 private:
  friend endpoint;
  void arm(machine& runner) noexcept final;
  bool withdraw() noexcept final;
  bool complete(int outcome) noexcept final;
  void note_frozen_poll() noexcept final;
  [[nodiscard]] const char* waits_for() const noexcept override;
  [[nodiscard]] std::string subject() const final;

  io_poller* keeper_ = nullptr;  // null unless it is in a lane
  std::uint64_t ticket_ = 0;
  bool withdrawn_ = false;
  bool given_up_ = false;
  bool pins_handle_ = false;
};

class endpoint {
 public:
  // Outcomes of weft's own, beside the negated errnos.
  static constexpr int is_closed = -5000, is_broken = -5001;

  endpoint(io_system& system, handle opened, const address& name) noexcept;

  // From any thread. May be repeated, and then gives false.
  bool close() noexcept;

  // Makes a call that does not wait, while the handle cannot be closed.
  template <std::invocable<io_system&, handle> Call>
  int use(Call call) noexcept {
    if (!pin()) return is_closed;
    const int outcome = call(system, handle_);
    unpin();
    return outcome;
  }
  // The same, but a failure is thrown.
  template <std::invocable<io_system&, handle> Call>
  int use_or_throw(std::string_view operation, Call call) {
    const int outcome = use(call);
    if (outcome < 0) describe(operation, outcome).raise();
    return outcome;
  }

  // Does what needs no wait, as io_system::attempt, and takes no turn in a lane.
  int attempt_now(request::action wanted, void* data = nullptr, std::uint32_t size = 0) noexcept;

  // Keeps the handle open until unpin(), for a call that waits outside the lanes. False if closed.
  [[nodiscard]] bool pin() noexcept;
  void unpin() noexcept;
  [[nodiscard]] handle pinned() const noexcept { return handle_; }

  // What closing a connection needs to know: see linger.h.
  struct usage_state {
    bool has_output;    // something was written, and the stream has not been given up
    bool cut_short;     // part of a message was sent
    bool peer_is_done;  // a read has met the end, or a transfer an error
    bool reading;
    bool writing;
  };
  [[nodiscard]] usage_state usage() noexcept;
  // For a write that is made outside the lanes.
  void note_output() noexcept;
  // Has later writes fail, as after a write_all that was cut short.
  void cut_output_short() noexcept;
  // Gives up what was written: closing will not wait for it.
  void abandon_output() noexcept;
  // Whether a library or another process may have the connection too.
  [[nodiscard]] bool is_shared() const noexcept {
    return handle_given_out.load(std::memory_order_relaxed) || forks_before != fork_count();
  }
  [[nodiscard]] bool is_tcp() const noexcept { return is_connection && label.empty(); }

  [[nodiscard]] std::string where() const { return label.empty() ? name.to_string() : label; }
  [[nodiscard]] failure describe(std::string_view operation, int outcome) const;

  io_system& system;
  address name;
  std::string label;
  medium kind = medium::socket;
  bool is_borrowed = false;
  // Whether the last input emptied the kernel's queue.
  std::atomic<bool> drained{false};

  // These are for a TCP or Unix stream.
  bool is_connection = false;
  std::atomic<bool> write_shut{false};
  std::atomic<bool> handle_given_out{false};
  process_mark opener;
  std::uint32_t forks_before = 0;
  // How many of the last bytes written hold nothing of the user's, such as TLS's close_notify.
  std::atomic<std::uint32_t> trailer_size{0};

 private:
  friend endpoint_ref;
  friend io_operation;

  // Unlocks, and closes the handle if its time has come.
  void unlock() noexcept;
  static void cancel_all(const intrusive_list<io_operation>& lane) noexcept;

  const handle handle_;
  std::atomic<std::uint32_t> references_{1};
  spinlock lock_;
  bool closing_ = false;
  bool closed_ = false;
  bool broken_ = false;  // a write_all was cut short
  bool wrote_ = false;
  bool abandoned_ = false;
  bool peer_is_done_ = false;
  bool may_be_in_frozen_ring_ = false;
  std::uint32_t pins_ = 0;
  std::array<intrusive_list<io_operation>, 2> lanes_;
};

inline bool io_operation::succeeded() noexcept {
  if (pins_handle_) [[unlikely]] {
    pins_handle_ = false;
    on_->unpin();
  }
  return !was_cancelled() && outcome_ >= 0;
}

// A std::system_error such as "connect 127.0.0.1:80: Connection refused".
failure io_failure(std::string_view operation, const address& where, int outcome);
failure io_failure(std::string_view operation, std::string_view where, int outcome);

// A path as errors show it. One that holds a NUL throws std::invalid_argument.
std::string path_label(std::string_view path);

}  // namespace weft::detail
