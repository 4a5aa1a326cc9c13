// The backend of a real runtime: it chooses between io_uring and epoll.
#pragma once

#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/executor/options.h>

namespace weft::detail {

class kernel_backend final : public io_backend {
 public:
  kernel_backend(io_kind wanted, unsigned ring_entries);

  [[nodiscard]] std::string_view name() const noexcept override;
  [[nodiscard]] io_system& system() const noexcept override { return kernel_system(); }

  // The first call settles an `automatic` choice.
  std::unique_ptr<poller> make_poller() override;

 private:
  const bool may_fall_back_;
  const unsigned ring_entries_;
  io_kind chosen_;
};

}  // namespace weft::detail
