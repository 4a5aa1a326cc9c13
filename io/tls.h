// TLS on OpenSSL, over any stream. Depend on //:tls. docs/tls.md is the manual.
#pragma once

#include <weft/io/tls/client.h>
#include <weft/io/tls/errors.h>
#include <weft/io/tls/server.h>
#include <weft/io/tls/stream.h>
