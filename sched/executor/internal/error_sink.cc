#include <weft/sched/executor/internal/error_sink.h>

#include <fmt/format.h>

#include <cstdio>
#include <string>
#include <utility>

#include <weft/sched/executor/internal/scheduler.h>
#include <weft/sched/internal/text.h>

namespace weft::detail {
namespace {

constexpr std::string_view unawaited = "a G failed and nobody awaited it";

// A message may quote a peer, which must not be able to forge a line or steer the terminal.
void print(std::string_view context, const std::exception_ptr& error) {
  const failure alone(error, {});
  const std::string line = printable(fmt::format("weft: {}: {}", context, alone.message()));
  (void)std::fprintf(stderr, "%s\n", line.c_str());
}

}  // namespace

error_sink::error_sink(scheduler& home) : on_error_(home.settings().on_error), home_(&home) {}

void error_sink::fail(failure error) noexcept {
  std::unique_lock held(mutex_);
  if (home_ != nullptr && !home_->forked()) {
    kept_.merge(std::move(error));
    home_->cancel_all();
    return;
  }
  held.unlock();
  report(unawaited, error);
}

void error_sink::report_dropped(std::source_location started_at,
                                const failure& errors) const noexcept {
  report(
      "a G that a handler started at " + place_text(started_at) + " failed, and nobody awaited it",
      errors);
}

failure error_sink::take() noexcept {
  const std::lock_guard held(mutex_);
  return std::exchange(kept_, {});
}

void error_sink::close() noexcept {
  {
    const std::lock_guard held(mutex_);
    home_ = nullptr;
  }
  report(unawaited, take());
}

void error_sink::report(std::string_view context, const failure& errors) const noexcept {
  if (!errors) return;
  report_one(context, errors.exception());
  for (const std::exception_ptr& later : errors.later_errors()) report_one(context, later);
}

void error_sink::report_one(std::string_view context,
                            const std::exception_ptr& error) const noexcept {
  try {
    if (on_error_) {
      on_error_(context, error);
      return;
    }
  } catch (...) {
    print("on_error", std::current_exception());
    for (const std::exception_ptr& later : later_errors()) print("on_error", later);
  }
  print(context, error);
}

}  // namespace weft::detail
