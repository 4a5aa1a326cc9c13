// Words a census. Each G's entry, with those of the Gs under it, is a shape; siblings of one shape
// are folded. Nothing here recurses: the tree may be a million deep.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include <weft/core/context/internal/symbols.h>
#include <weft/sched/diagnostics.h>
#include <weft/sched/diagnostics/internal/census.h>
#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/internal/text.h>

namespace weft::detail {
namespace {

using state = g_report::state;

constexpr std::size_t most_subjects = 3, most_stack_lines = 48, deepest_indent = 16;

// The frames by which weft calls users' code, or switches stacks, tell users nothing.
bool is_plumbing(std::string_view function) {
  return function.starts_with("weft::detail::") || function.starts_with("weft_") ||
         function.starts_with("std::") || function == "weft::wait" ||
         // An older demangler gives up on a name with a concept in it.
         function.starts_with("_ZN4weft6detail") || function.starts_with("_ZN4weft4wait");
}

class dump_writer {
 public:
  explicit dump_writer(std::vector<g_report> reports) : reports_(std::move(reports)) {}

  std::string write() {
    std::vector<std::vector<std::size_t>> children(reports_.size());
    std::vector<std::size_t> order;  // parents first
    for (std::size_t at = 0; at < reports_.size(); ++at)
      (reports_[at].parent == g_report::none ? order : children[reports_[at].parent]).push_back(at);
    const std::vector<std::size_t> roots = order;
    for (std::size_t at = 0; at < order.size(); ++at)
      order.insert(order.end(), children[order[at]].begin(), children[order[at]].end());

    shape_of_.resize(reports_.size());
    std::ranges::reverse(order);
    for (const std::size_t each : order)
      shape_of_[each] = find_shape(reports_[each], children[each]);
    return summary() + print(fold(roots));
  }

 private:
  // How many there are of each shape.
  using folded = std::vector<std::pair<std::size_t, std::size_t>>;
  struct group {
    bool of_when_all;
    folded members;
    bool operator==(const group&) const = default;
    bool operator<(const group& other) const {
      return std::tie(of_when_all, members) < std::tie(other.of_when_all, other.members);
    }
  };
  struct shape {
    std::string heading;
    std::string steps;  // whole lines
    std::vector<group> groups;
    bool operator<(const shape& other) const {
      return std::tie(heading, steps, groups) < std::tie(other.heading, other.steps, other.groups);
    }
  };
  struct known_shape {
    const shape* form;
    std::set<std::string> subjects;  // one more than are shown, at most
  };

  [[nodiscard]] std::string summary() const {
    const auto count = [&](state a, state b) {
      return std::ranges::count_if(reports_,
                                   [&](const g_report& g) { return g.now == a || g.now == b; });
    };
    return fmt::format("{} G{}: {} running, {} ready, {} waiting\n", reports_.size(),
                       reports_.size() == 1 ? "" : "s", count(state::running, state::running),
                       count(state::ready, state::unstarted),
                       count(state::waiting, state::joining));
  }

  [[nodiscard]] folded fold(const std::vector<std::size_t>& siblings) const {
    std::map<std::size_t, std::size_t> counts;
    for (const std::size_t each : siblings) ++counts[shape_of_[each]];
    folded all(counts.begin(), counts.end());
    // The most numerous first. Shapes are numbered from the last G to the first.
    std::ranges::sort(all, std::greater(),
                      [](auto each) { return std::pair(each.second, each.first); });
    return all;
  }

  std::size_t find_shape(const g_report& g, const std::vector<std::size_t>& children) {
    shape made{.steps = steps_text(g)};
    std::vector<std::vector<std::size_t>> grouped;
    std::unordered_map<const void*, std::size_t> numbers;
    for (const std::size_t child : children) {
      const auto [found, added] = numbers.try_emplace(reports_[child].group, grouped.size());
      if (added) grouped.emplace_back();
      grouped[found->second].push_back(child);
    }
    for (const auto& members : grouped)
      made.groups.push_back({reports_[members.front()].is_child, fold(members)});
    made.heading = heading(g, !children.empty());

    const auto [found, added] = numbers_.try_emplace(std::move(made), shapes_.size());
    if (added) shapes_.push_back({&found->first, {}});
    std::set<std::string>& subjects = shapes_[found->second].subjects;
    if (!g.subject.empty()) subjects.insert(printable(g.subject));
    if (subjects.size() > most_subjects + 1) subjects.erase(std::prev(subjects.end()));
    return found->second;
  }

  static std::string heading(const g_report& g, bool has_children) {
    std::string text = g.kind;
    if (g.name != nullptr) text += fmt::format(" \"{}\"", printable(*g.name));
    if (!g.whereabouts.empty()) text += " " + printable(g.whereabouts);
    if (!g.is_child) text += ", started at " + place_text(g.origin);
    if (g.cancelled) text += ", cancelled";
    if (g.shielded) text += ", shielded";
    switch (g.now) {
      case state::running: return text + ": running";
      case state::ready: return text + ": ready";
      case state::unstarted: return text + ": ready to begin";
      case state::joining: return text + ": waits for its children";
      case state::waiting: break;
    }
    if (g.waiter_type != nullptr)
      return text + ": waits for " + printable(wait_text(g.waits_for, *g.waiter_type));
    return text + (has_children ? ": waits for a scope's children"
                                : ": waits for something that cannot be cancelled");
  }

  std::string steps_text(const g_report& g) {
    std::string text;
    for (const g_report::step& step : g.steps) {
      if (!step.stack.empty()) {
        text += stack_text(step);
      } else if (step.repeats == 0) {
        text += "(its awaits are not known, because it has used an over-aligned task)\n";
      } else if (step.at.line() == 0) {
        text += fmt::format("({} more)\n", step.repeats);
      } else if (const std::string& line = await_text(step.at); !line.empty()) {
        text += line + (step.repeats > 1 ? fmt::format(" ({} deep)\n", step.repeats) : "\n");
      }
    }
    return text;
  }

  // Empty if it is weft's own.
  const std::string& await_text(std::source_location at) {
    const auto [found, added] = awaits_.try_emplace({at.function_name(), at.line()});
    if (added) {
      const std::string function = function_text(at.function_name());
      if (!is_plumbing(function))
        found->second = fmt::format("at {} in {}", place_text(at), function);
    }
    return found->second;
  }

  std::string stack_text(const g_report::step& step) {
    const auto [found, added] = stacks_.try_emplace(step.stack);
    if (added) {
      const std::size_t shown = std::min(step.stack.size(), most_stack_lines);
      for (const stack_frame& frame : symbolize(std::span(step.stack).first(shown))) {
        const std::string function = function_text(frame.function);
        if (is_plumbing(function)) continue;
        found->second += "in " + (function.empty() ? fmt::format("{}", frame.address) : function);
        if (frame.line > 0)
          found->second += " at " + place_text(frame.file, static_cast<unsigned>(frame.line));
        found->second += '\n';
      }
      if (shown < step.stack.size())
        found->second += fmt::format("({} more)\n", step.stack.size() - shown);
    }
    // This line is known even without debugging information.
    const std::string& wait = step.at.line() != 0 ? await_text(step.at) : std::string();
    return (wait.empty() ? wait : wait + "\n") + found->second;
  }

  static std::string subjects_text(const std::set<std::string>& subjects) {
    std::string text;
    std::size_t shown = 0;
    for (const std::string& each : subjects)
      text += (text.empty() ? " (" : ", ") + (shown++ < most_subjects ? each : "...");
    return text.empty() ? text : text + ")";
  }

  [[nodiscard]] std::string print(const folded& roots) const {
    struct pending {
      std::size_t depth, number, count;
      const char* label;  // in place of a shape
    };
    std::vector<pending> stack;
    const auto push = [&](const folded& members, std::size_t depth) {
      for (std::size_t at = members.size(); at-- != 0;)
        stack.push_back({depth, members[at].first, members[at].second, nullptr});
    };
    push(roots, 0);
    std::string text;
    while (!stack.empty()) {
      const pending next = stack.back();
      stack.pop_back();
      const std::string indent(4 * std::min(next.depth, deepest_indent), ' ');
      if (next.label != nullptr) {
        text += fmt::format("{}  {}:\n", indent, next.label);
        continue;
      }
      const auto& [form, subjects] = shapes_[next.number];
      text += fmt::format("{}{}{}{}{}\n", next.depth == 0 ? "\n" : "", indent,
                          next.count > 1 ? fmt::format("{} x ", next.count) : "", form->heading,
                          subjects_text(subjects));
      for (std::string_view rest = form->steps; !rest.empty();) {
        const std::string_view line = rest.substr(0, rest.find('\n') + 1);
        text += fmt::format("{}  {}", indent, line);
        rest.remove_prefix(line.size());
      }
      for (std::size_t at = form->groups.size(); at-- != 0;) {
        const group& each = form->groups[at];
        push(each.members, next.depth + 1);
        stack.push_back({next.depth, 0, 0, each.of_when_all ? "when_all or when_any" : "scope"});
      }
    }
    return text;
  }

  const std::vector<g_report> reports_;
  std::vector<std::size_t> shape_of_;
  std::map<shape, std::size_t> numbers_;
  std::vector<known_shape> shapes_;
  std::map<std::pair<const void*, unsigned>, std::string> awaits_;
  std::map<std::vector<const void*>, std::string> stacks_;
};

}  // namespace

std::string dump(scheduler& home) {
  const statistics counted = observer::of(home).stats();
  const std::size_t alive = counted.spawned - std::min(counted.finished, counted.spawned);
  return dump_writer(census::take(observer::of(home), alive + alive / 8)).write();
}

void dump_on_signal(scheduler& home, int signal) { observer::of(home).dump_on_signal(signal); }

}  // namespace weft::detail

namespace weft {

std::string dump() { return detail::dump(detail::hooks::current_runtime("dump")); }

void dump_on_signal(int signal) {
  detail::dump_on_signal(detail::hooks::current_runtime("dump_on_signal"), signal);
}

}  // namespace weft
