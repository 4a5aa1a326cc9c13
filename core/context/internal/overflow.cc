#include <weft/core/context/internal/overflow.h>

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include <weft/core/context/internal/slab.h>

namespace weft::detail {
namespace {

struct sigaction previous;

void say(std::string_view text) noexcept {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

// Cuts the type out of what signature_naming() gave. A name of the user's stays as it is.
std::string_view readable(std::string_view name) noexcept {
  constexpr std::string_view marker = "Named = ";
  const std::size_t at = name.find(marker);
  if (at == std::string_view::npos || !name.ends_with(']')) return name;
  name.remove_prefix(at + marker.size());
  name.remove_suffix(1);
  return name;
}

[[noreturn]] void report(const stack& overflowed) noexcept {
  std::array<char, 20> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(),
                                  size_of_class(overflowed.size_class) >> 10)
                        .ptr;
  say("weft: stack overflow in ");
  say(overflowed.kind);
  say(" '");
  say(readable(overflowed.name));
  say("', whose stack is ");
  say({digits.data(), end});
  say(" KiB. Unless it recurses without end, give it a larger stack_size.\n");
  std::abort();
}

void on_fault(int number, siginfo_t* details, void* registers) {
  const bool from_kernel = details->si_code > 0;
  if (from_kernel)
    if (const stack* overflowed = stack_guarded_at(details->si_addr)) report(*overflowed);

  if (previous.sa_handler == SIG_IGN && !from_kernel) return;
  const bool by_default = previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN;
  if (by_default || (static_cast<unsigned>(previous.sa_flags) & SA_RESETHAND) != 0)
    std::signal(number, SIG_DFL);
  if (by_default) {
    // A real fault happens again on return, and the core dump shows where.
    if (!from_kernel) std::raise(number);
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(number, details, registers);
  } else {
    previous.sa_handler(number);
  }
}

// The handler cannot run on the stack that overflowed. Without this one an overflow still ends the
// process, only with no message, so a failure to make it is not an error.
class signal_stack {
 public:
  signal_stack() noexcept {
    stack_t present{};
    if (sigaltstack(nullptr, &present) != 0 || (present.ss_flags & SS_DISABLE) == 0) return;
    mapped_ = mmap(nullptr, guard_size + size, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapped_ == MAP_FAILED || mprotect(bottom(), size, PROT_READ | PROT_WRITE) != 0) return;
    const stack_t ours{.ss_sp = bottom(), .ss_flags = 0, .ss_size = size};
    sigaltstack(&ours, nullptr);
  }
  signal_stack(const signal_stack&) = delete;
  signal_stack& operator=(const signal_stack&) = delete;

  ~signal_stack() {
    if (mapped_ == MAP_FAILED) return;
    stack_t present{};
    const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = size};
    // This fails if a handler called exit(), and so is running on it.
    if (sigaltstack(nullptr, &present) == 0 &&
        (present.ss_sp != bottom() || sigaltstack(&none, nullptr) == 0))
      munmap(mapped_, guard_size + size);
  }

 private:
  static constexpr std::size_t size = std::size_t{256} << 10;
  [[nodiscard]] void* bottom() const noexcept {
    return static_cast<std::byte*>(mapped_) + guard_size;
  }

  void* mapped_ = MAP_FAILED;
};

}  // namespace

void install_overflow_handler() noexcept {
  struct sigaction present{};
  sigaction(SIGSEGV, nullptr, &present);
  if (present.sa_sigaction == on_fault) return;
  previous = present;
  struct sigaction ours{};
  ours.sa_sigaction = on_fault;
  ours.sa_mask = present.sa_mask;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | (present.sa_flags & (SA_NODEFER | SA_RESTART));
  sigaction(SIGSEGV, &ours, nullptr);
}

void watch_for_overflow() noexcept {
  [[maybe_unused]] static const bool installed = (install_overflow_handler(), true);
  static thread_local const signal_stack until_thread_exit;
}

}  // namespace weft::detail
