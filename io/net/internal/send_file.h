// Has the kernel send part of a file to one of its sockets, with no copy.
#pragma once

#include <cstdint>
#include <string_view>

#include <weft/core/task/task.h>
#include <weft/io/driver/internal/endpoint.h>

namespace weft::detail {

// What is left to send.
struct file_transfer {
  std::string_view head;  // goes first, and shares a packet with the file
  int source;
  std::uint64_t offset;
  std::uint64_t size;
};

enum class sent_file : std::uint8_t {
  some,     // call again, if any is left
  no_room,  // call again once the socket is writable
  refused,  // an error on either side, a file that has ended, or one that cannot be sent this way
};

// Advances `left`. It waits for the disk, as a blocking call, but not for the peer. It does not
// take turns with other writes to the socket.
task<sent_file> send_some(endpoint& to, file_transfer& left);

}  // namespace weft::detail
