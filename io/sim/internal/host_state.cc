#include <weft/io/sim/internal/host_state.h>

#include <weft/core/task/attempt.h>
#include <weft/io/sim/internal/world.h>
#include <weft/sched/executor/go.h>

namespace weft::detail::simulated {
namespace {

class leftovers_wait final : public waiter {
 public:
  explicit leftovers_wait(host_state& host) noexcept : host_(&host) {}
  result<> finish() noexcept { return outcome(); }
  [[nodiscard]] const char* waits_for() const noexcept override {
    return "the Gs from before the restart to end";
  }

 private:
  bool enlist() override {
    if (host_->leftovers == 0) return true;
    host_->next_mains.push_back(*this);
    return false;
  }
  bool withdraw() noexcept override {
    if (!listed()) return false;
    host_->next_mains.remove(*this);
    return true;
  }

  host_state* host_;
};

task<> live(host_state& host, std::uint64_t life) {
  co_await leftovers_wait(host);
  if (host.life != life) co_return;
  const result<> ended = co_await attempt(host.main());
  // What goes wrong in a process that is dead already never happened.
  if (!ended && host.life == life) ended.failure().raise();
}

}  // namespace

residence::residence(world& in, host_state& on, std::uint64_t life)
    : local(&key), host(on), world_(in), life_(life) {
  host.residents.push_back(*this);
  ++host.resident_count;
  if (!is_current()) ++host.leftovers;
  world_.count_gs(1);
}

residence::~residence() {
  host.residents.remove(*this);
  --host.resident_count;
  world_.count_gs(-1);
  if (!is_current() && --host.leftovers == 0)
    while (waiter* const next = host.next_mains.pop_front()) next->wake();
}

residence* residence::of(const strand& resident) noexcept {
  return static_cast<residence*>(resident.locals.find(&key));
}

std::unique_ptr<local> residence::inherit() const {
  if (host_state* const visited = world_.visited)
    return std::make_unique<residence>(world_, *visited, visited->life);
  return std::make_unique<residence>(world_, host, life_);
}

void residence::settle(routine& resident) noexcept {
  resident_ = &resident;
  if (!is_current()) evict();
}

bool residence::is_current() const noexcept { return life_ == host.life; }

void residence::evict() noexcept {
  if (resident_ != nullptr) resident_->node.cancel();
}

void host_state::end_life(power how) noexcept {
  state = how;
  ++life;
  leftovers = resident_count;
  dump_signals = 0;
  for (residence* each = residents.front(); each != nullptr;
       each = intrusive_list<residence>::after(*each))
    each->evict();
}

void host_state::begin_life(world& in) {
  state = power::up;
  if (!main) return;
  struct visit {
    ~visit() { in.visited = nullptr; }
    world& in;
  } const until_started{in};
  in.visited = this;
  go(live(*this, life), added_at);
}

}  // namespace weft::detail::simulated
