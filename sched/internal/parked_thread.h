// A thread that runs a function and then sleeps until this object goes. It is for state that the
// kernel ties to a thread, such as a signal mask or the parenthood of a child: an M can retire at
// any time.
//
// It inherits from the thread that makes it, but starts with every signal blocked.
#pragma once

#include <functional>
#include <memory>

namespace weft::detail {

class parked_thread {
 public:
  // Returns once `first` has, which must not throw. Throws std::system_error if there is no thread
  // to be had.
  explicit parked_thread(const std::function<void()>& first);
  parked_thread(const parked_thread&) = delete;
  parked_thread& operator=(const parked_thread&) = delete;
  ~parked_thread();

  // Has it run another such function. For one caller at a time.
  void run(const std::function<void()>& next);

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace weft::detail
