// Host names. This program has a getaddrinfo of its own, so it asks no name server.
#include <doctest/doctest.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/net/internal/kernel_resolver.h>
#include <weft/io/net/resolve.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/io.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>

namespace weft {
namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using test::message_of;
using test::on_each_poller;
using addresses = std::vector<address>;

// What getaddrinfo does.
struct answer {
  addresses found;
  int error = EAI_NONAME;  // if there are none
  std::function<void()> first = [] {};
};

// Never destroyed, since resolver threads may outlive main().
struct stub {
  static stub& get() {
    static auto* const only = new stub;
    return *only;
  }
  std::mutex lock;
  answer next;
};

void answer_with(answer next) {
  const std::lock_guard hold(stub::get().lock);
  stub::get().next = std::move(next);
}

struct entry : addrinfo {
  address held;
};

}  // namespace
}  // namespace weft

extern "C" int getaddrinfo(const char* /*name*/, const char* /*port*/, const addrinfo* /*hints*/,
                           addrinfo** first) {
  std::unique_lock hold(weft::stub::get().lock);
  const weft::answer given = weft::stub::get().next;
  hold.unlock();
  given.first();
  for (const weft::address& each : given.found) {
    auto* const made = new weft::entry{{}, each};
    made->ai_addr = const_cast<sockaddr*>(made->held.native());
    made->ai_addrlen = static_cast<socklen_t>(each.native_size());
    *first = made;
    first = &made->ai_next;
  }
  return given.found.empty() ? given.error : 0;
}

extern "C" void freeaddrinfo(addrinfo* first) noexcept {
  while (first != nullptr) delete static_cast<weft::entry*>(std::exchange(first, first->ai_next));
}

namespace weft {
namespace {

// Holds resolver threads until it is destroyed. They may outlive it.
class hang {
 public:
  ~hang() {
    *over_ = true;
    over_->notify_all();
  }
  [[nodiscard]] std::function<void()> until_released() const {
    return [over = over_] { over->wait(false); };
  }

 private:
  std::shared_ptr<std::atomic<bool>> over_ = std::make_shared<std::atomic<bool>>(false);
};

// A listener whose queue is full, so that connecting to it hangs.
struct black_hole {
  static task<black_hole> open() {
    auto listener = tcp_listener::bind("127.0.0.1:0", {.backlog = 0});
    tcp_stream filler = co_await tcp_stream::connect(listener.local_address());
    co_await readable(listener.native_handle());
    co_return black_hole{std::move(listener), std::move(filler)};
  }
  tcp_listener listener;
  tcp_stream filler;
};

// An address of our own on which nobody listens.
struct refusing {
  refusing() {
    const address any("127.0.0.1:0");
    REQUIRE(bind(descriptor, any.native(), any.native_size()) == 0);
    sockaddr_storage name{};
    socklen_t size = sizeof name;
    getsockname(descriptor, reinterpret_cast<sockaddr*>(&name), &size);
    where = address(reinterpret_cast<sockaddr*>(&name), size);
  }
  ~refusing() { close(descriptor); }
  int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  address where;
};

task<address> reached(connect_options settings) {
  const tcp_stream peer = co_await tcp_stream::connect("service.test:1", settings);
  co_return peer.peer_address();
}

const connect_options never_impatient{.attempt_delay = 1h};

TEST_CASE("resolve alternates the families, beginning with the system's first choice") {
  const address six("[::1]:1");
  const address other_six("[::1]:2");
  const address four("127.0.0.1:3");
  const address other_four("127.0.0.1:4");
  answer_with({{six, other_six, four}});
  CHECK(wait(resolve("service.test:1")) == addresses{six, four, other_six});
  answer_with({{four, other_four, six, other_six}});
  CHECK(wait(resolve("service.test:1")) == addresses{four, six, other_four, other_six});
  CHECK(wait(resolve("127.0.0.1:4")) == addresses{other_four});
}

TEST_CASE("resolve and connect say why they found nothing") {
  for (const char* bad : {"service.test", "service.test:http", "a b:1", "127.1:1", "0x7f:1", ":1",
                          "http://service.test:1", "::1:1"}) {
    CHECK_THROWS_AS(wait(resolve(bad)), std::invalid_argument);
    CHECK_THROWS_AS(wait(tcp_stream::connect(bad)), std::invalid_argument);
  }
  CHECK_THROWS_WITH(wait(resolve(std::string(254, 'x') + ":1")), Contains("253"));
  answer_with({});
  CHECK(wait(attempt(resolve("service.test:1"))).error() == io_errc::no_such_host);
  CHECK_THROWS_WITH(wait(reached({})), Contains("\"service.test\": No such host"));
  answer_with({.error = EAI_AGAIN});
  CHECK(wait(attempt(resolve("service.test:1"))).error() == io_errc::look_up_failed);
  CHECK(wait(attempt(reached({}))).error() == io_errc::look_up_failed);
}

TEST_CASE("a timeout and the runtime both end while the resolver hangs") {
  const hang stuck;
  answer_with({.first = stuck.until_released()});
  const auto give_up = []() -> task<> {
    // More than there are resolver threads.
    std::vector<task<address>> many;
    for (unsigned i = 0; i <= detail::most_resolver_threads; ++i) many.push_back(reached({}));
    const auto outcome = co_await attempt(timeout(20ms, when_all(std::move(many))));
    CHECK(outcome.error() == std::errc::timed_out);
  };
  run(give_up);
  run(give_up, test::one_thread);
}

TEST_CASE("connect takes the system's first choice, if that answers") {
  on_each_poller([]() -> task<> {
    const auto six = tcp_listener::bind("[::1]:0");
    const auto four = tcp_listener::bind("127.0.0.1:0");
    for (addresses order{six.local_address(), four.local_address()}; const int turn : {0, 1}) {
      answer_with({order});
      const address winner = co_await reached(never_impatient);
      CHECK_MESSAGE(winner == order[0], turn);
      std::swap(order[0], order[1]);
    }
  });
}

TEST_CASE("connect moves on from a silent address after its delay, and leaves nothing open") {
  const std::string before = test::open_descriptors();
  on_each_poller([]() -> task<> {
    const black_hole silent = co_await black_hole::open();
    const auto good = tcp_listener::bind("127.0.0.1:0");
    answer_with({{silent.listener.local_address(), good.local_address()}});
    const time_point began = now();
    const connect_options brisk{.attempt_delay = 20ms};
    const address winner = co_await reached(brisk);
    CHECK(winner == good.local_address());
    CHECK(now() - began >= 20ms);
    const auto waited = co_await attempt(timeout(5ms, reached(never_impatient)));
    CHECK(waited.error() == std::errc::timed_out);
  });
  CHECK(test::open_descriptors() == before);
}

TEST_CASE("connect starts its attempts at least 10 ms apart, whatever its delay") {
  on_each_poller([]() -> task<> {
    const black_hole silent = co_await black_hole::open();
    const auto good = tcp_listener::bind("127.0.0.1:0");
    const address unanswered = silent.listener.local_address();
    answer_with({{unanswered, unanswered, good.local_address()}});
    const time_point began = now();
    const connect_options hasty{.attempt_delay = 0ms};
    const address winner = co_await reached(hasty);
    CHECK(winner == good.local_address());
    CHECK(now() - began >= 20ms);
  });
}

TEST_CASE("connect moves on from a refusal at once, and lists them if all refuse") {
  on_each_poller([]() -> task<> {
    const refusing shut;
    const auto good = tcp_listener::bind("127.0.0.1:0");
    answer_with({{shut.where, shut.where, good.local_address()}});
    const address winner = co_await reached(never_impatient);
    CHECK(winner == good.local_address());
    answer_with({{shut.where, shut.where}});
    const auto refused = co_await attempt(reached(never_impatient));
    CHECK(refused.error() == std::errc::connection_refused);
    CHECK(message_of(refused).c_str() ==
          Contains("service.test:1 (127.0.0.1: Connection refused; 127.0.0.1: Connection"));
  });
}

}  // namespace
}  // namespace weft
