// Makes `errno` right in code that changes threads. This header is C as well as C++.
//
// The C library's errno is `*__errno_location()`, and that function is declared const. So an
// optimiser calls it once, and after a wait the fiber reads and writes the errno of the thread that
// it has left. This one is the same but for that promise.
#pragma once

#include <errno.h>  // NOLINT(modernize-deprecated-headers)

#ifdef __cplusplus
extern "C" int* weft_errno_location() noexcept;
#else
int* weft_errno_location(void);
#endif

#undef errno
#define errno (*weft_errno_location())  // NOLINT(readability-identifier-naming)
