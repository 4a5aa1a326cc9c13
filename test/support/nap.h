// An operation that parks its strand once, as any real wait would, and needs no runtime.
#pragma once

#include <weft/core/task/operation.h>

namespace weft::test {

class nap {
 public:
  nap() = default;
  explicit nap(failure ends_with) : ends_with_(std::move(ends_with)) {}

  static bool start(strand& self) {
    self.paused = strand::pause::park;
    self.wake();
    return false;
  }
  [[nodiscard]] result<> finish() const { return ends_with_ ? ends_with_ : result<>(); }

 private:
  failure ends_with_;
};

}  // namespace weft::test
