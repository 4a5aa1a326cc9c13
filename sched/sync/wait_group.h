// wait_group: a count of unfinished work. wait() ends when it is zero.
//
//   weft::wait_group pending;
//   weft::go([&, work = pending.hold()]() -> weft::task<> { ... });
//   co_await pending.wait();
//
// Prefer hold() to add() and done(): it also counts off a G that fails or is cancelled. To own the
// Gs and get their errors, use with_scope(). A group may be used again. wait() is an arm of
// select().
//
// Cancellation: wait() throws `cancelled`.
// Threads: any member may be called from any G or thread.
// Lifetimes: whoever has seen it reach zero may destroy it at once. It must outlive its tickets.
// Misuse: a count that would go below zero, or overflow, throws std::logic_error and stays as it
// was.
#pragma once

#include <cstddef>
#include <memory>

#include <weft/sched/sync/event.h>

namespace weft {

class wait_group {
  struct count_off {
    void operator()(wait_group* group) const noexcept { group->done(); }
  };

 public:
  using wait_operation = detail::gate_wait;

  // One unit of the count, until it is destroyed.
  class [[nodiscard]] ticket {
    friend wait_group;
    explicit ticket(wait_group& group) noexcept : group_(&group) {}
    std::unique_ptr<wait_group, count_off> group_;
  };

  wait_group() = default;
  explicit wait_group(std::ptrdiff_t count) { add(count); }

  void add(std::ptrdiff_t change = 1);
  void done() { add(-1); }
  ticket hold() {
    add();
    return ticket(*this);
  }

  [[nodiscard]] std::size_t count() const noexcept { return gate_.count(); }
  wait_operation wait() const noexcept { return wait_operation(gate_); }

 private:
  mutable detail::hold_count gate_;
};

}  // namespace weft
