// The operations that a stream's read, write and write_all return. <weft/io/tcp_stream.h> has their
// contracts.
#pragma once

#include <cstddef>

#include <weft/io/buffer.h>
#include <weft/io/internal/endpoint.h>

namespace weft {

class [[nodiscard]] read_operation final : public detail::io_operation {
 public:
  read_operation(detail::endpoint_ref from, mutable_buffer into);
  result<std::size_t> finish();

 private:
  bool enlist() override;
};

class [[nodiscard]] write_operation final : public detail::io_operation {
 public:
  write_operation(detail::endpoint_ref to, const_buffer bytes);
  result<std::size_t> finish();

 private:
  bool enlist() override { return false; }
};

class [[nodiscard]] write_all_operation final : public detail::io_operation {
 public:
  write_all_operation(detail::endpoint_ref to, const_buffer bytes, std::size_t* written);
  result<> finish();

 private:
  bool enlist() override;
  bool progress(int outcome) noexcept override;
  [[nodiscard]] bool left_half_done() const noexcept override {
    return sent_ != 0 && sent_ != bytes_.size();
  }
  void aim() noexcept;

  const_buffer bytes_;
  std::size_t sent_ = 0;
  std::size_t* written_;
};

}  // namespace weft
