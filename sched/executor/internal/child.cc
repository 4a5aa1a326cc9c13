#include <weft/sched/executor/internal/child.h>

namespace weft::detail {

void child_group::pass_on_locals(const routine& parent, routine& last) {
  for (routine* each = &last; each != nullptr; each = each->next) {
    each->locals.inherit_from(parent.locals);
    each->in_handler = parent.in_handler;
  }
}

void child_group::refuse() noexcept { failure_ = failure::cancellation(); }

void child_group::child_ended(const failure& why) noexcept {
  if (why) {
    failure copy = why;
    const spin_guard hold(failure_lock_);
    failure_.merge(std::move(copy));
  }
  cancel();
}

}  // namespace weft::detail
