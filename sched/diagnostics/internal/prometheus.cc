// stats() in Prometheus's text exposition format, version 0.0.4.
#include <fmt/format.h>

#include <cstdint>

#include <weft/sched/diagnostics.h>

namespace weft {

std::string to_prometheus(const statistics& figures) {
  std::string text;
  std::string_view family;
  const auto open = [&](std::string_view name, std::string_view help) {
    family = name;
    text += fmt::format("# HELP weft_{0} {1}\n# TYPE weft_{0} {2}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge");
  };
  const auto sample = [&](std::string_view labels, std::uint64_t value) {
    text += fmt::format("weft_{}{} {}\n", family, labels, value);
  };
  const auto single = [&](std::string_view name, std::string_view help, std::uint64_t value) {
    open(name, help);
    sample("", value);
  };

  single("gs", "Gs that are alive, but for children of when_all.",
         figures.spawned > figures.finished ? figures.spawned - figures.finished : 0);
  single("spawned_total", "Gs started.", figures.spawned);
  single("finished_total", "Gs ended.", figures.finished);
  single("parked_total", "Times that a G had to wait.", figures.parked);
  single("stolen_total", "Gs taken from another P.", figures.stolen);
  single("overflowed_total", "Gs moved from a full local queue.", figures.overflowed);
  single("from_global_total", "Gs taken from the global queue.", figures.from_global);
  single("probed_total", "Times that a P was looked at for work to steal.", figures.probed);
  single("shared_locks_total", "Acquisitions of locks that all Ps share.", figures.shared_locks);
  single("io_requests_total", "Requests handed to io_uring.", figures.io_requests);
  single("io_flushes_total", "System calls that handed them over.", figures.io_flushes);
  single("thread_sleeps_total", "Times that an M went to sleep.", figures.thread_sleeps);
  single("thread_wakes_total", "Times that an M was woken.", figures.thread_wakes);
  single("threads_started_total", "Ms started.", figures.threads_started);
  single("threads_retired_total", "Ms retired.", figures.threads_retired);
  single("handoffs_total", "Ps taken from a stuck G.", figures.handoffs);
  open("blocking_calls_total", "Blocking calls, by how they began.");
  sample(R"({began="in_place"})", figures.blocking_in_place);
  sample(R"({began="on_spare"})", figures.blocking_on_spare);
  sample(R"({began="queued"})", figures.blocking_queued);
  open("rejoined_total", "Ms back from a blocking call or a stall, by the P that they found.");
  sample(R"({found="own"})", figures.rejoined_own);
  sample(R"({found="other"})", figures.rejoined_other);
  sample(R"({found="none"})", figures.rejoined_global);
  single("procs", "Ps.", figures.procs);
  single("idle_procs", "Ps with nothing to run.", figures.idle_procs);
  single("threads", "Ms.", figures.threads);
  single("timers", "Timers that are set.", figures.timers);
  single("global_queue", "Gs in the global queue.", figures.global_queue);
  single("deferred", "Gs that wait because of max_computing.", figures.deferred);
  open("local_queue", "Gs in a P's own queues.");
  for (std::size_t index = 0; index < figures.local_queues.size(); ++index)
    sample(fmt::format(R"({{p="{}"}})", index), figures.local_queues[index]);
  return text;
}

}  // namespace weft
