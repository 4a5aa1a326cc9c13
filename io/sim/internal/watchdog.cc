#include <weft/io/sim/internal/watchdog.h>

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include <weft/sched/diagnostics.h>
#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/internal/process.h>

namespace weft::detail {
namespace {

using steady = std::chrono::steady_clock;

constinit thread_local watchdog* of_this_thread = nullptr;

}  // namespace

struct watchdog::shared {
  void keep_watch() {
    std::unique_lock held(mutex);
    while (!ended) {
      if (watched == nullptr || steady::now() < due) {
        // Nothing wakes it for a new run, which is due no sooner than this.
        changed.wait_until(held, watched != nullptr ? due : duration(limit).after(steady::now()));
      } else if (verdict.empty()) {
        verdict = fmt::format("weft: the test has not ended after {:g} s of real time\n{}",
                              std::chrono::duration<double>(limit).count(), dump(*watched));
        observer::of(*watched).cancel_all();
        due = duration(std::max<steady::duration>(limit, std::chrono::seconds(5))).after(due);
      } else {
        die((verdict + "\nweft: and it cannot be cancelled").c_str());
      }
    }
  }

  const std::chrono::nanoseconds limit;
  std::mutex mutex;
  std::condition_variable changed;
  scheduler* watched = nullptr;
  time_point due;
  std::string verdict;
  bool ended = false;
  std::thread thread;
};

watchdog::watchdog(std::chrono::nanoseconds limit) : shared_(new shared{limit}), outer_(nullptr) {
  if (limit.count() <= 0) throw std::invalid_argument("weft: real_time_limit must be positive");
  shared_->thread = std::thread(&shared::keep_watch, shared_.get());
  outer_ = std::exchange(of_this_thread, this);
}

watchdog::~watchdog() {
  of_this_thread = outer_;
  {
    const std::lock_guard held(shared_->mutex);
    shared_->ended = true;
  }
  shared_->changed.notify_one();
  shared_->thread.join();
}

std::string watchdog::verdict() const {
  const std::lock_guard held(shared_->mutex);
  return shared_->verdict;
}

watchdog::watch::watch(scheduler& watched) {
  if (of_this_thread == nullptr) return;
  shared& dog = *of_this_thread->shared_;
  const std::lock_guard held(dog.mutex);
  dog.watched = &watched;
  dog.due = duration(dog.limit).after(steady::now());
}

watchdog::watch::~watch() {
  if (of_this_thread == nullptr) return;
  const std::lock_guard held(of_this_thread->shared_->mutex);
  of_this_thread->shared_->watched = nullptr;
}

}  // namespace weft::detail
