// Makes a file_call: as blocking() would, but for a small read of what is cached, which the G
// makes.
//
// A file is never waited for, so its calls stay out of the endpoint's lanes and run side by side.
// Cancellation: a call that the kernel has begun is waited for, and its result given.
#pragma once

#include <cstddef>

#include <weft/io/fs/internal/file_call.h>
#include <weft/sched/executor/internal/blocking_call.h>

namespace weft::detail {

class [[nodiscard("it must be awaited")]] file_operation final : public blocking_call {
 public:
  explicit file_operation(const file_call& call) noexcept : call_(call) {}

  // Outside any G, in place of start().
  void call_alone() noexcept { invoke(); }
  // Gives a descriptor for an open, otherwise 0; or a negated errno.
  result<int> finish() const noexcept;
  // How many bytes it has read or written, also if it failed.
  [[nodiscard]] std::size_t moved() const noexcept { return moved_; }

 private:
  bool enlist() override;
  void invoke() noexcept override;
  void fail(failure error) noexcept override;
  void request_stop() noexcept override {}
  [[nodiscard]] const char* waits_for() const noexcept override { return "a file"; }
  [[nodiscard]] call_history& history() const noexcept override;

  // True if the read or write is over with that many more bytes.
  bool advance(std::size_t count) noexcept;

  file_call call_;  // what is left of it
  std::size_t moved_ = 0;
  int outcome_ = 0;
};

}  // namespace weft::detail
