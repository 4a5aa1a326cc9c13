// A simulated run from beginning to end, and the search through seeds.
#include <fmt/format.h>

#include <mutex>
#include <optional>
#include <vector>

#include <weft/io/driver/internal/settings_text.h>
#include <weft/io/driver/runtime.h>
#include <weft/io/sim.h>
#include <weft/io/sim/internal/simulation.h>
#include <weft/io/sim/internal/watchdog.h>
#include <weft/sched/diagnostics.h>
#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/inline_driver.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail::simulated {
namespace {

std::optional<std::uint64_t> seed_from_environment() {
  const std::string_view text = read_variable("WEFT_SEED");
  if (text.empty()) return std::nullopt;
  const auto seed = parse_number<std::uint64_t>(text);
  if (!seed)
    throw std::invalid_argument(
        fmt::format("weft: WEFT_SEED is {:?}, but must be a number from 0 to 2^64 - 1", text));
  return seed;
}

sim::options checked(sim::options settings) {
  if (settings.time_limit.count() <= 0)
    throw std::invalid_argument("weft::sim: time_limit must be positive");
  if (settings.shortest_call.count() < 0)
    throw std::invalid_argument("weft::sim: shortest_call must not be negative");
  settings.longest_call = std::max(settings.longest_call, settings.shortest_call);
  settings.seed = seed_from_environment().value_or(settings.seed);
  return settings;
}

std::string describe(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const cancelled&) {
    return "main was cancelled";
  } catch (...) {
    return failure(error).message();
  }
}

class one_run final : supervisor {
 public:
  explicit one_run(const sim::options& settings)
      : one_run(settings, std::make_unique<simulation>(settings)) {}

  failure play(std::unique_ptr<spawned> main, std::source_location from) {
    const watchdog::watch watched(home_);
    auto first_residence =
        std::make_unique<residence>(backend_.state, backend_.state.hosts.front(), 0);
    spawned* const launched = main.release();
    launched->launch({&home_, nullptr, this}, from);
    launched->locals.add(std::move(first_residence));
    drive(false);
    home_.cancel_all();
    while (has_gs() && !abandoned) abandoned = !drive(true);
    why_.merge(home_.errors()->take());
    return std::move(why_);
  }

  bool abandoned = false;

 private:
  one_run(const sim::options& settings, std::unique_ptr<simulation> backend)
      : backend_(*backend),
        home_({.procs = 1, .single_thread = true, .on_error = settings.on_error},
              std::move(backend)) {
    backend_.direct(observer::of(home_));
  }

  void child_started() noexcept override {}
  // What went wrong elsewhere came first, and is probably the cause.
  void child_failed(const failure& error) noexcept override {
    why_.merge(home_.errors()->take());
    why_.merge(error);
  }
  void child_ended() noexcept override { inline_driver::of(home_).end_drive(); }

  bool has_gs() {
    const statistics counted = home_.stats();
    return counted.spawned != counted.finished;
  }

  // False if the simulation stopped it.
  bool drive(bool cancelled) {
    inline_driver::of(home_).drive(true);
    const simulation::halt halted = backend_.take_halt();
    if (halted == simulation::halt::none) return true;
    const std::string where = fmt::format(
        "after {:g} s with seed {}{}\n{}",
        std::chrono::duration<double>(backend_.now() - timeline::start).count(),
        backend_.state.seed, cancelled ? ", although all were cancelled" : "", dump(home_));
    why_.merge(home_.errors()->take());
    why_.merge(failure(
        halted == simulation::halt::deadlock
            ? std::make_exception_ptr(sim::deadlock("weft::sim: deadlock: every G waits, " + where))
            : std::make_exception_ptr(
                  sim::overdue("weft::sim: the time limit has passed with Gs left, " + where))));
    return false;
  }

  simulation& backend_;
  scheduler home_;
  failure why_;
};

// A G that cannot end cannot be destroyed, nor can what it refers to.
void keep_for_good(std::unique_ptr<one_run> abandoned) {
  static std::mutex mutex;
  static auto* const kept = new std::vector<std::unique_ptr<one_run>>;
  const std::lock_guard held(mutex);
  kept->push_back(std::move(abandoned));
}

}  // namespace

failure run_to_end(spawned& main, const sim::options& settings, std::source_location from) {
  std::unique_ptr<spawned> until_launched(&main);
  refuse_inside_runtime("sim::run");
  auto run = std::make_unique<one_run>(checked(settings));
  failure why = run->play(std::move(until_launched), from);
  if (run->abandoned) keep_for_good(std::move(run));
  return why;
}

void for_each_seed(sim::options settings, const std::function<void(const sim::options&)>& run_one) {
  refuse_inside_runtime("sim::explore");
  if (settings.seeds == 0) throw std::invalid_argument("weft::sim::explore: seeds must not be 0");
  settings = checked(std::move(settings));
  for (std::uint64_t left = seed_from_environment() ? 1 : settings.seeds; left != 0; --left) {
    try {
      run_one(settings);
    } catch (...) {
      throw sim::seed_failed(settings.seed, std::current_exception());
    }
    ++settings.seed;
  }
}

}  // namespace weft::detail::simulated

namespace weft::sim {

using detail::simulated::simulation;
using detail::simulated::world;

seed_failed::seed_failed(std::uint64_t seed, std::exception_ptr cause)
    : runtime_error(fmt::format("weft::sim: seed {0} failed: {1}\nReplay it with WEFT_SEED={0}",
                                seed, detail::simulated::describe(cause))),
      seed_(seed),
      cause_(std::move(cause)) {}

std::uint64_t seed() { return world::current("seed").seed; }

std::uint64_t random(std::uint64_t bound) {
  if (bound == 0) detail::throw_misuse("weft::sim::random: no number is below 0");
  return world::current("random").chance.below(bound);
}

std::chrono::nanoseconds elapsed() {
  return world::current("elapsed").time.now() - detail::simulated::timeline::start;
}

void take(duration length) {
  world::current("take");
  if (detail::current_routine() != nullptr)
    detail::throw_misuse("weft::sim::take: call it inside blocking(); a G awaits sleep()");
  simulation::find()->lengthen_call(length);
}

bool is_running() noexcept { return simulation::find() != nullptr; }

}  // namespace weft::sim
