#include <weft/io/stream/buffer.h>

#include <weft/core/task/errors.h>

namespace weft {

void detail::refuse_empty_buffer() {
  throw_misuse("weft: read into an empty buffer, whose 0 would look like the end");
}

}  // namespace weft
