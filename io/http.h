// An HTTP server and client, plain or over TLS. Depend on //:http. docs/http.md is the manual.
#pragma once

#include <weft/io/http/client.h>
#include <weft/io/http/compress.h>
#include <weft/io/http/cookie.h>
#include <weft/io/http/errors.h>
#include <weft/io/http/events.h>
#include <weft/io/http/router.h>
#include <weft/io/http/server.h>
#include <weft/io/http/static_files.h>
#include <weft/io/http/upgrade.h>
#include <weft/io/http/websocket.h>
#include <weft/io/tls.h>
