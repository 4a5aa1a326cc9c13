// usage: PROCS=N everyday_cases NAME task|fiber|thread COUNT
//        PROCS=N everyday_cases NAME server PORT
// Does COUNT operations, and prints the answer, the seconds that passed and the seconds of CPU; or
// serves on 127.0.0.1:PORT until killed. It works on the files that bench/everyday has put in the
// current directory.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <map>
#include <span>
#include <stdexcept>
#include <string>

#include "bench/cases/case.h"

namespace everyday {
namespace {

std::map<std::string_view, timed_case>& cases_by_name() {
  static std::map<std::string_view, timed_case> all;
  return all;
}

weft::runtime* running = nullptr;
std::chrono::steady_clock::time_point began;
std::clock_t cpu_before = 0;

void print_result(int64_t answer) {
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  const double cpu = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;
  std::printf("%ld %.9f %.9f\n", answer, took.count(), cpu);
}

void run_case(const timed_case& chosen, std::string_view way, const std::string& number) {
  const int64_t count = std::stol(number);
  const auto run_plain = [&] {
    restart_clock();
    print_result(chosen.as_plain(count).answer());
  };
  if (way == "server" && chosen.as_server != nullptr) {
    auto listener = weft::tcp_listener::bind("127.0.0.1:" + number);
    runtime().run(chosen.as_server(listener));
  } else if (way == "task" && chosen.as_task != nullptr) {
    runtime().run([&]() -> weft::task<> {
      restart_clock();
      print_result(co_await chosen.as_task(count));
    });
  } else if (way == "fiber" && chosen.as_plain != nullptr) {
    runtime().run([&]() -> weft::task<> { co_await weft::go_fiber(run_plain); });
  } else if (way == "thread" && chosen.as_plain != nullptr) {
    run_plain();
  } else {
    throw std::invalid_argument("the case has no such form");
  }
}

void run_named(std::span<char*> arguments) {
  if (arguments.size() != 4) throw std::invalid_argument("usage: everyday_cases NAME FORM COUNT");
  const auto found = cases_by_name().find(arguments[1]);
  if (found == cases_by_name().end()) throw std::invalid_argument("no such case");
  const char* const procs = std::getenv("PROCS");  // NOLINT(concurrency-mt-unsafe)
  weft::runtime own({.procs = procs != nullptr ? static_cast<unsigned>(std::stoul(procs)) : 1});
  running = &own;
  run_case(found->second, arguments[2], arguments[3]);
}

}  // namespace

timed_case::timed_case(std::string_view name, task_body in_task, plain_body in_plain)
    : as_task(in_task), as_plain(in_plain) {
  cases_by_name().emplace(name, *this);
}

timed_case::timed_case(std::string_view name, server_body serving) : as_server(serving) {
  cases_by_name().emplace(name, *this);
}

weft::runtime& runtime() { return *running; }

void restart_clock() {
  cpu_before = std::clock();
  began = std::chrono::steady_clock::now();
}

}  // namespace everyday

int main(int argc, char** argv) try {
  everyday::run_named({argv, static_cast<std::size_t>(argc)});
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "everyday_cases: %s\n", error.what());
  return 1;
}
