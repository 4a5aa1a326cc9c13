// What a switch carries, and the stacks that it runs on.
#include <doctest/doctest.h>
#include <elf.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <concepts>
#include <cstdio>
#include <cstring>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include <weft/core/context/internal/overflow.h>
#include <weft/core/context/internal/slab.h>
#include <weft/core/greenlet.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/process.h>
#include <weft/test/support/sanitized.h>
#include <weft/test/support/stackful.h>

namespace {

using weft::greenlet;
using weft::detail::install_overflow_handler;
using weft::test::in_child_process;
using weft::test::recurse;
using weft::test::sanitized;
using weft::test::to_parent;
using weft::test::without_end;

struct pauses_when_destroyed {
  ~pauses_when_destroyed() {
    to_parent();
    uncaught = std::uncaught_exceptions();
  }
  int& uncaught;
};

TEST_CASE("each greenlet has its own exceptions, caught and in flight") {
  const auto body = [](const std::string& text) {
    int uncaught = 0;
    try {
      const pauses_when_destroyed pause{uncaught};
      throw std::out_of_range(text);
    } catch (...) {
      CHECK(uncaught == 1);
      to_parent();
      throw;
    }
  };
  const greenlet first(body);
  const greenlet second(body);
  first.switch_to("first");
  second.switch_to("second");
  CHECK(std::uncaught_exceptions() == 0);
  first.switch_to();
  second.switch_to();
  CHECK(!std::current_exception());
  CHECK_THROWS_WITH(first.switch_to(), "first");
  CHECK_THROWS_WITH(second.switch_to(), "second");
}

[[gnu::noinline]] double one_third() {
  const volatile double three = 3;
  return 1 / three;
}

TEST_CASE("each greenlet keeps its rounding mode") {
  const volatile double nearest = one_third();
  const greenlet upward([&] {
    std::fesetround(FE_UPWARD);
    to_parent();
    CHECK(std::fegetround() == FE_UPWARD);
    CHECK(one_third() > nearest);
  });
  for (int turn = 0; turn < 2; ++turn) {
    upward.switch_to();
    CHECK(std::fegetround() == FE_TONEAREST);
    CHECK(one_third() == nearest);
  }
}

// More live integers and floats than there are registers.
template <std::size_t... Index>
double churn(std::index_sequence<Index...> /*indices*/, unsigned seed, const greenlet& partner) {
  std::array integers{(seed + Index)...};
  std::array floats{static_cast<double>(seed * Index)...};
  for (int turn = 0; turn < 10; ++turn) {
    if (!partner.empty()) partner.switch_to();
    ((integers[Index] = integers[Index] * 3 + Index, floats[Index] += seed), ...);
  }
  return ((static_cast<double>(integers[Index]) + floats[Index]) + ...);
}

TEST_CASE("values that are live across a switch survive it") {
  constexpr std::make_index_sequence<34> many;
  const greenlet other([&] { return churn(many, 7, greenlet::current().parent()); });
  CHECK(churn(many, 3, other) == churn(many, 3, {}));
  CHECK(other.switch_to().as<double>() == churn(many, 7, {}));
}

TEST_CASE("the size of a stack can be chosen, within limits") {
  CHECK(greenlet({.stack_size = 3 << 20}, recurse<1 << 10>).switch_to(2000).as<int>() == 2000);
  CHECK_THROWS_AS(greenlet({.stack_size = 64}, [] {}), std::invalid_argument);
  CHECK_THROWS_WITH(greenlet({.stack_size = ~std::size_t{0}}, [] {}),
                    doctest::Contains("between 16 KiB and 1 GiB"));
}

struct bottomless {
  static int run() { return recurse<(32 << 10)>(without_end); }
};

TEST_CASE("endless recursion ends the process with the name and the size of the stack") {
  const auto named = in_child_process([] {
    install_overflow_handler();
    greenlet({.stack_size = 64 << 10, .name = "parser"}, recurse<64>).switch_to(without_end);
  });
  CHECK(named.signal == SIGABRT);
  CHECK(named.says("stack overflow in greenlet 'parser', whose stack is 64 KiB"));

  // Another guard method needs a size that has no stacks yet.
  const auto on_old_kernel = in_child_process([] {
    install_overflow_handler();
    weft::detail::use_mprotect_for_guards();
    greenlet({.stack_size = 512 << 10}, bottomless{}).switch_to();
  });
  CHECK(on_old_kernel.says("bottomless', whose stack is 512 KiB"));
}

TEST_CASE("frames of 32 KiB do not step over the guard into a neighbour") {
  const auto outcome = in_child_process([] {
    install_overflow_handler();
    std::vector<greenlet> neighbours;
    for (int i = 0; i < 4; ++i) {
      neighbours.emplace_back(weft::stack_options{128 << 10, "neighbour"}, to_parent);
      neighbours.back().switch_to();
    }
    greenlet({.stack_size = 128 << 10, .name = "culprit"}, bottomless{}).switch_to();
  });
  CHECK(outcome.says("'culprit'"));
}

TEST_CASE("a frame that is larger than the stack and its guard is caught too") {
  const auto outcome = in_child_process([] {
    install_overflow_handler();
    greenlet neighbour({.stack_size = 1 << 20}, to_parent);
    neighbour.switch_to();
    greenlet({.stack_size = 1 << 20, .name = "culprit"}, recurse<3 << 19>).switch_to(0);
  });
  CHECK(outcome.says("'culprit'"));
}

void write_to_forbidden_page() {
  void* page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *static_cast<volatile char*>(page) = 1;
}

TEST_CASE("other crashes go to the handler that was there before") {
  const auto handled = in_child_process([] {
    std::signal(SIGSEGV, [](int) { _exit(42); });
    install_overflow_handler();
    greenlet(write_to_forbidden_page).switch_to();
  });
  CHECK(handled.exit_code == 42);

  const auto unhandled = in_child_process([] {
    install_overflow_handler();
    greenlet(write_to_forbidden_page).switch_to();
  });
  CHECK(unhandled.signal == SIGSEGV);
  CHECK(!unhandled.says("overflow"));
}

// Prints the error that ends it, then shows that the process can go on.
void take_stacks_until_refused(std::size_t size, int at_most) {
  std::vector<weft::detail::stack*> taken;
  taken.reserve(static_cast<std::size_t>(at_most));
  const greenlet refused({.stack_size = size}, [] { return 1; });
  const greenlet child([] {}, refused);
  greenlet([] {}).switch_to();
  try {
    while (std::ssize(taken) < at_most) taken.push_back(&weft::detail::take_stack({size, ""}, ""));
    _exit(77);
  } catch (const std::system_error& error) {
    std::fputs(error.what(), stderr);
  }
  for (const greenlet& each : {refused, child}) try {
      each.switch_to();
      _exit(1);
    } catch (const std::system_error&) {
      if (refused || refused.dead()) _exit(2);
    }
  weft::detail::give_back(*taken.back());
  if (refused.switch_to().as<int>() != 1) _exit(3);
}

TEST_CASE("more stacks than the kernel allows is an error that names the limit" *
          doctest::skip(sanitized)) {
  const auto mappings = in_child_process([] {
    weft::detail::use_mprotect_for_guards();
    take_stacks_until_refused(16 << 10, 40'000);
  });
  const auto address_space = in_child_process([] {
    const rlimit limit{.rlim_cur = rlim_t{8} << 30, .rlim_max = RLIM_INFINITY};
    setrlimit(RLIMIT_AS, &limit);
    take_stacks_until_refused(1 << 30, 16);
  });
  // 77: this system has a higher vm.max_map_count, or is an emulator that ignores RLIMIT_AS.
  if (mappings.exit_code != 77) CHECK((mappings.exit_code == 0 && mappings.says("max_map_count")));
  if (address_space.exit_code != 77)
    CHECK((address_space.exit_code == 0 && address_space.says("RLIMIT_AS")));
}

// Takes that many stacks at once, and gives the page that it touched in each.
std::vector<void*> burst_of_stacks(std::size_t count, std::size_t size, bool keeps_surplus) {
  std::vector<weft::detail::stack*> burst(count);
  std::vector<void*> touched;
  for (auto& each : burst) {
    each = &weft::detail::take_stack({size, ""}, "");
    *each->bottom = std::byte{1};
    touched.push_back(each->bottom);
  }
  std::thread([&] {
    weft::detail::keep_surplus_stacks(keeps_surplus);
    for (auto* each : burst) weft::detail::give_back(*each);
  }).join();
  return touched;
}

TEST_CASE("after a burst, all but a few stacks go back to the system") {
  const int resident = weft::test::count_resident(burst_of_stacks(300, 1 << 20, false));
  CHECK(resident > 0);
  CHECK(resident <= 40);
}

TEST_CASE("a surplus of stacks stays for as long as bursts use it, and then goes") {
  using namespace std::chrono_literals;
  using weft::detail::trim_surplus_stacks;
  auto time = std::chrono::steady_clock::now();
  const std::vector<void*> first = burst_of_stacks(400, 1 << 19, true);
  for (int i = 0; i < 5; ++i, time += 1s) {
    CHECK(trim_surplus_stacks(time) == time + 1s);
    CHECK(weft::test::count_resident(first) == 400);
    CHECK(std::ranges::is_permutation(burst_of_stacks(400, 1 << 19, true), first));
  }
  CHECK(trim_surplus_stacks(time) == time + 1s);
  time += 1s;
  while (trim_surplus_stacks(time) == time) {
  }
  CHECK(trim_surplus_stacks(time) == decltype(time)::max());
  CHECK(weft::test::count_resident(first) == 64);
  CHECK(weft::test::count_resident(burst_of_stacks(100, 2 << 20, true)) == 16);
}

TEST_CASE("a surplus of stacks makes way for one of another size" * doctest::skip(sanitized)) {
  const auto outcome = in_child_process([] {
    const rlimit limit{.rlim_cur = rlim_t{4} << 30, .rlim_max = RLIM_INFINITY};
    setrlimit(RLIMIT_AS, &limit);
    burst_of_stacks(2000, 1 << 20, true);
    _exit(burst_of_stacks(3, 1 << 30, true).size() == 3 ? 0 : 1);
  });
  CHECK(outcome.exit_code == 0);
}

void fork_while_repeating(int at_most, std::invocable auto churn) {
  churn();
  const std::jthread other([&](const std::stop_token& stop) {
    for (int i = 0; i < at_most && !stop.stop_requested(); ++i) churn();
  });
  for (int i = 0; i < 30; ++i) {
    const auto child = in_child_process([&] {
      alarm(20);
      churn();
    });
    REQUIRE(child.exit_code == 0);
  }
}

TEST_CASE("a child of fork() can take stacks, although another thread was doing so" *
          doctest::skip(sanitized)) {
  namespace detail = weft::detail;
  // This size is too large for a thread's own shelf, and fits the shared one.
  fork_while_repeating(1 << 30, [] { detail::give_back(detail::take_stack({16 << 20, ""}, "")); });
  // Few, since each maps a slab, and qemu keeps memory for every mapping that there ever was.
  fork_while_repeating(5000, [] { detail::return_to_slab(detail::carve_stack(0)); });
}

TEST_CASE("the program has no executable stack, and claims no shadow stack") {
  // NOLINTBEGIN(performance-no-int-to-ptr)
  const std::span headers(reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)),
                          getauxval(AT_PHNUM));
  bool stack_is_described = false;
  std::uintptr_t base = 0;
  for (const Elf64_Phdr& header : headers) {
    if (header.p_type == PT_PHDR) base = getauxval(AT_PHDR) - header.p_vaddr;
    if (header.p_type == PT_GNU_STACK) stack_is_described = (header.p_flags & PF_X) == 0;
    if (header.p_type != PT_GNU_PROPERTY) continue;
    const std::span words(reinterpret_cast<const std::uint32_t*>(base + header.p_vaddr),
                          header.p_memsz / 4);
    for (std::size_t i = 4; i + 2 < words.size(); i += 2 + (words[i + 1] + 7) / 8 * 2) {
      constexpr std::uint32_t x86_features = 0xc0000002, shadow_stack = 2;
      constexpr std::uint32_t arm_features = 0xc0000000, guarded_control_stack = 4;
      CHECK(!(words[i] == x86_features && (words[i + 2] & shadow_stack) != 0));
      CHECK(!(words[i] == arm_features && (words[i + 2] & guarded_control_stack) != 0));
    }
  }
  // NOLINTEND(performance-no-int-to-ptr)
  CHECK(stack_is_described);
}

TEST_CASE("ASan finds a bug on a stack that was thrown through and used again" *
          doctest::skip(WEFT_ASAN == 0)) {
  const auto outcome = in_child_process([] {
    greenlet(to_parent).switch_to();
    std::fputs("clean so far\n", stderr);
    greenlet([](std::size_t length) {
      std::array<char, 8> small{};
      to_parent();
      std::memset(small.data(), 1, length);
      return small[0];
    }).switch_to(std::size_t{8});
    greenlet([](std::size_t length) {
      std::array<char, 8> small{};
      std::memset(small.data(), 1, length);
      return small[0];
    }).switch_to(std::size_t{9});
  });
  CHECK(outcome.errors.starts_with("clean so far"));
  CHECK(outcome.says("WRITE of size 9"));
}

TEST_CASE("TSan finds a race between greenlets of two threads" * doctest::skip(WEFT_TSAN == 0)) {
  const auto outcome = in_child_process([] {
    static volatile int unguarded = 0;
    static std::atomic<int> step = 0;
    // Relaxed, so that it orders the writes in time and yet is no synchronisation.
    const auto write_at = [](int turn) {
      step.fetch_add(1, std::memory_order_relaxed);
      while (step.load(std::memory_order_relaxed) < turn) std::this_thread::yield();
      unguarded = unguarded + 1;
      step.fetch_add(1, std::memory_order_relaxed);
    };
    std::thread other([&] { greenlet(write_at).switch_to(2); });
    greenlet(write_at).switch_to(3);
    other.join();
  });
  CHECK(outcome.says("data race"));
}

}  // namespace
