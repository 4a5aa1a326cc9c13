// Look-ups run on threads that belong to no runtime. blocking() would have to be waited for, so a
// resolver that hangs would hold up a timeout, or run()'s return.
//
// A query is shared by its G and its thread, and holds everything that the call touches. A G that
// is cancelled only takes its name off the query. A thread ends when no query is waiting.
#include <weft/io/net/internal/kernel_resolver.h>

#include <fmt/format.h>
#include <netdb.h>

#include <cerrno>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include <weft/io/stream/errors.h>
#include <weft/sched/internal/signals.h>
#include <weft/sched/waiter.h>

namespace weft::detail {
namespace {

// One call asks for both families. A call for one alone would pass over a source that knows the
// name but has only the other, such as a line of /etc/hosts, and believe the next source.
std::vector<address> call_getaddrinfo(const std::string& host, std::uint16_t port) {
  const addrinfo wanted{
      .ai_flags = AI_NUMERICSERV, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &first);
  const int system_error = errno;
  if (error == EAI_NONAME || error == EAI_NODATA || error == EAI_ADDRFAMILY) return {};
  if (error == EAI_SYSTEM)
    throw std::system_error(system_error, std::system_category(),
                            fmt::format("look up {:?}", host));
  if (error != 0)
    throw std::system_error(io_errc::look_up_failed,
                            fmt::format("look up {:?}: {}", host, gai_strerror(error)));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(first, freeaddrinfo);
  std::vector<address> found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next)
    found.emplace_back(each->ai_addr, each->ai_addrlen);
  return found;
}

struct query {
  std::string host;
  std::uint16_t port = 0;
  result<std::vector<address>> answer{failure()};
  // These are under the pool's lock.
  waiter* asker = nullptr;
  bool queued = false;
  std::list<std::shared_ptr<query>>::iterator place;
};

class resolver_pool {
 public:
  // Never destroyed, since its threads may outlive main(). A child of fork() has none of them.
  static resolver_pool& get() {
    static resolver_pool* current = [] {
      pthread_atfork(nullptr, nullptr, [] { std::construct_at(&get()); });
      return new resolver_pool;
    }();
    return *current;
  }

  void submit(const std::shared_ptr<query>& asked, waiter& asker) {
    const std::lock_guard hold(lock_);
    if (threads_ < most_resolver_threads) {
      try {
        start_thread();
      } catch (const std::system_error&) {
        if (threads_ == 0) throw;
      }
    }
    asked->place = queue_.insert(queue_.end(), asked);
    asked->queued = true;
    asked->asker = &asker;
  }

  bool abandon(query& asked) noexcept {
    const std::lock_guard hold(lock_);
    if (std::exchange(asked.queued, false)) queue_.erase(asked.place);
    return std::exchange(asked.asker, nullptr) != nullptr;
  }

 private:
  // With every signal blocked, so that none interrupts a look-up.
  void start_thread() {
    const all_signals_blocked inherited;
    std::thread([this] { work(); }).detach();
    ++threads_;
  }

  void work() {
    std::unique_lock hold(lock_);
    while (!queue_.empty()) {
      std::shared_ptr<query> asked = std::move(queue_.front());
      queue_.pop_front();
      asked->queued = false;
      hold.unlock();
      try {
        asked->answer.set_value(call_getaddrinfo(asked->host, asked->port));
      } catch (...) {
        asked->answer.set_failure(failure::current());
      }
      hold.lock();
      waiter* const asker = std::exchange(asked->asker, nullptr);
      hold.unlock();
      asked.reset();
      if (asker != nullptr) asker->wake();
      hold.lock();
    }
    --threads_;
  }

  std::mutex lock_;
  std::list<std::shared_ptr<query>> queue_;
  unsigned threads_ = 0;
};

class answer_wait final : public waiter {
 public:
  explicit answer_wait(std::shared_ptr<query> asked) : asked_(std::move(asked)) {}

  result<std::vector<address>> finish() {
    if (was_cancelled()) return failure::cancellation();
    return std::move(asked_->answer);
  }

 private:
  bool enlist() override {
    resolver_pool::get().submit(asked_, *this);
    return false;
  }
  bool withdraw() noexcept override { return resolver_pool::get().abandon(*asked_); }
  [[nodiscard]] const char* waits_for() const noexcept override { return "a name look-up"; }
  [[nodiscard]] std::string subject() const override { return asked_->host; }

  std::shared_ptr<query> asked_;
};

}  // namespace

task<std::vector<address>> ask_resolver(std::string host, std::uint16_t port) {
  const auto asked = std::make_shared<query>();
  asked->host = std::move(host);
  asked->port = port;
  co_return co_await answer_wait(asked);
}

}  // namespace weft::detail
