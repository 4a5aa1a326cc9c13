// Opens a file that must lie beneath a root. Every call here blocks.
//
// Mostly openat2() sees to that: with one call if there is no link at all, and with two if all
// links are relative and stay beneath the root. Otherwise the path is walked one name at a time,
// following no link. If there is one on the way, the path is resolved, checked against the root,
// and that is walked instead. So a link that is swapped in between the check and the walk only
// makes it fail.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/io/fs/file.h>

namespace weft::http::detail {

class confined_file {
 public:
  // Gives none, with error() set, if there is no such regular file or directory beneath the root.
  static confined_file open(const std::string& root, std::string_view path);
  // Absolute, but with its links kept, so that a deployment may swap one. Throws std::system_error.
  static std::string check_root(const std::string& root);

  confined_file(confined_file&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), status_(other.status_) {}
  confined_file& operator=(confined_file&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    status_ = other.status_;
    return *this;
  }
  ~confined_file();

  // An errno, or zero.
  [[nodiscard]] int error() const noexcept { return descriptor_ < 0 ? -descriptor_ : 0; }
  [[nodiscard]] const struct stat& status() const noexcept { return status_; }
  [[nodiscard]] bool is_directory() const noexcept { return S_ISDIR(status_.st_mode); }

  // For a regular file.
  [[nodiscard]] file release() && {
    return weft::detail::adopt_disk_file(std::exchange(descriptor_, -1), "a file being served",
                                         static_cast<std::uint64_t>(status_.st_size));
  }
  // Exactly that much, or it throws.
  [[nodiscard]] std::string read(std::uint64_t offset, std::size_t size) const;
  // Sorted. The name of a directory ends in a slash.
  [[nodiscard]] std::vector<std::string> list() const;

 private:
  // What open() or openat() has just returned.
  explicit confined_file(int opened) noexcept;
  static confined_file failed(int error) noexcept;
  static confined_file examine(confined_file opened) noexcept;
  static confined_file open_root(const std::string& root) noexcept;
  static confined_file open_at(int directory, const std::string& path, std::uint64_t rule) noexcept;
  static confined_file walk(const std::string& root, std::string_view path);

  int descriptor_;  // or the negated errno
  struct stat status_{};
};

}  // namespace weft::http::detail
