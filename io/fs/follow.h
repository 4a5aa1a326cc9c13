// follow(path): the lines of a file that is still being written, as `tail -F` gives them. It never
// ends.
//
//   auto each = weft::follow("/var/log/app.log", {.from_end = true});
//
// A line is yielded only once its LF has come, and otherwise as by lines(). A file that is missing
// is waited for. One that is truncated or rewritten is read again from its start. When the path
// names a new file, the old one is read for as long as the new one is empty, and then to its end.
// A last line that was never finished is dropped then, and options::on_error is told. Lines that
// are added to the old one still come, until it has been quiet for 5 seconds. The hole that
// a truncation leaves under a writer that does not append is skipped, as are any NULs before a
// line. A FIFO or a device is read as its bytes come, from one writer after another.
//
// Errors: io_errc::too_long, and those of a read. A path that exists but cannot be opened is an
// error at the first next(). Later it is tried again, and options::on_error is told once.
// Cancellation: it ends the generator.
// Threads: one G at a time, which is where on_too_long runs.
// Lifetimes: it owns its arguments, and keeps the file open until it is closed or dropped.
#pragma once

#include <chrono>
#include <string>

#include <weft/io/stream/lines.h>
#include <weft/sched/time/clock.h>

namespace weft {

struct follow_options {
  // Leaves out the lines that the file has begun by the first next(). No effect on a FIFO.
  bool from_end = false;
  // How often it looks while nothing comes.
  duration interval = std::chrono::milliseconds(100);
  // As in line_options. Lines are counted from where it began to read the file.
  std::size_t limit = line_options().limit;
  std::function<void(std::uint64_t line)> on_too_long;
};

async_generator<std::string> follow(std::string path, follow_options settings = {});

}  // namespace weft
