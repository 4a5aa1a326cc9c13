// Writes a recording in Chrome's Trace Event Format. It has three "processes": the Ps, the Ms, and
// the waits, each of which lasts from the end of a G's turn to the beginning of its next.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include <weft/sched/diagnostics/internal/recorder.h>
#include <weft/sched/internal/text.h>

namespace weft::detail {
namespace {

using kind = trace_event::kind;
using ending = trace_event::ending;

enum view : int { of_processors = 1, of_machines, of_waits };

class trace_writer {
 public:
  trace_writer(time_point started, time_point stopped) : started_(started), stopped_(stopped) {}

  std::string write(const std::vector<trace_event>& events, std::size_t dropped) {
    out_ = fmt::format(R"({{"displayTimeUnit":"ns","otherData":{{"dropped_events":{}}},)", dropped);
    out_ += "\"traceEvents\":[";
    name_track("process", of_processors, 0, "Ps");
    name_track("process", of_machines, 0, "Ms");
    name_track("process", of_waits, 0, "waits");
    const std::vector<time_point> lost_at = when_processors_moved_on(events);
    for (std::size_t at = 0; at < events.size(); ++at) write_event(events[at], lost_at[at]);
    std::map<std::size_t, const trace_event*> unfinished;
    for (const auto& [id, known] : gs_)
      if (known.waiting != nullptr) unfinished[known.number] = known.waiting;
    for (const auto& [number, turn] : unfinished) write_wait(*turn, number, stopped_);
    out_.back() = '\n';
    return std::move(out_ += "]}\n");
  }

 private:
  struct known_g {
    std::size_t number = 0;
    const trace_event* waiting = nullptr;  // its last turn, if that ended in a wait
  };

  // A turn goes on on its M after a hand-off, but not on its P.
  static std::vector<time_point> when_processors_moved_on(const std::vector<trace_event>& events) {
    std::vector<time_point> ends(events.size(), time_point::max());
    std::map<unsigned, time_point> next_use;
    for (std::size_t at = events.size(); at-- != 0;) {
      if (events[at].what == kind::blocking_call) continue;
      time_point& next =
          next_use.try_emplace(events[at].processor, time_point::max()).first->second;
      ends[at] = std::exchange(next, events[at].from);
    }
    return ends;
  }

  // Microseconds, exactly.
  static std::string length(std::chrono::nanoseconds span) {
    const auto count = std::max<std::int64_t>(span.count(), 0);
    return fmt::format("{}.{:03}", count / 1000, count % 1000);
  }

  void emit(char phase, view process, std::size_t track, std::string_view name, time_point at,
            std::string_view more) {
    fmt::format_to(std::back_inserter(out_),
                   "\n{{\"ph\":\"{}\",\"pid\":{},\"tid\":{},\"name\":{},\"ts\":{},{}}},", phase,
                   static_cast<int>(process), track, json_text(name), length(at - started_), more);
  }

  void name_track(std::string_view level, view process, std::size_t track, std::string_view name) {
    emit('M', process, track, fmt::format("{}_name", level), started_,
         fmt::format(R"("args":{{"name":{}}})", json_text(name)));
  }

  // Tracks count from 1, as viewers take 0 for the kernel's idle thread.
  std::size_t processor_track(unsigned index) {
    if (processors_.insert(index).second)
      name_track("thread", of_processors, index + 1, fmt::format("P{}", index));
    return index + 1;
  }

  std::size_t machine_number(pid_t thread) {
    const auto [found, added] = machines_.try_emplace(thread, machines_.size());
    if (added)
      name_track("thread", of_machines, first_machine_track + found->second,
                 thread != 0 ? fmt::format("M{} (thread {})", found->second, thread) : "M0");
    return found->second;
  }

  void write_event(const trace_event& event, time_point lost_at) {
    const std::size_t m = machine_number(event.thread);
    switch (event.what) {
      case kind::turn: write_turn(event, m, lost_at); break;
      case kind::steal:
        emit('i', of_processors, processor_track(event.processor), "steal", event.from,
             fmt::format(R"("cat":"steal","s":"t","args":{{"from_p":{},"gs":{}}})", event.victim,
                         event.taken));
        break;
      case kind::handoff:
        emit('i', of_processors, processor_track(event.processor), "hand-off", event.from,
             fmt::format(R"("cat":"handoff","s":"t","args":{{"from_m":{},"g_started_at":{}}})", m,
                         json_text(place_text(event.origin))));
        break;
      case kind::blocking_call:
        emit('X', of_machines, first_machine_track + m, "blocking call", event.from,
             fmt::format(R"("cat":"blocking","dur":{})", length(event.to - event.from)));
        break;
    }
  }

  void write_turn(const trace_event& turn, std::size_t m, time_point lost_at) {
    known_g& g = gs_[turn.g];
    if (g.waiting != nullptr && !turn.first_turn) write_wait(*g.waiting, g.number, turn.from);
    if (g.number == 0 || turn.first_turn) g.number = ++last_number_;
    g.waiting = turn.ended == ending::wait || turn.ended == ending::io ? &turn : nullptr;

    constexpr std::array endings{"yields", "waits", "waits for I/O", "forks", "ends"};
    const std::string origin = place_text(turn.origin);
    const std::string arguments = fmt::format(
        R"("args":{{"g":{},"p":{},"m":{},"started_at":{},"then":"{}"}})", g.number, turn.processor,
        m, json_text(origin), endings[static_cast<std::size_t>(turn.ended)]);
    const auto slice = [&](view process, std::size_t track, time_point to) {
      emit('X', process, track, turn.name != nullptr ? *turn.name : origin, turn.from,
           fmt::format(R"("cat":"g","dur":{},{})", length(to - turn.from), arguments));
    };
    slice(of_processors, processor_track(turn.processor), std::min(turn.to, lost_at));
    slice(of_machines, first_machine_track + m, turn.to);
    if (turn.ended == ending::end) g = {};
  }

  void write_wait(const trace_event& turn, std::size_t number, time_point until) {
    const std::string_view name =
        turn.waits_for.empty() ? "wait" : std::string_view(turn.waits_for);
    const std::string more = fmt::format(R"("cat":"{}","id2":{{"local":"{}"}},"args":{{"g":{}}})",
                                         turn.ended == ending::io ? "io" : "wait", number, number);
    emit('b', of_waits, 0, name, turn.to, more);
    emit('e', of_waits, 0, name, std::max(until, turn.to), more);
  }

  static constexpr std::size_t first_machine_track = 10'000;

  const time_point started_, stopped_;
  std::string out_;
  std::set<unsigned> processors_;
  std::map<pid_t, std::size_t> machines_;
  std::unordered_map<const routine*, known_g> gs_;
  std::size_t last_number_ = 0;
};

}  // namespace

std::string chrome_trace(const std::vector<trace_event>& events, time_point started,
                         time_point stopped, std::size_t dropped) {
  return trace_writer(started, stopped).write(events, dropped);
}

}  // namespace weft::detail
