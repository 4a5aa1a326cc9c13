#include <weft/io/net/internal/socket_path.h>

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

namespace weft::detail {

socket_path::socket_path(io_system& system, const std::string& path)
    : system_(system), path_(path), identity_(identify(path)) {
  // So that it is still found after a change of directory.
  std::error_code error;
  std::string whole = std::filesystem::absolute(path, error);
  if (!error && identify(whole) == identity_) path_ = std::move(whole);
  if (!identity_) return;
  if (const int held = open(path_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC); held >= 0)
    inode_.emplace(held, "open");
}

socket_path::~socket_path() {
  if (!owner_.forked() && identify(path_) == identity_) system_.remove_path(path_);
}

// A simulated path is no file, and nothing but its listener can free it.
socket_path::identity socket_path::identify(const std::string& path) const noexcept {
  struct stat found{};
  if (&system_ != &kernel_system() || lstat(path.c_str(), &found) != 0) return std::nullopt;
  return std::pair(found.st_dev, found.st_ino);
}

}  // namespace weft::detail
