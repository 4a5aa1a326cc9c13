// Random scripts must give the same log on weft as on Python's greenlet (reference.py).
//
// A script is one list of steps. Whichever greenlet is running takes the next step, and notes in
// the log all that it receives.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/greenlet.h>
#include <weft/io/driver/runtime.h>
#include <weft/sched/executor/go.h>

namespace {

using std::to_string;
using weft::greenlet;
using weft::greenlet_exit;

struct step {
  std::string_view verb;
  unsigned who;
  int number;
  bool flag;
};
using script = std::vector<step>;

script make_script(unsigned seed) {
  constexpr std::array verbs{"new",      "new",      "new",    "switch", "switch", "switch",
                             "switch",   "switch",   "switch", "throw",  "kill",   "reparent",
                             "reparent", "reparent", "trace",  "look",   "return", "raise"};
  std::mt19937 random(seed);
  script made(60);
  for (step& each : made)
    each = {verbs[random() % verbs.size()], static_cast<unsigned>(random() % 1000),
            static_cast<int>(random() % 1000), random() % 3 != 0};
  return made;
}

struct fault {
  int number;
};

std::string show(const weft::value& received) {
  if (received.empty()) return "nothing";
  if (received.is<greenlet_exit>()) return "exit";
  if (received.is<int>()) return to_string(received.as<int>());
  const auto [first, second] = received.as<std::tuple<int, int>>();
  return to_string(first) + "," + to_string(second);
}

class player {
 public:
  explicit player(const script& steps) : steps_(steps) {}

  std::string play() {
    act();
    greenlet::set_trace(nullptr);
    for (std::size_t i = 1; i < cast_.size(); ++i) send([&] { return cast_[i].throw_in(); }, true);
    return log_;
  }

 private:
  [[nodiscard]] std::string index_of(const greenlet& who) const {
    return who.empty() ? "-1" : to_string(std::ranges::find(cast_, who) - cast_.begin());
  }

  void note(const std::string& text) {
    log_ += (log_.empty() ? "" : ";") + index_of(greenlet::current()) + " " + text;
  }

  void send(std::invocable auto call, bool catches) {
    try {
      note("got " + show(call()));
    } catch (const fault& error) {
      note("caught " + to_string(error.number));
      if (!catches) throw;
    } catch (const greenlet_exit&) {
      note("caught exit");
      if (!catches) throw;
    }
  }

  static weft::value switch_with(const greenlet& who, int number) {
    if (number % 3 == 0) return who.switch_to();
    return number % 3 == 1 ? who.switch_to(number) : who.switch_to(number, number);
  }

  void add(const greenlet& parent) {
    cast_.emplace_back(
        [this](const weft::value& first) {
          // Python's greenlet 2.0 forgets a GreenletExit that starts a body, and passes nothing.
          note("start " + (first.is<greenlet_exit>() ? "nothing" : show(first)));
          return act();
        },
        parent);
  }

  void reparent(const greenlet& who, int number) {
    try {
      who.set_parent(cast_[static_cast<std::size_t>(number) % cast_.size()]);
    } catch (const weft::greenlet_error&) {
      note("refused");
    }
  }

  void trace(bool on) {
    greenlet::set_trace(nullptr);
    if (!on) return;
    greenlet::set_trace([this](greenlet::event kind, const auto& origin, const auto& target) {
      note((kind == greenlet::event::throw_in ? "trace throw " : "trace switch ") +
           index_of(origin) + " " + index_of(target));
    });
  }

  int act() {
    const bool is_main = greenlet::current() == cast_[0];
    while (next_ < steps_.size()) {
      const step& now = steps_[next_++];
      const greenlet who = cast_[now.who % cast_.size()];
      const bool catches = now.flag || is_main;
      if (now.verb == "new") add(now.flag ? who : greenlet::current());
      if (now.verb == "switch") send([&] { return switch_with(who, now.number); }, catches);
      if (now.verb == "throw") send([&] { return who.throw_in(fault{now.number}); }, catches);
      if (now.verb == "kill") send([&] { return who.throw_in(); }, catches);
      if (now.verb == "reparent") reparent(who, now.number);
      if (now.verb == "trace") trace(now.flag);
      if (now.verb == "look")
        note("sees " + to_string(who ? 1 : 0) + (who.dead() ? " 1 " : " 0 ") +
             index_of(who.parent()));
      if (is_main) continue;
      if (now.verb == "return") return now.number;
      if (now.verb == "raise" && now.flag) throw fault{now.number};
      if (now.verb == "raise") throw greenlet_exit{};
    }
    return -1;
  }

  const script& steps_;
  std::size_t next_ = 0;
  std::vector<greenlet> cast_{greenlet::current()};
  std::string log_;
};

std::vector<std::string> play_in_python(const std::vector<script>& scripts) {
  const char* scratch = std::getenv("TEST_TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  REQUIRE(scratch != nullptr);
  const std::filesystem::path folder = scratch;
  {
    std::ofstream out(folder / "scripts");
    for (const script& steps : scripts) {
      for (const step& each : steps)
        out << each.verb << ' ' << each.who << ' ' << each.number << ' ' << each.flag << ' ';
      out << '\n';
    }
  }
  // NOLINTNEXTLINE(cert-env33-c, concurrency-mt-unsafe)
  const int status = std::system(
      "/usr/bin/python3 test/integration/python_greenlet/reference.py"
      " <\"$TEST_TMPDIR/scripts\" >\"$TEST_TMPDIR/logs\"");
  REQUIRE_MESSAGE(status == 0, "this test needs the package python3-greenlet");
  std::vector<std::string> logs;
  std::ifstream in(folder / "logs");
  for (std::string line; std::getline(in, line);) logs.push_back(line);
  return logs;
}

TEST_CASE("random scripts give the same log as on Python's greenlet") {
  // A sanitizer makes each new stack a hundred times as costly.
  constexpr unsigned count = WEFT_ASAN + WEFT_TSAN != 0 ? 60 : 1000;
  std::vector<script> scripts(count);
  for (unsigned seed = 0; seed < count; ++seed) scripts[seed] = make_script(seed);
  static const std::vector<std::string> expected = play_in_python(scripts);
  REQUIRE(expected.size() == count);

  const auto compare = [&] {
    for (unsigned seed = 0; seed < count; ++seed) {
      CAPTURE(seed);
      REQUIRE(player(scripts[seed]).play() == expected[seed]);
    }
  };
  SUBCASE("on a plain thread") { compare(); }
  SUBCASE("in a fiber") {
    weft::run([&] { return weft::go_fiber(compare); });
  }
}

}  // namespace
