// What an open descriptor refers to, as far as that decides how it is read and written.
#pragma once

#include <cstdint>

namespace weft::detail {

enum class file_type : std::uint8_t {
  disk,  // or anything else that cannot be polled, such as /dev/null
  directory,
  socket,
  fifo,
  terminal,
  device,  // anything else that can be polled: an eventfd, inotify, /dev/kmsg, a tracing pipe
};

struct file_facts {
  file_type type;
  std::uint64_t size;
};

// One that is not open counts as `disk`.
file_facts examine(int descriptor) noexcept;

// Whether pread and pwrite heed their offset.
bool has_offsets(int descriptor, file_type type) noexcept;

// Whether poll() reports all of `events` at this moment.
bool reports(int descriptor, short events) noexcept;

}  // namespace weft::detail
