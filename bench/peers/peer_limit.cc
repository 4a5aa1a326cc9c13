// What is left with no framework at all: the floor under the `echo` and `pipeline` workloads.
// usage: peer_limit WORKLOAD [PORT]
#include <chrono>
#include <coroutine>
#include <cstdio>
#include <string>
#include <string_view>

#include "bare_server.h"

namespace {

// The least that a generator can be: no nesting, no exceptions, no clean-up.
struct Numbers {
  struct promise_type {
    long value;
    Numbers get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(long v) { return value = v, std::suspend_always{}; }
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> frame;
};

[[gnu::noinline]] Numbers naturals() {
  for (long i = 0;; ++i) co_yield i;
}

long pipeline() {
  const auto source = naturals().frame;
  long sum = 0;
  for (long taken = 0; taken < 50'000'000;) {
    source.resume();
    if (const long v = source.promise().value * 3; v % 2 == 0) sum += v, ++taken;
  }
  return sum;
}

}  // namespace

int main(int, char** argv) {
  const std::string name = argv[1];
  if (name == "echo")
    bare_server(std::stoi(argv[2])).run([](int, std::string_view got) { return reply{got}; });
  if (name != "pipeline") return 3;
  const auto start = std::chrono::steady_clock::now();
  const long answer = pipeline();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%ld %f\n", answer, took.count());
}
