// The least program that sees weft's headers. It calls nothing in the library.
#include <weft/core/internal/platform.h>

int main() {}
