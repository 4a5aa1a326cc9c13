// The list of cases in //bench:everyday_cases. A file adds its own with a static array of
// `timed_case`. bench/driver/catalogue.py says what each one does, and what it must answer.
#pragma once

#include <chrono>
#include <concepts>
#include <string_view>
#include <vector>

#include "bench/cases/form.h"

namespace everyday {

using namespace std::chrono_literals;

struct timed_case {
  // Each does `count` operations, and gives the answer.
  using task_body = task (*)(int64_t count);
  using plain_body = plain (*)(int64_t count);
  // Serves until the process is killed.
  using server_body = weft::task<> (*)(weft::tcp_listener&);

  timed_case(std::string_view name, task_body in_task, plain_body in_plain = nullptr);
  timed_case(std::string_view name, server_body serving);

  task_body as_task = nullptr;
  plain_body as_plain = nullptr;
  server_body as_server = nullptr;
};

// Leaves what the case has done so far out of its time.
void restart_clock();

// Runs `each()` in so many Gs at once, and adds up their answers.
template <std::invocable Each>
task sum_of(int64_t how_many, Each each) {
  std::vector<weft::join_handle<int64_t>> all(how_many);
  for (auto& one : all) one = weft::go(each);
  int64_t sum = 0;
  for (auto& one : all) sum += co_await one;
  co_return sum;
}

// The identity that the driver has left in the current directory.
inline constexpr const char* certificate_file = "cert.pem";
inline constexpr const char* key_file = "key.pem";

}  // namespace everyday
