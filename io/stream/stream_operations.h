// The operations that read, write and write_all return on sockets and pipes.
// <weft/io/net/stream_socket.h> has their contracts, and <weft/io/net/socket.h> errors, threads and
// lifetimes.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <weft/io/driver/internal/endpoint.h>
#include <weft/io/stream/buffer.h>

namespace weft {

namespace detail {

// A read, whose buffer is to be given by the time of the attempt.
class receiving : public io_operation {
 public:
  result<std::size_t> finish();

 protected:
  explicit receiving(endpoint_ref from) : io_operation(std::move(from), action::receive) {}
  receiving(receiving&&) noexcept = default;
  ~receiving() = default;

  void use(mutable_buffer into) noexcept;
  bool enlist() override;
};

// Describes `parts`, less the first `skipped` bytes of the first, as far as `into` and one call go.
// Gives how many bytes that is.
std::uint32_t describe_parts(std::span<const const_buffer> parts, std::size_t skipped,
                             std::span<iovec> into, msghdr& message) noexcept;

}  // namespace detail

class [[nodiscard("it must be awaited")]] read_operation final : public detail::receiving {
 public:
  read_operation(detail::endpoint_ref from, mutable_buffer into);

 private:
  bool enlist() override;
};

class [[nodiscard("it must be awaited")]] write_operation final : public detail::io_operation {
 public:
  write_operation(detail::endpoint_ref to, const_buffer bytes);
  result<std::size_t> finish();

 private:
  bool enlist() override { return false; }
};

class [[nodiscard("it must be awaited")]] write_all_operation final : public detail::io_operation {
 public:
  write_all_operation(detail::endpoint_ref to, const_buffer bytes, std::size_t* written);
  result<> finish();

 private:
  bool enlist() override;
  bool progress(int outcome) noexcept override;
  [[nodiscard]] bool left_half_done() const noexcept override {
    return sent_ != 0 && sent_ != bytes_.size();
  }
  void prepare_rest() noexcept;

  const_buffer bytes_;
  std::size_t sent_ = 0;
  std::size_t* written_;
};

class [[nodiscard("it must be awaited")]] write_parts_operation final
    : public detail::io_operation {
 public:
  write_parts_operation(detail::endpoint_ref to, std::span<const const_buffer> parts);
  result<> finish();

 private:
  bool enlist() override;
  bool progress(int outcome) noexcept override;
  [[nodiscard]] bool left_half_done() const noexcept override {
    return begun_ && message_.msg_iovlen != 0;
  }
  void prepare_rest() noexcept;

  std::span<const const_buffer> parts_;
  std::size_t part_ = 0;
  std::size_t offset_ = 0;  // of the next byte, from the start of that part
  bool begun_ = false;
  msghdr message_{};
  std::array<iovec, 32> batch_{};
};

}  // namespace weft
