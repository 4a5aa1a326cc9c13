// One request and its response, as the client makes them: all but redirects.
#pragma once

#include <memory>

#include <weft/io/http/client.h>
#include <weft/io/http/internal/connection_pool.h>

namespace weft::http::detail {

// It ignores request.url, and uses up request.body only if that is streamed.
task<client_response> exchange(std::shared_ptr<connection_pool> pool, const url& with,
                               client_request& request, time_point end);

}  // namespace weft::http::detail
