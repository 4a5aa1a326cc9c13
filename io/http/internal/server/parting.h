#pragma once

#include <weft/io/http/internal/limits.h>

namespace weft::http::detail {

// Closes a connection so that what was written arrives. It throws nothing but `cancelled`.
task<> part_from(transport& client, bool may_still_send);

}  // namespace weft::http::detail
