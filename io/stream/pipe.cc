#include <weft/io/stream/pipe.h>

#include <array>

#include <weft/io/driver/internal/handles.h>
#include <weft/io/driver/internal/io_system.h>

namespace weft {

using detail::handle;
using detail::io_system;

int pipe_end::native_handle() const { return detail::native_handle_of(shared()); }

std::pair<pipe_reader, pipe_writer> open_pipe() {
  io_system& system = detail::current_system();
  std::array<handle, 2> ends{};
  if (const int outcome = system.open_pipe(ends); outcome < 0)
    detail::io_failure("open", "a pipe", outcome).raise();
  const auto own = [&](handle end) {
    return detail::endpoint_owner(
        detail::endpoint_ref(system, end, "a pipe", detail::medium::pipe));
  };
  return {pipe_reader(own(ends[0])), pipe_writer(own(ends[1]))};
}

}  // namespace weft
