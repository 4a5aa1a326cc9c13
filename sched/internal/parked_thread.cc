#include <weft/sched/internal/parked_thread.h>

#include <pthread.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <tuple>

#include <weft/sched/internal/process.h>
#include <weft/sched/internal/signals.h>

namespace weft::detail {

// A condition variable, and no future: under TSan a thread runs no signal handler while it sleeps
// in a call that TSan does not know.
struct parked_thread::state {
  enum class phase : std::uint8_t { running, parked, released };

  void enter(phase next) {
    const std::lock_guard hold(mutex);
    present = next;
    changed.notify_all();
  }
  phase wait_while(phase old) {
    std::unique_lock hold(mutex);
    changed.wait(hold, [&] { return present != old; });
    return present;
  }

  process_mark process;
  std::mutex mutex;
  std::condition_variable changed;
  phase present = phase::running;
  const std::function<void()>* function = nullptr;
  std::thread thread;
};

parked_thread::parked_thread(const std::function<void()>& first)
    : state_(std::make_unique<state>()) {
  state_->function = &first;
  {
    const all_signals_blocked inherited;
    state_->thread = std::thread([&shared = *state_] {
      pthread_setname_np(pthread_self(), "weft parked");
      do {
        (*shared.function)();
        shared.enter(state::phase::parked);
      } while (shared.wait_while(state::phase::parked) != state::phase::released);
    });
  }
  state_->wait_while(state::phase::running);
}

void parked_thread::run(const std::function<void()>& next) {
  state_->function = &next;
  state_->enter(state::phase::running);
  state_->wait_while(state::phase::running);
}

parked_thread::~parked_thread() {
  // A child of fork() has no such thread, and a std::thread cannot be destroyed without one.
  if (state_->process.forked()) {
    std::ignore = state_.release();
    return;
  }
  state_->enter(state::phase::released);
  state_->thread.join();
}

}  // namespace weft::detail
