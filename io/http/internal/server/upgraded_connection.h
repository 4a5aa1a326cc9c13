// What a connection is handed to after a 101.
#pragma once

#include <functional>
#include <string_view>

#include <weft/io/http/internal/input_buffer.h>
#include <weft/io/http/internal/limits.h>
#include <weft/io/http/internal/server/service.h>

namespace weft::http::detail {

struct upgraded_connection {
  transport stream;
  input_buffer unread;
  service& with;
};

// The 101 after which `successor` is called. The task that it gives must not refer to it.
// Throws http::error if the request does not ask for that protocol.
response switch_protocols(const request& asked, std::string_view protocol,
                          std::function<task<>(upgraded_connection)> successor);

}  // namespace weft::http::detail
