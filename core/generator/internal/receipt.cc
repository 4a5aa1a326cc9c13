#include <weft/core/generator/internal/receipt.h>

namespace weft::detail {

constinit const item_origin receipt::nowhere;
constinit const receipt receipt::none;
constinit const receipt receipt::of_changed(&nowhere);

}  // namespace weft::detail
