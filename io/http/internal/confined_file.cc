#include <weft/io/http/internal/confined_file.h>

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <system_error>

#include <weft/io/http/internal/text.h>

namespace weft::http::detail {
namespace {

// Opening a FIFO would otherwise wait for a writer.
constexpr int to_read = O_RDONLY | O_NONBLOCK | O_NOCTTY;

[[noreturn]] void throw_errno(int code, const std::string& what) {
  throw std::system_error(code, std::system_category(), what);
}

// With no links in it, and a slash at the end. Empty if there is no such thing.
std::string resolved(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  if (realpath(path.c_str(), buffer.data()) == nullptr) return "";
  std::string real = buffer.data();
  return real.ends_with('/') ? real : real + '/';
}

}  // namespace

confined_file::confined_file(int opened) noexcept : descriptor_(opened < 0 ? -errno : opened) {}

confined_file::~confined_file() {
  if (descriptor_ >= 0) close(descriptor_);
}

confined_file confined_file::failed(int error) noexcept {
  confined_file none(-1);
  none.descriptor_ = -error;
  return none;
}

std::string confined_file::check_root(const std::string& root) {
  const int error = root.find('\0') != std::string::npos ? EINVAL : walk(root, "").error();
  if (error != 0) throw_errno(error, "serve the files in " + quote(root));
  return root.starts_with('/') ? root : resolved(".") + root;
}

confined_file confined_file::open_root(const std::string& root) noexcept {
  return confined_file(::open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

confined_file confined_file::open_at(int directory, const std::string& path,
                                     std::uint64_t rule) noexcept {
  const open_how how{.flags = to_read | O_CLOEXEC, .resolve = rule};
  return confined_file(
      static_cast<int>(syscall(SYS_openat2, directory, path.c_str(), &how, sizeof how)));
}

confined_file confined_file::walk(const std::string& root, std::string_view path) {
  confined_file at = open_root(root);
  while (path.ends_with('/')) path.remove_suffix(1);
  if (path.empty()) path = ".";
  while (!path.empty() && at.error() == 0) {
    const std::string name(take_until(path, '/'));
    if (name.empty()) continue;
    if (name == "..") return failed(ENOENT);
    const int how = path.empty() ? to_read : O_PATH | O_DIRECTORY;
    at = confined_file(openat(at.descriptor_, name.c_str(), how | O_NOFOLLOW | O_CLOEXEC));
  }
  return examine(std::move(at));
}

confined_file confined_file::examine(confined_file opened) noexcept {
  if (opened.error() != 0) return opened;
  if (fstat(opened.descriptor_, &opened.status_) != 0) return failed(errno);
  if (!S_ISREG(opened.status_.st_mode) && !opened.is_directory()) return failed(ENOENT);
  return opened;
}

confined_file confined_file::open(const std::string& root, std::string_view path) {
  if (path.find("..") == std::string_view::npos) {
    const std::string below = '/' + std::string(path);
    confined_file found = open_at(AT_FDCWD, root + below, RESOLVE_NO_SYMLINKS);
    if (found.error() == ELOOP) {
      const confined_file top = open_root(root);
      if (top.error() == 0)
        found = open_at(top.descriptor_, '.' + below, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
    }
    if (found.error() == 0 || found.error() == ENOENT) return examine(std::move(found));
  }
  confined_file direct = walk(root, path);
  if (direct.error() != ELOOP && direct.error() != ENOTDIR) return direct;
  const std::string real_root = resolved(root);
  const std::string real = resolved(root + '/' + std::string(path));
  if (real_root.empty() || !real.starts_with(real_root)) return failed(ENOENT);
  return walk(root, std::string_view(real).substr(real_root.size()));
}

std::string confined_file::read(std::uint64_t offset, std::size_t size) const {
  std::string content(size, '\0');
  for (std::size_t done = 0; done < size;) {
    const ssize_t count =
        pread(descriptor_, content.data() + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) throw std::runtime_error("weft::http: a file shrank while it was being served");
    if (count < 0 && errno != EINTR) throw_errno(errno, "read a file that is being served");
    done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return content;
}

std::vector<std::string> confined_file::list() const {
  confined_file copy(openat(descriptor_, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const auto finish = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(finish)> entries(
      copy.error() == 0 ? fdopendir(copy.descriptor_) : nullptr, finish);
  if (entries == nullptr) throw_errno(errno, "list a directory that is being served");
  copy.descriptor_ = -1;

  std::vector<std::string> names;
  while (const dirent* const entry = readdir(entries.get())) {
    const std::string name = entry->d_name;
    if (name != "." && name != "..") names.push_back(entry->d_type == DT_DIR ? name + '/' : name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace weft::http::detail
