// Runs an awaitable with no runtime, for the tests of core/.
#pragma once

#include <semaphore>
#include <utility>

#include <weft/core/task/task.h>

namespace weft::test {

class bare_strand final : public strand {
 public:
  void wake() noexcept override { woken_.release(); }

  void run_to_end() {
    strand* const outer = std::exchange(detail::my_thread().running, this);
    for (advance(); paused != pause::end; advance()) woken_.acquire();
    locals.clear();
    detail::my_thread().running = outer;
  }

 private:
  void step() noexcept override { paused = pause::end; }
  std::binary_semaphore woken_{0};
};

template <returnable T>
T drive(task<T> work) {
  bare_strand self;
  work.start(self);
  self.run_to_end();
  return work.finish().value();
}

}  // namespace weft::test
