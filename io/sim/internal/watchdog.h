// Holds a test to a limit in real time, from a thread of its own, since a G may be stuck in a call.
//
// When the time is up it takes a dump and cancels the runtime. If that has not ended after as long
// again (five seconds at least), it writes the dump to standard error and aborts the process.
#pragma once

#include <chrono>
#include <memory>
#include <string>

namespace weft::detail {

class scheduler;

class watchdog {
 public:
  // Watches each runtime that the calling thread shows it, one at a time.
  explicit watchdog(std::chrono::nanoseconds limit);
  watchdog(const watchdog&) = delete;
  watchdog& operator=(const watchdog&) = delete;
  ~watchdog();

  // The limit counts from here. Nothing happens unless the calling thread has a watchdog.
  class watch {
   public:
    explicit watch(scheduler& watched);
    watch(const watch&) = delete;
    watch& operator=(const watch&) = delete;
    ~watch();
  };

  // A message with the dump, if the time has been up. Otherwise empty.
  [[nodiscard]] std::string verdict() const;

 private:
  struct shared;
  std::unique_ptr<shared> shared_;
  watchdog* outer_;
};

}  // namespace weft::detail
