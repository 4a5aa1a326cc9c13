// The epoll poller: it makes each call itself, and watches a descriptor only after that would have
// waited.
//
// A watch is one-shot and lasts as long as the wait. So a socket belongs to no P, and its reader
// and writer may wait on different ones. An endpoint has at most one request in flight each way,
// but any number of Gs may wait for another library's descriptor, so each way has a list.
#include <poll.h>
#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <span>
#include <utility>
#include <vector>

#include <weft/io/driver/internal/io_poller.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/internal/descriptor.h>

namespace weft::detail {
namespace {

class epoll_poller final : public io_poller {
 public:
  void poll(submitter& /*self*/) noexcept override {
    for (index left = queued(); left != 0; --left) {
      const index at = take_queued();
      if (at != none) advance(at, !slots[at].wanted->expect_wait);
    }
    if (watching_ != 0 || has_left_watches_) collect();
  }

  [[nodiscard]] bool has_work() const noexcept override {
    pollfd asked{epoll_.get(), POLLIN, 0};
    return queued() != 0 || ::poll(&asked, 1, 0) > 0;
  }

  [[nodiscard]] int descriptor() const noexcept override { return epoll_.get(); }

 private:
  // The first of each list.
  struct watch {
    index input = none;
    index output = none;
  };
  struct link {
    index previous = none;
    index next = none;
  };

  static int number_of(const request& wanted) noexcept { return static_cast<int>(wanted.target); }

  index& first_of(const request& wanted) noexcept {
    const auto number = static_cast<std::size_t>(number_of(wanted));
    if (number >= watches_.size()) watches_.resize(number + 1);
    return wanted.is_output() ? watches_[number].output : watches_[number].input;
  }

  // For a request in flight that is not being watched.
  void advance(index at, bool try_first) noexcept {
    request& wanted = *slots[at].wanted;
    if (!wanted.hold_target()) return deliver(at, -ECANCELED);
    int outcome = try_first ? kernel_system().attempt(wanted) : -EAGAIN;
    bool watched = false;
    if (outcome == -EAGAIN) {
      enlist(at);
      outcome = rearm(number_of(wanted));
      watched = outcome == 0;
      if (!watched) forget(at);
    }
    wanted.release_target();
    if (!watched) deliver(at, outcome);
  }

  // For a list that has been taken off its descriptor.
  void advance_all(index first, bool try_first) noexcept {
    while (first != none) {
      --watching_;
      advance(std::exchange(first, links_[first].next), try_first);
    }
  }

  void enlist(index at) noexcept {
    if (at >= links_.size()) links_.resize(slots.size());
    const index next = std::exchange(first_of(*slots[at].wanted), at);
    links_[at] = {none, next};
    if (next != none) links_[next].previous = at;
    ++watching_;
  }

  void forget(index at) noexcept {
    const auto [previous, next] = links_[at];
    (previous != none ? links_[previous].next : first_of(*slots[at].wanted)) = next;
    if (next != none) links_[next].previous = previous;
    --watching_;
  }

  // Tells the kernel who waits for a descriptor now.
  int rearm(int number) noexcept {
    const watch& waiting = watches_[static_cast<std::size_t>(number)];
    epoll_event wanted{EPOLLONESHOT, {.fd = number}};
    if (waiting.input != none) wanted.events |= EPOLLIN;
    if (waiting.output != none) wanted.events |= EPOLLOUT;
    const int change = wanted.events == EPOLLONESHOT ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
    if (epoll_ctl(epoll_.get(), change, number, &wanted) == 0) return 0;
    if (errno == ENOENT && change == EPOLL_CTL_MOD &&
        epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, number, &wanted) == 0)
      return 0;
    return -errno;
  }

  void collect() noexcept {
    const int count = epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), 0);
    for (const epoll_event& event : std::span(events_).first(count > 0 ? count : 0)) {
      const int number = event.data.fd;
      const watch waited = std::exchange(watches_[static_cast<std::size_t>(number)], {});
      constexpr unsigned ended = EPOLLERR | EPOLLHUP;
      advance_all(waited.input, (event.events & (EPOLLIN | ended)) != 0);
      advance_all(waited.output, (event.events & (EPOLLOUT | ended)) != 0);
    }
  }

  void abort(index at) noexcept override {
    forget(at);
    if (request& wanted = *slots[at].wanted; wanted.hold_target()) {
      rearm(number_of(wanted));
      wanted.release_target();
    } else {
      has_left_watches_ = true;
    }
    requeue(at);
  }

  owned_descriptor epoll_{epoll_create1(EPOLL_CLOEXEC), "weft: epoll_create1"};
  std::vector<watch> watches_;  // by descriptor
  std::vector<link> links_;     // by slot
  std::size_t watching_ = 0;
  bool has_left_watches_ = false;  // in the kernel, where each may yet fire once, for nobody
  std::array<epoll_event, 128> events_{};
};

}  // namespace

std::unique_ptr<io_poller> make_epoll_poller() { return std::make_unique<epoll_poller>(); }

}  // namespace weft::detail
