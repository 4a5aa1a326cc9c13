// What is left to send of a body that is a file.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include <weft/io/fs/file.h>

namespace weft::http::detail {

struct file_part {
  file_part(file from, std::uint64_t first, std::uint64_t count) noexcept
      : source(std::move(from)), offset(first), size(count) {}

  // Puts some of it in place of what `piece` holds. Throws if the file has ended.
  task<> read_next(std::string& piece);

  file source;
  std::uint64_t offset;
  std::uint64_t size;
};

}  // namespace weft::http::detail
