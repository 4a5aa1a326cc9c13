#include <weft/core/task/internal/foreign.h>

#include <exception>

#include <weft/core/memory/internal/block_cache.h>

namespace weft::detail {
namespace {

// The woken G destroys the relay, so the wake comes only once the relay is suspended for good.
struct wake_when_suspended : std::suspend_always {
  strand* sleeper;
  void await_suspend(std::coroutine_handle<> /*relay*/) const noexcept { sleeper->wake(); }
};

struct relay {
  // NOLINTBEGIN(readability-convert-member-functions-to-static): the language calls these.
  struct promise_type : cached {
    explicit promise_type(strand* sleeper) : sleeper(sleeper) {}
    relay get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() noexcept { return {}; }
    [[nodiscard]] wake_when_suspended final_suspend() const noexcept { return {{}, sleeper}; }
    void return_void() noexcept {}
    void unhandled_exception() noexcept { std::terminate(); }
    strand* sleeper;
  };
  // NOLINTEND(readability-convert-member-functions-to-static)
  std::coroutine_handle<> handle;
};

relay relay_for(strand* /*sleeper*/) { co_return; }

}  // namespace

std::coroutine_handle<> make_relay(strand& sleeper) { return relay_for(&sleeper).handle; }

}  // namespace weft::detail
