// From the handle of a host to its state, and back.
#pragma once

#include <weft/io/sim/host.h>
#include <weft/io/sim/internal/world.h>

namespace weft::detail::simulated {

struct host_access {
  static sim::host handle_of(const world& in, const host_state& state) noexcept {
    return {in.id, state.index};
  }

  static host_state& state_of(world& in, const sim::host& handle) {
    if (handle.run_ != in.id) throw_misuse("weft::sim::host: it belongs to another run");
    return in.hosts[handle.index_];
  }
};

}  // namespace weft::detail::simulated
