#include <weft/io/http/internal/file_part.h>

#include <algorithm>
#include <stdexcept>

namespace weft::http::detail {

task<> file_part::read_next(std::string& piece) {
  constexpr std::uint64_t most = 64 * 1024;
  piece.resize(std::min(size, most));
  const std::size_t count = co_await source.read_at(offset, piece);
  if (count != piece.size()) throw std::runtime_error("weft::http: a file ended before its body");
  offset += count;
  size -= count;
}

}  // namespace weft::http::detail
