#pragma once

#include <weft/core/internal/platform.h>

namespace weft::test {

// Such a build is many times slower, and needs mappings of its own to go on.
inline constexpr bool sanitized = WEFT_ASAN + WEFT_TSAN != 0;

}  // namespace weft::test
