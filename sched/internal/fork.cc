#include <weft/sched/internal/fork.h>

namespace weft::detail {

void fork_group::refuse() noexcept { failure_ = failure::cancellation(); }

void fork_group::child_ended(const failure& why) noexcept {
  if (why) {
    failure copy = why;
    const spin_guard hold(lock_);
    failure_.merge(std::move(copy));
  }
  node_.cancel();
}

}  // namespace weft::detail
