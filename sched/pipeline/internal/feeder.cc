#include <weft/sched/pipeline/internal/feeder.h>

#include <weft/sched/cancel/shield.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/sync/spinlock.h>

namespace weft::detail {

task<> crew::run(std::function<task<>(crew&)> body) {
  crew self;
  co_await with_scope([&](scope& members) {
    self.scope_ = &members;
    return body(self);
  });
  if (self.cut_short_.load(std::memory_order_relaxed)) throw cancelled{};
}

task<> crew::watch(task<> work) {
  const failure failed = co_await failure_of(std::move(work));
  if (failed.is_error()) failed.raise();
  if (!failed) co_return;
  cut_short_.store(true, std::memory_order_relaxed);
  scope_->cancel();
}

// Reaches through a feeder's shield, to the scope inside it.
class feeder_stopper {
 public:
  static task<> run(std::shared_ptr<feeder_stopper> self, task<> work) {
    const auto body = [&](scope& inside) -> task<> {
      self->attach(&inside);
      const failure ended = co_await failure_of(std::move(work));
      self->attach(nullptr);
      if (ended) ended.raise();
    };
    co_await shield(with_scope(body));
  }

  void stop() noexcept {
    const spin_guard hold(lock_);
    stopped_ = true;
    if (scope_ != nullptr) scope_->cancel();
  }

 private:
  void attach(scope* to) noexcept {
    const spin_guard hold(lock_);
    scope_ = to;
    if (stopped_ && scope_ != nullptr) scope_->cancel();
  }

  spinlock lock_;
  bool stopped_ = false;
  scope* scope_ = nullptr;
};

running_feeder::running_feeder(task<> work)
    : stopper_(std::make_shared<feeder_stopper>()),
      handle_(go(feeder_stopper::run(stopper_, std::move(work)))) {}

void running_feeder::cancel() noexcept {
  if (stopper_)
    stopper_->stop();
  else if (handle_)
    handle_.cancel();
}

task<> running_feeder::join(bool drained) {
  if (!drained) cancel();
  failure ended = co_await failure_of(shield(handle_));
  // Behind its shield, the feeder could not tell that it was about to be cancelled.
  if (ended && (drained || ended.is_error())) cancelled_with_sender(std::move(ended)).raise();
}

}  // namespace weft::detail
