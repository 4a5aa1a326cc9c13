// Where a runtime's errors go when no G can be given them. A join_handle may outlive its runtime,
// so this is shared.
#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <source_location>
#include <string_view>

#include <weft/core/task/failure.h>

namespace weft::detail {

class scheduler;

class error_sink {
 public:
  // One that has no runtime, and prints.
  error_sink() = default;
  explicit error_sink(scheduler& home);

  // Keeps an error that nobody can observe, and cancels the runtime. If that has gone, reports it.
  void fail(failure error) noexcept;
  // In place of that, for a G that a server's handler started: the server goes on.
  void report_dropped(std::source_location started_at, const failure& errors) const noexcept;
  // The errors kept so far.
  failure take() noexcept;
  // The runtime is going. Reports what was not taken.
  void close() noexcept;

  // Passes the first error, and then each later one, to options::on_error.
  void report(std::string_view context, const failure& errors) const noexcept;
  void report(std::string_view context, const std::exception_ptr& error) const noexcept {
    if (error) report(context, failure(error));
  }

 private:
  void report_one(std::string_view context, const std::exception_ptr& error) const noexcept;

  const std::function<void(std::string_view, const std::exception_ptr&)> on_error_{};
  std::mutex mutex_;
  scheduler* home_ = nullptr;
  failure kept_;
};

}  // namespace weft::detail
