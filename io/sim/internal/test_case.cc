#include <weft/io/sim/internal/test_case.h>

#include <exception>
#include <stdexcept>

#include <weft/io/driver/runtime.h>
#include <weft/io/sim/internal/watchdog.h>
#include <weft/sched/executor/internal/hooks.h>

namespace weft::detail {
namespace {

// A test framework that is thrown an exception tells of that one alone.
std::string with_errors(std::string verdict, const failure& why) {
  if (!why.is_error()) return verdict;
  return verdict + (verdict.empty() ? "the test threw: " : "\nand then: ") + why.message();
}

}  // namespace

std::string run_watched(const std::function<task<>()>& body, const test_options& settings,
                        std::source_location from) {
  const watchdog dog(settings.real_time_limit);
  runtime real(settings.runtime);
  const watchdog::watch watched(*real.run([] { return &hooks::current_runtime("run_test"); }));
  failure why;
  const auto keep_failure = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      why.merge(failure::current());
    }
  };
  keep_failure([&] { real.run(std::ref(body), from); });
  keep_failure([&] { real.shutdown(); });
  std::string verdict = dog.verdict();
  if (verdict.empty() && why && why.later_errors().empty()) why.raise();
  return with_errors(std::move(verdict), why);
}

std::string explore_watched(const std::function<void(const sim::options&)>& run_one,
                            const test_options& settings) {
  const watchdog dog(settings.real_time_limit);
  try {
    simulated::for_each_seed(settings.sim, [&](const sim::options& one) {
      failure why;
      try {
        run_one(one);
      } catch (...) {
        why = failure::current();
      }
      if (std::string late = dog.verdict(); !late.empty())
        throw std::runtime_error(with_errors(std::move(late), why));
      if (why) why.raise();
    });
  } catch (const sim::seed_failed& failed) {
    return failed.what();
  }
  return {};
}

}  // namespace weft::detail
