#include <weft/sched/executor/internal/routine.h>

#include <utility>

#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/scheduler.h>
#include <weft/sched/internal/process.h>
#include <weft/sched/waiter.h>

namespace weft::detail {

bool routine::settle_contended() noexcept {
  return state.settle([this] {
    return waiting != nullptr && scope->cancelled() && std::exchange(waiting, nullptr)->abandon();
  });
}

void routine::report(std::string_view context, const std::exception_ptr& error) noexcept {
  home->errors()->report(context, error);
}

bool routine::is_being_cancelled() noexcept {
  // A shutdown cancels the root of one P after another.
  if (home->is_stopping()) home->cancel_all();
  return scope->cancelled_or_about_to_be();
}

void routine::throw_forked() { throw_misuse(forked_message); }

}  // namespace weft::detail
