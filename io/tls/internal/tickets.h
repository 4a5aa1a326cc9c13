// What a server adds to its session tickets.
//
// Resuming a session skips the check of the client's certificate. So a ticket carries the time at
// which the first certificate of the verified chain expires, and is ignored from then on: the
// client has to make a full handshake.
//
// A ticket also holds a random number, in as few bytes as that needs. In the simulator padding
// makes up the difference, or a run would not replay.
#pragma once

#include <weft/io/tls/internal/openssl.h>

namespace weft::detail {

void enable_tickets(SSL_CTX* server);

}  // namespace weft::detail
