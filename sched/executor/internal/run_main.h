// Runs one G from a thread outside the runtime, and blocks that thread until it ends: the common
// part of run(), runtime::run() and wait().
#pragma once

#include <memory>
#include <source_location>
#include <utility>

#include <weft/sched/executor/internal/spawner.h>

namespace weft::detail {

// A scheduler that is destroyed only in the process that made it. In a child of fork() its threads
// are gone and its descriptors are the parent's too, so there it is left alone.
struct scheduler_deleter {
  void operator()(scheduler* ended) const noexcept;
};
using scheduler_pointer = std::unique_ptr<scheduler, scheduler_deleter>;

enum class afterwards : std::uint8_t {
  keep_running,
  shut_down,
  shut_down_if_used,  // only if Gs are left, or it has failed
};

// Launches `main`, which it does not destroy. Returns its failure and those that nobody observed.
// If it throws, `main` has been destroyed.
failure run_to_end(scheduler& home, spawned& main, std::source_location from, afterwards then);

template <returnable T>
T run_main(scheduler& home, spawned_with<T>* main, std::source_location from, afterwards then) {
  const failure why = run_to_end(home, *main, from, then);
  const join_handle<T> owner(main);
  if (why) why.raise();
  return std::move(main->outcome).value();
}

}  // namespace weft::detail
