// memory_stream: two connected streams in memory, for tests and for Gs that talk in bytes. They use
// no descriptor and no poller. <weft/io/stream/stream.h> has the contract.
//
//   auto [client, server] = weft::memory_stream::pair();
//
// Errors: EPIPE for a write after shutdown() or the peer's close(), and EBADF after its own.
// Threads: any G or thread, also several at once, who are served in turn.
// Lifetimes: operations that have been made outlive it, and then fail as closed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/io/stream/stream.h>
#include <weft/sched/select_arm.h>

namespace weft {

namespace detail {

class memory_pipe;

class memory_transfer : public select_arm {
 public:
  enum class kind : std::uint8_t { readable, read, write, write_all };

  memory_transfer(std::shared_ptr<memory_pipe> through, kind what, const_buffer bytes);
  [[nodiscard]] const char* waits_for() const noexcept override { return "a stream in memory"; }

 protected:
  memory_transfer(memory_transfer&&) noexcept = default;
  ~memory_transfer() = default;
  result<std::size_t> conclude();

 private:
  friend memory_pipe;
  bool poll() final;
  // Only readable() is an arm, and its poll() has no effect.
  bool is_ready() noexcept final { return poll(); }
  bool took_nothing() noexcept final { return poll(); }
  bool enlist() final;
  bool withdraw() noexcept final;

  std::shared_ptr<memory_pipe> through_;
  const_buffer bytes_;
  std::size_t done_ = 0;
  int error_ = 0;
  kind what_;
  bool queued_ = false;
};

// A read or a write takes effect before it could claim, so it hides that it is a select_arm.
template <returnable T>
class [[nodiscard("it must be awaited")]] memory_operation final : memory_transfer {
 public:
  memory_operation(std::shared_ptr<memory_pipe> through, memory_transfer::kind what,
                   const_buffer bytes)
      : memory_transfer(std::move(through), what, bytes) {}
  using memory_transfer::start;
  result<T> finish() {
    result<std::size_t> count = conclude();
    if constexpr (!std::is_void_v<T>)
      return count;
    else
      return count ? result<>() : std::move(count).failure();
  }
};

class [[nodiscard("it must be awaited")]] memory_readable final : public memory_transfer {
 public:
  explicit memory_readable(std::shared_ptr<memory_pipe> through)
      : memory_transfer(std::move(through), kind::readable, {}) {}
  result<> finish() {
    result<std::size_t> count = conclude();
    return count ? result<>() : std::move(count).failure();
  }
};

}  // namespace detail

class memory_stream {
  using kind = detail::memory_transfer::kind;

 public:
  // Each direction holds `capacity` bytes before its writer waits. Zero throws
  // std::invalid_argument.
  static std::pair<memory_stream, memory_stream> pair(std::size_t capacity = 64 * 1024);

  // Like one that was moved from: using it throws std::logic_error.
  memory_stream() = default;
  memory_stream(memory_stream&&) noexcept = default;
  memory_stream& operator=(memory_stream&& other) noexcept;
  ~memory_stream() { close(); }

  detail::memory_operation<std::size_t> read(mutable_buffer into) {
    return {in_, kind::read, into};
  }
  // Ends when a read would not wait. select() takes it.
  detail::memory_readable readable() { return detail::memory_readable(in_); }

  detail::memory_operation<std::size_t> write(const_buffer bytes) {
    return {out_, kind::write, bytes};
  }
  detail::memory_operation<void> write_all(const_buffer bytes) {
    return {out_, kind::write_all, bytes};
  }

  void shutdown();
  void close() noexcept;

 private:
  std::shared_ptr<detail::memory_pipe> in_;
  std::shared_ptr<detail::memory_pipe> out_;
};

}  // namespace weft
