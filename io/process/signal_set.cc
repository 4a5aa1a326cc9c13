#include <weft/io/process/signal_set.h>

#include <fmt/format.h>

#include <cerrno>
#include <cstdint>
#include <mutex>
#include <stdexcept>

#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/internal/signals.h>

namespace weft {
namespace {

using detail::handle;
using detail::io_system;

// A claim cannot be taken back, so nobody else may receive between the look and the receive.
constinit std::mutex taking;

}  // namespace

signal_operation::offer signal_operation::take() noexcept {
  using action = detail::request::action;
  const std::lock_guard hold(taking);
  if (outcome_ >= 0) outcome_ = on_->attempt_now(action::readable);
  if (outcome_ == -EAGAIN) return offer::not_ready;
  if (!claim()) return offer::lost;
  if (outcome_ >= 0) {
    outcome_ = on_->attempt_now(action::receive, &number_, 1);
    if (outcome_ == 0) outcome_ = detail::endpoint::is_closed;
  }
  return offer::taken;
}

result<int> signal_operation::finish() {
  if (failure why = explain()) return why;
  return result<int>(std::in_place, number_);
}

signal_set::signal_set(std::initializer_list<int> signals) {
  std::uint64_t mask = 0;
  for (const int number : signals) {
    if (const char* const why = detail::why_uncatchable(number))
      throw std::invalid_argument(fmt::format("weft::signal_set: {} {}", number, why));
    mask |= detail::signal_bit(number);
  }
  io_system& system = detail::current_system();
  const int opened = system.open_signals(mask);
  if (opened < 0) detail::io_failure("subscribe to", "signals", opened).raise();
  owned_ = detail::endpoint_owner(detail::endpoint_ref(system, handle{opened}, "signals"));
}

signal_set& signal_set::operator=(signal_set&& other) noexcept {
  signal_set replaced(std::move(other));
  std::swap(owned_, replaced.owned_);
  return *this;
}

void signal_set::close() noexcept {
  if (!owned_.ref) return;
  // A G that this wakes may destroy the set.
  const detail::endpoint_ref own = owned_.ref;
  own->use([](io_system& system, handle subscription) {
    system.stop_signals(subscription);
    return 0;
  });
  own->close();
}

}  // namespace weft
