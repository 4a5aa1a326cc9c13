#include <weft/sched/diagnostics/internal/census.h>

#include <span>
#include <string_view>
#include <utility>

#include <weft/core/context/internal/symbols.h>
#include <weft/core/task/internal/promise.h>
#include <weft/sched/diagnostics/internal/names.h>
#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/fiber/internal/fiber.h>

namespace weft::detail {
namespace {

// Of a longer chain, the middle is left out.
constexpr std::size_t most_steps = 64;

bool same_place(std::source_location a, std::source_location b) noexcept {
  return a.line() == b.line() && a.column() == b.column() && a.file_name() == b.file_name();
}

void add_step(std::vector<g_report::step>& steps, g_report::step added) {
  if (!steps.empty() && added.stack.empty() && steps.back().stack.empty() &&
      same_place(steps.back().at, added.at)) {
    ++steps.back().repeats;
    return;
  }
  if (steps.size() == most_steps) {
    const auto gap = steps.begin() + most_steps / 2;
    *gap = {.repeats = gap->repeats + gap[1].repeats};
    steps.erase(gap + 1);
  }
  steps.push_back(std::move(added));
}

void add_stack(std::vector<g_report::step>& steps, const fiber& paused) {
  if (const registers* const saved = paused.paused_at())
    add_step(steps, {paused.waiting_at(), return_addresses(saved)});
}

}  // namespace

std::vector<g_report> census::take(observer& home, std::size_t expected) {
  census taking(home);
  // Page faults are much of the cost, and need not come while the Gs stand still.
  taking.reports_.resize(expected);
  taking.reports_.clear();
  taking.members_.reserve(expected);
  taking.index_.reserve(expected);
  const observer::standstill still(home);
  for (cancel_node* const root : home.roots()) taking.walk_tree(*root);
  for (const hooks::thread_view& each : still.running)
    if (each.running == current_routine()) taking.add(*each.running);
  for (routine* const each : still.held) taking.add_queued(*each);
  // An M may have been moving some from one queue to another.
  taking.walk_queues();
  taking.walk_queues();

  for (const hooks::thread_view& each : still.running) {
    const auto [found, added] = taking.index_.try_emplace(each.running, taking.reports_.size());
    if (added) {
      taking.reports_.push_back({.origin = each.origin});
      taking.members_.push_back(nullptr);
    }
    taking.members_[found->second] = nullptr;
    taking.reports_[found->second].name = name_of_running(each.running);
  }
  for (std::size_t at = 0; at < taking.members_.size(); ++at)
    if (taking.members_[at] != nullptr) taking.read(*taking.members_[at], taking.reports_[at]);
  return std::move(taking.reports_);
}

// As cancel() does: depth first, with the locks on the path held.
void census::walk_tree(cancel_node& root) {
  cancel_node* at = &root;
  root.lock_.lock();
  try {
    for (cancel_node* child = root.children_.front(); child != nullptr || at != &root;) {
      if (child == nullptr) {
        child = intrusive_list<cancel_node>::after(*at);
        std::exchange(at, at->parent_)->lock_.unlock();
        continue;
      }
      child->lock_.lock();
      at = child;
      if (at->role_ == cancel_node::role::own) add(*at->owner());
      child = at->children_.front();
    }
  } catch (...) {
    while (at != nullptr) std::exchange(at, at->parent_)->lock_.unlock();
    throw;
  }
  root.lock_.unlock();
}

void census::walk_queues() {
  const auto visit = [this](routine& each) { add_queued(each); };
  home_.for_each_queued(visit);
  if (const director* const simulated = home_.directed_by)
    for (routine* const each : simulated->kept()) hooks::for_each_in(*each, visit);
}

void census::add_queued(routine& queued) {
  if (queued_.insert(&queued).second) add(queued);
}

void census::add(routine& found) {
  std::size_t child = g_report::none;
  for (const routine* each = &found; each != nullptr;) {
    const auto [place, added] = index_.try_emplace(each, reports_.size());
    if (child != g_report::none) reports_[child].parent = place->second;
    if (!added) return;
    child = place->second;
    const cancel_node* above = each->node.parent_;
    const bool is_child = above->role_ == cancel_node::role::group && above->parent_ != nullptr;
    reports_.push_back({.group = above,
                        .origin = each->origin,
                        .kind = each->own_fiber() != nullptr ? "fiber" : "task",
                        .is_child = is_child});
    members_.push_back(each);
    while (above != nullptr && above->owner() == nullptr) above = above->parent_;
    each = above != nullptr ? above->owner() : nullptr;
  }
}

void census::read(const routine& still, g_report& report) {
  using state = g_report::state;
  report.name = name_of(still);
  const fiber* const stack = still.own_fiber();
  // A stack that was given no name has a function's signature in its place.
  if (report.name == nullptr && stack != nullptr &&
      std::string_view(stack->name()).find("Named = ") == std::string_view::npos)
    report.name = std::make_shared<const std::string>(stack->name());
  if (const director* const simulated = home_.directed_by)
    report.whereabouts = simulated->whereabouts(still);

  report.cancelled =
      still.scope->state_.load(std::memory_order_relaxed) == cancel_node::state::cancelled;
  for (const cancel_node* each = still.scope; each != &still.node; each = each->parent_)
    report.shielded = report.shielded || each->role_ == cancel_node::role::shield;

  if (!still.has_run())
    report.now = state::unstarted;
  else if (still.state.is_parked())
    report.now = state::waiting;
  else if (still.paused == strand::pause::join && !queued_.contains(&still))
    report.now = state::joining;
  else
    report.now = state::ready;
  if (still.has_run()) read_frames(still, report);
  if (report.now != state::waiting || still.waiting == nullptr) return;
  const waiter& waiting = *still.waiting;
  report.waiter_type = &typeid(waiting);
  report.waits_for = waiting.waits_for();
  constexpr int most_subjects = 64;
  const unsigned line = report.steps.empty() ? 0 : report.steps.front().at.line();
  if (++subjects_[{still.origin.file_name(), still.origin.line(), report.waiter_type, line}] <=
      most_subjects)
    report.subject = waiting.subject();
}

void census::read_frames(const routine& still, g_report& report) {
  std::span<const fiber::guest> guests = fiber::guests_of(still);
  if (hides_frames(still)) {
    report.steps.push_back({.repeats = 0});
  } else {
    for (std::coroutine_handle<> frame = still.frame; frame;) {
      if (!guests.empty() && guests.back().frame == frame) {
        add_stack(report.steps, *guests.back().stack);
        guests = guests.first(guests.size() - 1);
      }
      const auto& promise = *reinterpret_cast<const strand_promise*>(
          static_cast<const char*>(frame.address()) + strand_promise::usual_offset);
      add_step(report.steps, {promise.awaiting_at()});
      frame = promise.caller();
    }
  }
  if (const fiber* const own = still.own_fiber()) add_stack(report.steps, *own);
}

}  // namespace weft::detail
