// A system call on a file or a path.
#pragma once

#include <fcntl.h>

#include <cstddef>
#include <cstdint>

namespace weft::detail {

struct file_call {
  enum class kind : std::uint8_t { open, read, write, sync, sync_data, stat, rename, remove };
  static constexpr std::size_t kinds = 8;
  // As an offset: where the file stands, which the call advances.
  static constexpr std::uint64_t at_position = ~std::uint64_t{0};

  kind what;
  int target = AT_FDCWD;
  const char* path = "";
  const char* new_path = "";
  int flags = 0;
  unsigned mode = 0;
  void* data = nullptr;  // for stat, a struct statx
  std::size_t size = 0;
  std::uint64_t offset = at_position;
  // A read or a write is repeated until it has moved `size` bytes, or moves none.
  bool whole = false;
  bool may_be_cached = true;
};

}  // namespace weft::detail
