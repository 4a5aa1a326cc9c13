// Stands in front of the C library's <errno.h> for all code that depends on weft, so that the order
// of includes does not matter, and so that inline functions such as std::stoi are covered too.
#pragma once

#include_next <errno.h>

#ifndef __ASSEMBLER__
#include <weft/sched/fiber/internal/errno_location.h>
#endif
