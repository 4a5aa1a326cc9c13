// An arm that loses a select must be gone at once, but a request ends only through its poller. So
// the request belongs to a G of its own, the watch, which shares nothing with the arm but a pointer
// under a lock. The arm leaves by clearing that, and tells the watch to give up.
//
// The watch is shielded, since the arm may be: only the arm decides when the wait is over. Outside
// a select the G can wait for its own request, and there is no watch.
#include <weft/io/driver/readiness.h>

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>

#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/internal/machine.h>

namespace weft {
namespace detail {
namespace {

endpoint_ref borrow_descriptor(int descriptor) {
  std::string label = fmt::format("descriptor {}", descriptor);
  if (fcntl(descriptor, F_GETFD) < 0) io_failure("wait for", label, -EBADF).raise();
  return endpoint_ref::borrow(kernel_system(), handle{descriptor}, std::move(label));
}

}  // namespace

class readiness_watch final : public io_operation {
 public:
  explicit readiness_watch(readiness_wait& arm) : io_operation(arm.on_, arm.wanted_), arm_(&arm) {
    expect_wait = true;
  }

  static task<> run(std::shared_ptr<readiness_watch> own) {
    for (bool over = false; !over;) over = own->tell(co_await shield(*own));
  }

  result<int> finish() {
    succeeded();
    return result<int>(std::in_place, outcome_);
  }

  // False if the arm has been taken.
  bool leave() noexcept {
    {
      const spin_guard hold(lock_);
      if (std::exchange(arm_, nullptr) == nullptr) return false;
    }
    give_up();
    return true;
  }

 private:
  bool enlist() override { return false; }

  bool hold_target() noexcept override {
    if (!on_->is_borrowed) return true;
    lock_.lock();
    if (arm_ != nullptr) return true;
    lock_.unlock();
    return false;
  }
  void release_target() noexcept override {
    if (on_->is_borrowed) lock_.unlock();
  }

  // False if it is to wait again.
  bool tell(int outcome) noexcept {
    using offer = readiness_wait::offer;
    readiness_wait* winner = nullptr;
    {
      const spin_guard hold(lock_);
      if (arm_ == nullptr) return true;
      arm_->outcome_ = outcome;
      const offer made = arm_->take();
      if (made == offer::not_ready) return false;
      if (made == offer::taken) winner = arm_;
      arm_ = nullptr;
    }
    const last_word then_it_ends;
    if (winner != nullptr) winner->wake();
    return true;
  }

  spinlock lock_;
  readiness_wait* arm_;
};

readiness_wait::readiness_wait(endpoint_ref on, request::action wanted)
    : on_(std::move(on)), wanted_(wanted) {
  static_cast<void>(*on_);
}

bool readiness_wait::poll() {
  polled_ = true;
  outcome_ = on_->attempt_now(wanted_);
  return outcome_ != -EAGAIN && take() == offer::taken;
}

bool readiness_wait::enlist() {
  if (!polled_ && poll()) return true;
  watch_ = std::make_shared<readiness_watch>(*this);
  // Unless another arm wins meanwhile, and then the watch has only to end.
  const last_word then_it_parks;
  go(readiness_watch::run(watch_));
  return false;
}

bool readiness_wait::withdraw() noexcept { return watch_->leave(); }

failure readiness_wait::explain() const {
  if (was_cancelled()) return failure::cancellation();
  return outcome_ < 0 ? on_->describe("wait for", outcome_) : failure();
}

bool readiness_request::enlist() {
  expect_wait = true;
  if (on_->is_connection && !is_output() && on_->drained.load(std::memory_order_relaxed))
    return false;
  // Also, epoll refuses what is always ready, such as a file on a disk.
  outcome_ = on_->attempt_now(what);
  return outcome_ != -EAGAIN;
}

result<> readiness_request::finish() {
  if (!succeeded()) return explain("wait for");
  if (!is_output()) on_->drained.store(false, std::memory_order_relaxed);
  return {};
}

}  // namespace detail

bool ready_operation::start(strand& self) { return alone_.emplace(on_, wanted_).start(self); }

result<> ready_operation::finish() {
  if (!alone_) return explain();
  result<> outcome = alone_->finish();
  alone_.reset();
  return outcome;
}

ready_operation readable(int descriptor) {
  return ready_operation::to_read(detail::borrow_descriptor(descriptor));
}

ready_operation writable(int descriptor) {
  return ready_operation::to_write(detail::borrow_descriptor(descriptor));
}

}  // namespace weft
