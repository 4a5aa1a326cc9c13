#include <weft/sched/executor/internal/overdue_children.h>

#include <algorithm>
#include <iterator>

#include <weft/sched/executor/internal/child.h>

namespace weft::detail {

std::vector<routine*> overdue_children::take(std::vector<routine*>& stack, time_point now,
                                             std::size_t paths) {
  using namespace std::chrono_literals;
  constexpr long most_taken = 4096, near_the_top = 256;
  std::vector<routine*> taken;
  const auto check = [&](auto first, std::chrono::nanoseconds limit, last_taken& last) {
    if (first == stack.end()) return;
    const auto end = std::partition_point(first, stack.end(), [&](const routine* each) {
      return each->node.parent() == (*first)->node.parent();
    });
    routine& next = *end[-1];
    if (!next.was_passed_over) next.passed_over_at = now.time_since_epoch().count();
    next.was_passed_over = true;
    if (now.time_since_epoch().count() - next.passed_over_at < limit.count() ||
        (paths > last.paths && now - last.at < static_cast<long>(paths) * 500us))
      return;
    last = {now, paths};
    const auto begin = end - std::min(most_taken, end - first);
    std::reverse_copy(begin, end, std::back_inserter(taken));
    stack.erase(begin, end);
  };
  check(stack.begin(), 20ms, oldest_);
  check(std::find_if(stack.end() - std::min(near_the_top, std::ssize(stack)), stack.end(),
                     [](routine* each) { return static_cast<child_routine*>(each)->is_in_race(); }),
        2ms, race_);
  return taken;
}

}  // namespace weft::detail
