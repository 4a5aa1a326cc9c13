#include <weft/sched/pipeline/internal/feeder.h>

#include <weft/sched/shield.h>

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

task<> running_feeder::join(bool drained, failure so_far) {
  if (!drained) handle_.cancel();
  failure ended = co_await failure_of(shield(handle_));
  if (drained || ended.is_error()) so_far.merge(std::move(ended));
  if (so_far) so_far.raise();
}

}  // namespace weft::detail
