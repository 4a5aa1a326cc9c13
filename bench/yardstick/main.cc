// usage: PROCS=N workloads NAME [PORT]
// Prints the answer and the seconds that the work took, or serves on 127.0.0.1:PORT until killed.
// Exits with 3 for a name that it lacks.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <span>
#include <string>

#include "bench/yardstick/workload.h"

namespace {

constexpr int no_such_workload = 3;

int run_workload(std::span<char*> arguments) {
  const auto found = bench::workload::all().find(arguments.size() > 1 ? arguments[1] : "");
  if (found == bench::workload::all().end()) {
    for (const auto& [name, entry] : bench::workload::all())
      if (arguments.size() == 1) std::puts(name.c_str());
    return no_such_workload;
  }
  const bench::workload::entry chosen = found->second;
  const char* const procs = std::getenv("PROCS");  // NOLINT(concurrency-mt-unsafe)
  weft::runtime runtime({.procs = procs != nullptr ? static_cast<unsigned>(std::stoul(procs)) : 0});

  if (chosen.as_server != nullptr) {
    const std::string port = arguments.size() > 2 ? arguments[2] : "7000";
    auto listener = weft::tcp_listener::bind("127.0.0.1:" + port);
    runtime.run(chosen.as_server(listener));
    return 0;
  }
  const auto start = std::chrono::steady_clock::now();
  const long answer = chosen.as_plain != nullptr ? chosen.as_plain() : runtime.run(chosen.as_batch);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%ld %f\n", answer, took.count());
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  return run_workload({argv, static_cast<std::size_t>(argc)});
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "workloads: %s\n", error.what());
  return 1;
}
