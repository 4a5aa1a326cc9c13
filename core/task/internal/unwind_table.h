#pragma once

namespace weft::detail {

// Whether the function that a call returns to ever leaves arguments on the stack across a call that
// may throw, as its entry in .eh_frame tells. True also if that entry cannot be read.
bool may_have_pushed_arguments(const void* return_address) noexcept;

}  // namespace weft::detail
