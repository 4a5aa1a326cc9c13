#include <weft/io/sim/internal/sim_poller.h>

#include <poll.h>

#include <algorithm>
#include <cerrno>

#include <weft/io/sim/internal/simulation.h>

namespace weft::detail::simulated {

void sim_poller::poll(thread_io& /*self*/) noexcept {
  read_inbox();
  world& state = system_.state;
  state.time.run_due();
  for (const int number : state.changed) {
    const auto [first, last] = waiting_.equal_range(number);
    for (auto each = first; each != last; ++each) requeue(each->second);
    waiting_.erase(first, last);
  }
  state.changed.clear();

  // Two hosts' requests, or two on one, reach the kernel in any order.
  std::vector<index> batch;
  while (queued() != 0) {
    const index at = take_queued();
    if (at == none) continue;
    batch.push_back(at);
    std::swap(batch.back(), batch[state.chance.below(batch.size())]);
  }
  for (const index at : batch) try_request(at);
}

void sim_poller::sleep(thread_io& /*self*/, time_point until) noexcept { owner_.sleep(until); }

void sim_poller::try_request(index at) noexcept {
  request& wanted = *slots[at].wanted;
  wanted.prepare_attempt();
  const int outcome = wanted.owner->attempt(wanted);
  if (outcome != -EAGAIN || !wanted.prepare_wait())
    deliver(at, outcome);
  else if (wanted.owner == &system_)
    waiting_.emplace(static_cast<int>(wanted.target), at);
  else
    real_.push_back(at);
}

bool sim_poller::has_work() const noexcept {
  const world& state = system_.state;
  return io_poller::has_work() || !state.changed.empty() || state.time.next() <= state.time.now();
}

void sim_poller::abort(index at) noexcept {
  const auto [first, last] = waiting_.equal_range(static_cast<int>(slots[at].wanted->target));
  const auto found = std::find_if(first, last, [&](const auto& each) { return each.second == at; });
  if (found != last) waiting_.erase(found);
  std::erase(real_, at);
  requeue(at);
}

bool sim_poller::wait_for_kernel(std::chrono::nanoseconds timeout) noexcept {
  std::vector<pollfd> watched;
  for (const index at : real_) {
    const request& wanted = *slots[at].wanted;
    watched.push_back(
        {static_cast<int>(wanted.target), wanted.is_output() ? short{POLLOUT} : short{POLLIN}, 0});
  }
  const timespec limit = to_timespec(timeout);
  if (ppoll(watched.data(), watched.size(), &limit, nullptr) == 0) return false;
  for (const index at : real_) requeue(at);
  real_.clear();
  return true;
}

}  // namespace weft::detail::simulated
