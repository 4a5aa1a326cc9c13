#include <weft/sched/internal/process.h>

#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include <weft/sched/executor/internal/machine.h>

namespace weft::detail {
namespace {

// Written only in a new child, which has one thread.
std::uint32_t forks = 0;

void after_fork_in_child() {
  ++forks;
  machine::leave_behind();
}

}  // namespace

process_mark::process_mark() noexcept : generation_(forks) {
  [[maybe_unused]] static const int watching =
      pthread_atfork(nullptr, nullptr, after_fork_in_child);
}

bool process_mark::forked() const noexcept { return generation_ != forks; }

void die(const char* why) noexcept {
  (void)std::fprintf(stderr, "%s\n", why);
  std::abort();
}

}  // namespace weft::detail
