#include <weft/sched/sync/wait_group.h>

namespace weft {

void wait_group::add(std::ptrdiff_t change) {
  wake_list woken;
  const spin_guard hold(gate_.lock);
  std::ptrdiff_t sum = 0;
  if (__builtin_add_overflow(gate_.holds.load(), change, &sum))
    detail::throw_misuse("weft::wait_group: the count would overflow");
  if (sum < 0) detail::throw_misuse("weft::wait_group: more work is done than was added");
  gate_.set(static_cast<std::size_t>(sum));
  if (sum == 0) gate_.waiters.claim_all(woken);
}

}  // namespace weft
