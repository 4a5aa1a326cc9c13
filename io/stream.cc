#include <weft/io/stream.h>

#include <vector>

namespace weft {

task<std::uint64_t> copy(any_reader from, any_writer to) {
  // A proxy has many idle connections, so only a source that fills the buffer gets a larger one.
  constexpr std::size_t smallest = 4096;
  constexpr std::size_t largest = 64 * 1024;
  std::vector<char> buffer(smallest);
  std::uint64_t total = 0;
  while (const std::size_t count = co_await from.read(buffer)) {
    co_await to.write_all(std::span(buffer).first(count));
    total += count;
    if (count == buffer.size() && count < largest) buffer.assign(4 * count, '\0');
  }
  co_return total;
}

}  // namespace weft
