// Finds the children of when_all and when_any that have waited too long for their elder siblings,
// which may never end.
//
// A group is overdue once none of its children has begun for a while. Only two groups of a slice
// are looked at: the oldest, and the oldest when_any near the top, whose child may be a time limit.
// Each child that begins early may become one more path through its tree that is alive. If the last
// did, the next group waits, and the longer the more paths there are.
#pragma once

#include <vector>

#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

class overdue_children {
 public:
  // Takes them out of a slice's `stack`, whose oldest comes first. They are in the order to begin.
  std::vector<routine*> take(std::vector<routine*>& stack, time_point now, std::size_t paths);

 private:
  struct last_taken {
    time_point at;
    std::size_t paths = 0;
  };
  last_taken oldest_, race_;
};

}  // namespace weft::detail
