#include <weft/io/tls/stream.h>

#include <stdexcept>

#include <weft/io/tls/internal/connection.h>

namespace weft {

using detail::tls_connection;

const std::shared_ptr<tls_connection>& tls_stream::shared() const {
  if (connection_ == nullptr)
    throw std::logic_error("weft::tls_stream: it is empty, or was moved from");
  return connection_;
}

task<std::size_t> tls_stream::read(mutable_buffer into) { return shared()->read(shared(), into); }

task<std::size_t> tls_stream::write(const_buffer bytes) { return shared()->write(shared(), bytes); }

task<> tls_stream::write_all(const_buffer bytes) {
  return shared()->write_all(shared(), bytes, nullptr);
}

task<> tls_stream::write_all(const_buffer bytes, std::size_t& written) {
  return shared()->write_all(shared(), bytes, &written);
}

task<> tls_stream::shutdown() { return shared()->shutdown(shared()); }

task<> tls_stream::close() { return shared()->close(shared()); }

const tls_session& tls_stream::session() const { return shared()->session(); }

address tls_stream::peer_address() const { return shared()->peer(); }

}  // namespace weft
