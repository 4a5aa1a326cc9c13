// Connecting to a host name, as RFC 8305 ("Happy Eyeballs") says:
//
// 1. Attempts alternate between the families. Each starts when the one before it has failed or had
//    its delay, and earlier ones go on. No two start within 10 ms, unless the first has failed.
// 2. The first connection wins, and everything else is cancelled.
//
// Attempts are Gs that report on a channel. Only the race's own G decides anything.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/net/internal/host_name.h>
#include <weft/io/net/tcp_stream.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>

namespace weft {
namespace {

// These say only that this machine lacks the family, so any other error is more to the point.
bool is_unroutable(std::error_code error) noexcept {
  return error == std::errc::network_unreachable || error == std::errc::address_not_available ||
         error == std::errc::address_family_not_supported;
}

class race {
 public:
  race(detail::host_name name, connect_options settings)
      : name_(std::move(name)), settings_(settings) {}

  task<tcp_stream> run() {
    addresses_ = co_await name_.look_up();
    co_await with_scope([this](scope& runners) { return direct(runners); });
    if (winner_) co_return std::move(*winner_);
    co_return detail::failing{failure::system(
        connect_error_,
        fmt::format("connect to {}:{} ({})", name_.host, name_.port, attempts_made_))};
  }

 private:
  static constexpr std::chrono::milliseconds least_gap{10};

  struct verdict {
    std::size_t index;
    result<tcp_stream> connected;
  };

  task<> try_address(std::size_t index) {
    auto connected = co_await attempt(tcp_stream::connect(addresses_[index]));
    verdict told{index, std::move(connected)};
    co_await verdicts_.send(std::move(told));
  }

  task<> direct(scope& runners) {
    for (std::size_t ended = 0; !winner_ && ended != addresses_.size();) {
      const bool untried = started_ != addresses_.size();
      if (untried && now() >= next_start_) {
        runners.go([this, index = started_++] { return try_address(index); });
        gap_ends_ = now() + least_gap;
        next_start_ = std::max(gap_ends_, settings_.attempt_delay.after(now()));
        continue;
      }
      const time_point until = untried ? next_start_ : time_point::max();
      auto heard = co_await attempt(timeout(until, verdicts_.recv()));
      if (!heard) continue;
      ++ended;
      hear(*heard.value());
    }
    runners.cancel();
  }

  void hear(verdict& told) {
    if (told.connected) {
      winner_ = std::move(told.connected).value();
      return;
    }
    const std::error_code error = told.connected.error();
    if (!connect_error_ || is_unroutable(connect_error_)) connect_error_ = error;
    attempts_made_ += fmt::format("{}{}: {}", attempts_made_.empty() ? "" : "; ",
                                  addresses_[told.index].host(), error.message());
    if (told.index + 1 == started_) gap_ends_ = now();
    next_start_ = gap_ends_;
  }

  detail::host_name name_;
  connect_options settings_;
  std::vector<address> addresses_;
  std::size_t started_ = 0;
  channel<verdict> verdicts_;
  time_point next_start_ = time_point::min();
  time_point gap_ends_;  // after the latest attempt
  std::optional<tcp_stream> winner_;
  std::error_code connect_error_;
  std::string attempts_made_;
};

task<tcp_stream> connect_to_text(std::string remote, connect_options settings) {
  std::optional<race> by_name;
  if (auto name = detail::host_name::parse(remote)) by_name.emplace(std::move(*name), settings);
  task<tcp_stream> connecting = by_name ? by_name->run() : tcp_stream::connect(address(remote));
  result<tcp_stream> connected = co_await attempt(connecting);
  if (!connected) co_return detail::failing{std::move(connected).failure()};
  co_return std::move(connected).value();
}

}  // namespace

task<tcp_stream> tcp_stream::connect(std::string_view remote, connect_options settings) {
  return connect_to_text(std::string(remote), settings);
}

}  // namespace weft
