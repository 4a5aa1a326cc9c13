// Sends a request and gives its response, with both bodies under way at once if need be. It tries
// again where that is safe. It knows nothing of redirects.
#pragma once

#include <memory>
#include <optional>

#include <weft/io/http/internal/client/connection_pool.h>
#include <weft/io/http/internal/client/exchange.h>

namespace weft::http::detail {

// Applies the URL's credentials and the client's options.
outgoing prepare(client_request given, const client_options& options);

// It uses up the request's body only if that is not in memory. After a 101 it sets `switched`.
task<client_response> round_trip(std::shared_ptr<connection_pool> pool, const outgoing& request,
                                 std::optional<switched_connection>* switched = nullptr);

}  // namespace weft::http::detail
