#include <weft/io/sim/internal/test_case.h>

#include <exception>
#include <stdexcept>

#include <weft/io/runtime.h>
#include <weft/io/sim/internal/watchdog.h>
#include <weft/sched/internal/scheduler.h>

namespace weft::detail {

std::string run_watched(const std::function<task<>()>& body, const test_options& settings,
                        std::source_location from) {
  const watchdog dog(settings.real_time_limit);
  runtime real(settings.runtime);
  const watchdog::watch watched(*real.run([] { return scheduler::find_current(); }));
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
  if (verdict.empty() && why) why.raise();
  return verdict;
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
      if (const std::string late = dog.verdict(); !late.empty()) throw std::runtime_error(late);
      if (why) why.raise();
    });
  } catch (const sim::seed_failed& failed) {
    return failed.what();
  }
  return {};
}

}  // namespace weft::detail
