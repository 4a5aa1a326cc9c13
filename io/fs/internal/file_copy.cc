#include <weft/io/fs/internal/file_copy.h>

#include <unistd.h>

#include <weft/io/fs/internal/file_io.h>
#include <weft/io/fs/internal/open_file.h>
#include <weft/sched/executor/blocking.h>

namespace weft::detail {

task<std::uint64_t> copy_in_kernel(std::shared_ptr<open_file> from, std::shared_ptr<open_file> to) {
  // A call that has begun cannot be cancelled.
  constexpr ssize_t most = 8 << 20;
  std::uint64_t total = 0;
  while (!from->is_waited_for() && !to->is_waited_for()) {
    const auto reading = from->position.try_lock();
    const auto writing = to->position.try_lock();
    const file_pin source = pin(*from);
    const file_pin sink = pin(*to);
    if (!reading || !writing || !source || !sink || to->refusal != 0) break;
    const ssize_t count = co_await blocking([&] {
      return copy_file_range(static_cast<int>(source->pinned()), nullptr,
                             static_cast<int>(sink->pinned()), nullptr, most, 0);
    });
    if (count > 0) total += static_cast<std::uint64_t>(count);
    if (count != most) break;
  }
  co_return total;
}

}  // namespace weft::detail
