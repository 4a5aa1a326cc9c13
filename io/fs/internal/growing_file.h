// One open file that follow() reads as it grows, through truncations and holes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/fs/file.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

class growing_file {
 public:
  struct piece {
    std::string_view bytes;  // lasts until the next call
    // The file was truncated, and these bytes do not continue the ones before.
    bool starts_over = false;
  };

  // Throws what file::open does.
  static task<growing_file> open(std::string path);

  [[nodiscard]] bool is(const file_status& other) const noexcept {
    return other.inode == status_.inode && other.device == status_.device;
  }

  // Passes over what the file held when it was opened, but for NULs at its end, and gives the last
  // bytes of that.
  task<std::string_view> skip_to_end();
  // What has been added, or no bytes for now.
  task<piece> read();
  // Waits for more to come, or at most for `interval`.
  task<> pause(duration interval);

 private:
  static constexpr std::size_t overlap = 256;

  growing_file(file opened, const file_status& status, std::string label);

  task<piece> read_from_disk();
  task<std::string_view> read_once(std::uint64_t offset);
  task<std::optional<std::uint64_t>> find_data(std::uint64_t from);

  file file_;
  file_status status_;
  std::string label_;
  bool is_stream_;          // a FIFO or a device, from which a read takes the bytes away
  bool has_writer_ = true;  // for a stream
  std::uint64_t offset_ = 0;
  std::string behind_;  // the bytes just before the offset
  // How far it had read when the file was truncated, until more comes.
  std::optional<std::uint64_t> truncated_at_;
  std::vector<char> buffer_ = std::vector<char>(64 * 1024);
};

}  // namespace weft::detail
