#pragma once

#include <weft/sched/executor/internal/routine.h>

namespace weft::detail {

// While it lives, the calling G counts as a server's handler, and so do for good the Gs that it
// starts, and theirs. The error of one that nobody can observe goes to options::on_error and does
// not cancel the runtime: one client's trouble must not end the service for all.
class handler_mark {
 public:
  handler_mark() noexcept : marked_(*current_routine()), before_(marked_.in_handler) {
    marked_.in_handler = true;
  }
  handler_mark(const handler_mark&) = delete;
  handler_mark& operator=(const handler_mark&) = delete;
  ~handler_mark() { marked_.in_handler = before_; }

 private:
  routine& marked_;
  bool before_;
};

}  // namespace weft::detail
