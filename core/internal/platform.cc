#include <weft/core/internal/platform.h>

namespace weft {

const char WEFT_SANITIZER_MARK = 0;  // NOLINT(readability-identifier-naming)

}  // namespace weft
