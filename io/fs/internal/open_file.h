// What a file and its operations share.
#pragma once

#include <poll.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include <weft/io/driver/internal/endpoint.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/fs/internal/file_type.h>
#include <weft/sched/sync/mutex.h>

namespace weft::detail {

class open_file {
 public:
  open_file(int descriptor, std::string label, file_facts found, medium kind)
      : ref(kernel_system(), handle{descriptor}, std::move(label), kind),
        type(found.type),
        first_size(found.size),
        takes_offsets(has_offsets(descriptor, type)),
        reports_room(is_blocking_device() && reports(descriptor, POLLOUT)) {}

  [[nodiscard]] bool is_waited_for() const { return ref->kind != medium::file; }
  // Its writes are file calls. A shared pipe's are cut into pieces that cannot block, which would
  // split a device's messages.
  [[nodiscard]] bool is_blocking_device() const {
    return type == file_type::device && ref->kind == medium::shared_pipe;
  }
  [[nodiscard]] bool is_written_by_poller() const {
    return is_waited_for() && !is_blocking_device();
  }

  endpoint_ref ref;
  const file_type type;
  const std::uint64_t first_size;
  const bool takes_offsets;
  // Some devices, such as /dev/kmsg, take every write and never say that they have room.
  const bool reports_room;
  mutex position;  // for file calls
  // Under that lock. After a short read the next will probably give 0, which the cache cannot.
  bool was_read_short = false;
  // What writes give from now on, or 0.
  std::atomic<int> refusal{0};
  // A FIFO that has had no writer yet reads as if it had ended.
  std::atomic<bool> awaits_writer{false};
  // A terminal can be read on after its end.
  std::atomic<bool> ended{false};
};

}  // namespace weft::detail
