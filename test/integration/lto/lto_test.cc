// Built with -flto, so that the optimiser sees into the functions that touch a thread's state. Each
// loop is flattened, which invites it to look that state up once and keep it across migrations.
#include <doctest/doctest.h>
#include <unistd.h>

#include <cerrno>
#include <map>

#include <weft/core/greenlet.h>
#include <weft/core/memory/internal/block_cache.h>
#include <weft/sched/executor/task_local.h>
#include <weft/test/support/migration.h>

namespace {

using weft::greenlet;
using weft::test::in_fiber;
using weft::test::migrate;

constexpr int rounds = 20;

[[gnu::flatten]] int count_right_errnos() {
  int right = 0;
  for (int i = 0; i < rounds; ++i) {
    errno = 0;
    migrate();
    if (close(-1) != 0 && errno == EBADF) ++right;
  }
  return right;
}

TEST_CASE("errno is that of the present thread") { CHECK(in_fiber(count_right_errnos) == rounds); }

[[gnu::flatten]] void reuse_blocks(std::size_t size) {
  std::map<void*, pid_t> freed_on;
  for (int i = 0; i < rounds; ++i) {
    void* const block = weft::detail::allocate_block(size);
    CHECK(freed_on.try_emplace(block, gettid()).first->second == gettid());
    weft::detail::free_block(block, size);
    migrate();
  }
}

TEST_CASE("blocks come from the cache of the present thread" * doctest::skip(WEFT_ASAN != 0)) {
  // Larger than anything else here, and unknown to the optimiser.
  const volatile std::size_t size = 2000;
  in_fiber([&] { reuse_blocks(size); });
}

[[gnu::flatten]] void stay_the_same_g() {
  const weft::strand* const self = weft::detail::current_strand();
  const greenlet main = greenlet::current();
  const greenlet echo([&](int n) {
    for (;;) {
      migrate();
      n = main.switch_to(n).as<int>();
    }
  });
  weft::task_local<int> round;
  for (int i = 0; i < rounds; ++i) {
    round.set(i);
    CHECK(echo.switch_to(i).as<int>() == i);
    CHECK(weft::detail::current_strand() == self);
    CHECK(weft::detail::current_routine() == self);
    CHECK(greenlet::current() == main);
    CHECK(weft::wait(weft::go_fiber([&] { return round.get(); })) == i);
  }
}

TEST_CASE("a fiber keeps its G, its greenlets and its task_locals") { in_fiber(stay_the_same_g); }

}  // namespace
