// Connecting to a host name, as RFC 8305 ("Happy Eyeballs") says:
//
// 1. IPv6 and IPv4 addresses are looked up side by side. IPv4 ones that come first wait a moment
//    for the others.
// 2. Attempts alternate between the families, IPv6 first. Each starts when the one before it has
//    failed or had its delay, and earlier ones go on. Addresses that come late join in. No two
//    start within 10 ms, unless the first has failed.
// 3. The first connection wins, and everything else is cancelled.
//
// Look-ups and attempts are Gs that report on a channel. Only the race's own G decides anything.
#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <optional>
#include <variant>

#include <weft/core/attempt.h>
#include <weft/io/internal/host_name.h>
#include <weft/io/tcp_stream.h>
#include <weft/sched/channel.h>
#include <weft/sched/scope.h>
#include <weft/sched/timeout.h>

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
    co_await with_scope([this](scope& runners) { return direct(runners); });
    if (winner_) co_return std::move(*winner_);
    if (connect_error_)
      co_return detail::failing{failure::system(
          connect_error_,
          fmt::format("connect to {}:{} ({})", name_.host, name_.port, attempts_made_))};
    co_return detail::failing{look_up_error_ ? look_up_error_ : name_.not_found()};
  }

 private:
  static constexpr std::size_t v6 = 0, v4 = 1;
  static constexpr std::chrono::milliseconds least_gap{10};

  struct answer {
    std::size_t family;
    result<std::vector<address>> found;
  };
  struct verdict {
    address remote;
    result<tcp_stream> connected;
  };
  using news = std::variant<answer, verdict>;

  task<> ask(std::size_t family) {
    auto found = co_await attempt(name_.look_up(family == v6 ? AF_INET6 : AF_INET));
    news told(answer{family, std::move(found)});
    co_await news_.send(std::move(told));
  }

  task<> try_address(address remote) {
    auto connected = co_await attempt(tcp_stream::connect(remote));
    news told(verdict{remote, std::move(connected)});
    co_await news_.send(std::move(told));
  }

  task<> direct(scope& runners) {
    runners.go([this] { return ask(v6); });
    runners.go([this] { return ask(v4); });
    for (std::size_t running = 2; !winner_;) {
      const bool untried = !untried_[v6].empty() || !untried_[v4].empty();
      if (!untried && running == 0) co_return;
      if (untried && now() >= next_start_) {
        latest_ = next_address();
        runners.go([this, remote = latest_] { return try_address(remote); });
        ++running;
        gap_ends_ = now() + least_gap;
        next_start_ = std::max(gap_ends_, settings_.attempt_delay.after(now()));
        continue;
      }
      const time_point until = untried ? next_start_ : time_point::max();
      auto heard = co_await attempt(timeout(until, news_.recv()));
      if (!heard) continue;
      --running;
      std::visit([this](auto& each) { hear(each); }, *heard.value());
    }
    runners.cancel();
  }

  address next_address() {
    if (untried_[turn_].empty()) turn_ ^= 1U;
    const address next = untried_[turn_].front();
    untried_[turn_].pop_front();
    turn_ ^= 1U;
    begun_ = true;
    return next;
  }

  void hear(answer& told) {
    if (told.found)
      untried_[told.family].assign(told.found.value().begin(), told.found.value().end());
    else
      look_up_error_ = told.found.failure();
    const bool is_early_v4 = told.family == v4 && !v6_answered_;
    v6_answered_ = v6_answered_ || told.family == v6;
    if (!begun_) next_start_ = is_early_v4 ? settings_.resolution_delay.after(now()) : now();
  }

  void hear(verdict& told) {
    if (told.connected) {
      winner_ = std::move(told.connected).value();
      return;
    }
    const std::error_code error = told.connected.error();
    if (!connect_error_ || is_unroutable(connect_error_)) connect_error_ = error;
    attempts_made_ += fmt::format("{}{}: {}", attempts_made_.empty() ? "" : "; ",
                                  told.remote.host(), error.message());
    if (told.remote == latest_) gap_ends_ = now();
    next_start_ = gap_ends_;
  }

  detail::host_name name_;
  connect_options settings_;
  channel<news> news_;
  std::array<std::deque<address>, 2> untried_;
  std::size_t turn_ = v6;
  time_point next_start_;
  address latest_;
  time_point gap_ends_;  // after the attempt on `latest_`
  bool v6_answered_ = false;
  bool begun_ = false;
  std::optional<tcp_stream> winner_;
  failure look_up_error_;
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
