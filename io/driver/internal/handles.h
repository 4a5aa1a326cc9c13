// Between an io_system's handles and the objects that users hold. These throw std::system_error.
#pragma once

#include <sys/socket.h>

#include <string_view>

#include <weft/io/driver/internal/endpoint.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/net/address.h>

namespace weft::detail {

// Of the family of `name`, in the calling G's io_system. `operation` is what an error says.
inline endpoint_owner open_ip_socket(int type, std::string_view operation, const address& name) {
  io_system& system = current_system();
  const int opened = system.open_socket(name.native()->sa_family, type);
  if (opened < 0) io_failure(operation, name, opened).raise();
  return endpoint_owner(endpoint_ref(system, handle{opened}, name));
}

inline int native_handle_of(const endpoint_ref& open) {
  open->handle_given_out.store(true, std::memory_order_relaxed);
  return open->use_or_throw(
      "native_handle of", [](io_system& /*system*/, handle own) { return static_cast<int>(own); });
}

}  // namespace weft::detail
