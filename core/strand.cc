#include <weft/core/strand.h>

namespace weft::detail {

// The assembly in here() names it.
[[gnu::used]] constinit thread_local strand* running_strand = nullptr;

strand* current_strand() noexcept {
  WEFT_THIS_THREAD();
  return running_strand;
}

}  // namespace weft::detail
