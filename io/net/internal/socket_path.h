// The path that a Unix listener has bound. It is removed when this goes, unless it names something
// else by then, as when a server's successor has taken it over.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>

#include <weft/io/driver/internal/descriptor.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/internal/process.h>

namespace weft::detail {

class socket_path {
 public:
  // Just after the bind.
  socket_path(io_system& system, const std::string& path);
  socket_path(const socket_path&) = delete;
  socket_path& operator=(const socket_path&) = delete;
  ~socket_path();

 private:
  // A device and an inode, or nothing if the path names no file.
  using identity = std::optional<std::pair<dev_t, ino_t>>;
  [[nodiscard]] identity identify(const std::string& path) const noexcept;

  io_system& system_;
  process_mark owner_;  // a child of fork() leaves the path alone
  std::string path_;
  identity identity_;
  // Keeps the inode's number from being used again after the socket is closed.
  std::optional<owned_descriptor> inode_;
};

}  // namespace weft::detail
