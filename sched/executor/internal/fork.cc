#include <weft/sched/executor/internal/fork.h>

namespace weft::detail {

void fork_group::bequeath(const routine& parent, routine& last) {
  for (routine* each = &last; each != nullptr; each = each->next) {
    each->locals.inherit_from(parent.locals);
    each->in_handler = parent.in_handler;
  }
}

void fork_group::refuse() noexcept { failure_ = failure::cancellation(); }

void fork_group::child_ended(const failure& why) noexcept {
  if (why) {
    failure copy = why;
    const spin_guard hold(failure_lock_);
    failure_.merge(std::move(copy));
  }
  cancel();
}

}  // namespace weft::detail
