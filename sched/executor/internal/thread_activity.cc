#include <weft/sched/executor/internal/thread_activity.h>

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <string_view>
#include <utility>

namespace weft::detail {
namespace {

std::chrono::nanoseconds cpu_time_of(pid_t thread) noexcept {
  // The id that pthread_getcpuclockid() gives, which must not be asked of a thread that may be
  // gone.
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | 6U);
  timespec used{};
  clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

std::optional<bool> is_runnable(pid_t thread) noexcept {
  std::array<char, 64> text{};
  (void)std::snprintf(text.data(), text.size(), "/proc/self/task/%d/stat", thread);
  const int file = open(text.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  // "id (name) state ...", where the name may hold anything.
  const std::string_view line(text.data(), size > 0 ? static_cast<std::size_t>(size) : 0);
  const std::size_t name_end = line.rfind(')');
  return name_end != std::string_view::npos && line.substr(name_end).starts_with(") R");
}

}  // namespace

bool thread_activity::has_run(pid_t thread, time_point now) noexcept {
  const std::chrono::nanoseconds before = std::exchange(used_, cpu_time_of(thread));
  const bool ran = std::exchange(sampled_at_, now) != time_point() && used_ != before;
  if (ran) ran_at_ = now;
  return ran;
}

bool thread_activity::is_computing(pid_t thread, time_point now, bool in_doubt) noexcept {
  const thread_activity before = *this;
  const std::chrono::nanoseconds span = now - before.sampled_at_;
  if (has_run(thread, now) && span.count() != 0 && 2 * (used_ - before.used_) >= span) return true;
  return is_runnable(thread).value_or(in_doubt ||
                                      (ran_at_ && now - *ran_at_ < std::chrono::milliseconds(250)));
}

}  // namespace weft::detail
