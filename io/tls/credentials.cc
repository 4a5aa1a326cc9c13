#include <weft/io/tls/credentials.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace weft {

pem pem::file(const std::string& path) {
  constexpr std::size_t largest = std::size_t{16} << 20U;
  const auto fail = [&path](int code) {
    throw std::system_error(code, std::system_category(), "read " + path);
  };
  if (path.find('\0') != std::string::npos) fail(EINVAL);
  const auto close = [](std::FILE* opened) { (void)std::fclose(opened); };
  const std::unique_ptr<std::FILE, decltype(close)> opened(std::fopen(path.c_str(), "rbe"), close);
  if (opened == nullptr) fail(errno);

  pem whole{"", path};
  std::array<char, 4096> piece{};
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), opened.get())) {
    whole.content.append(piece.data(), count);
    if (whole.content.size() > largest) fail(EFBIG);
  }
  if (std::ferror(opened.get()) != 0) fail(errno);
  return whole;
}

}  // namespace weft
