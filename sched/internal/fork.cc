#include <weft/sched/internal/fork.h>

namespace weft::detail {

void fork_group::bequeath(const detail::locals& from, routine& last) {
  for (routine* each = &last; each != nullptr; each = each->next) each->locals.inherit_from(from);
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
