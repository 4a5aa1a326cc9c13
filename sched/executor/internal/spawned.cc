#include <weft/sched/executor/internal/spawned.h>

#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

// Left with a G that failed, because its handle may be dropped after the runtime has gone.
struct sink_reference final : local {
  static constexpr char key = 0;
  explicit sink_reference(std::shared_ptr<error_sink> sink) : local(&key), sink(std::move(sink)) {}
  std::shared_ptr<error_sink> sink;
};

}  // namespace

void spawned::launch(const placement& where, std::source_location from) {
  WEFT_THIS_THREAD();
  std::unique_ptr<spawned> until_queued(this);
  origin = from;
  watcher_ = where.watcher;
  locals.inherit_from(current_strand() != nullptr ? current_strand()->locals : current_locals());

  machine* const self = machine::here;
  if (self == nullptr || (where.home != nullptr && where.home != &self->home)) [[unlikely]] {
    launch_from_outside(where);
  } else {
    home = &self->home;
    const routine* const running = self->running();
    const routine* const creator =
        running != nullptr && running == current_strand() ? running : self->calling_for;
    in_handler = creator != nullptr && creator->in_handler;
    node.open(where.parent != nullptr ? *where.parent : self->last_processor().root);
    if (watcher_ != nullptr) watcher_->child_started();
    cancels.begin(self->counted.spawned.get() + self->index * 97);
    self->counted.spawned.add();
    self->push_back(*this);
  }
  (void)until_queued.release();  // NOLINT(bugprone-unused-return-value): it owns itself now.
}

void spawned::launch_from_outside(const placement& where) {
  home = where.home != nullptr ? where.home : &scheduler::current("go");
  home->check_process();
  node.open(where.parent != nullptr ? *where.parent : home->processors()[0]->root);
  // A scope keeps its runtime from ending, so only run() can be left with a child that never was.
  if (watcher_ != nullptr) watcher_->child_started();
  if (!home->admit(*this)) throw_misuse("weft::runtime: it has shut down, and starts no more Gs");
}

bool spawned::enlist_joiner(waiter& joiner) {
  const spin_guard hold(lock_);
  if (done_.load(std::memory_order_relaxed)) return joiner.claim();
  joiner_ = &joiner;
  return false;
}

bool spawned::withdraw_joiner() noexcept {
  const spin_guard hold(lock_);
  return std::exchange(joiner_, nullptr) != nullptr;
}

void spawned::drop_handle() noexcept {
  lock_.lock();
  const bool last = done_.load(std::memory_order_relaxed);
  dropped_ = true;
  lock_.unlock();
  if (last) destroy();
}

void spawned::retire() noexcept {
  node.detach();
  supervisor* const watcher = watcher_;
  if (const failure& why = failed()) [[unlikely]] {
    if (watcher != nullptr)
      watcher->child_failed(why);
    else if (why.is_error())
      locals.add(std::make_unique<sink_reference>(home->errors()));
  }

  lock_.lock();
  done_.store(true, std::memory_order_release);
  const bool last = dropped_;
  waiter* const joiner = std::exchange(joiner_, nullptr);
  const bool claimed = joiner != nullptr && joiner->claim();
  lock_.unlock();

  if (last) destroy();
  if (claimed) joiner->wake();
  if (watcher != nullptr) watcher->child_ended();
}

void spawned::destroy() noexcept {
  if (!observed_)
    if (const auto* const left = locals.find<sink_reference>()) [[unlikely]]
      in_handler ? left->sink->report_dropped(origin, failed()) : left->sink->fail(failed());
  delete this;
}

}  // namespace weft::detail
