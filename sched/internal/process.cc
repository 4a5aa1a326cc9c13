#include <weft/sched/internal/process.h>

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <weft/sched/executor/internal/machine.h>

namespace weft::detail {
namespace {

// Written only in a new child, which has one thread.
std::uint32_t forks = 0;

void after_fork_in_child() {
  ++forks;
  machine::leave_behind();
}

}  // namespace

process_mark::process_mark() noexcept : generation_(forks) {
  [[maybe_unused]] static const int watching =
      pthread_atfork(nullptr, nullptr, after_fork_in_child);
}

bool process_mark::forked() const noexcept { return generation_ != forks; }

bool is_computing(pid_t thread) noexcept {
  std::array<char, 64> text{};
  (void)std::snprintf(text.data(), text.size(), "/proc/self/task/%d/stat", thread);
  const int file = open(text.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  // "id (name) state ...", where the name may hold anything.
  const std::string_view line(text.data(), size > 0 ? static_cast<std::size_t>(size) : 0);
  const std::size_t name_end = line.rfind(')');
  return name_end != std::string_view::npos && line.substr(name_end).starts_with(") R");
}

void die(const char* why) noexcept {
  (void)std::fprintf(stderr, "%s\n", why);
  std::abort();
}

}  // namespace weft::detail
