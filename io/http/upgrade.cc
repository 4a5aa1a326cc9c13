#include <weft/io/http/upgrade.h>

#include <stdexcept>
#include <string>
#include <utility>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/server/upgraded_connection.h>

namespace weft::http {
namespace {

using talker = std::function<task<>(any_stream, const event&)>;

// A stream with some bytes put back in front of it.
class resumed_stream {
 public:
  explicit resumed_stream(detail::upgraded_connection from) noexcept
      : stream_(std::move(from.stream)), unread_(std::move(from.unread)) {
    stream_.set_stall_limit(std::nullopt);
  }

  task<std::size_t> read(mutable_buffer into) {
    if (into.empty() || unread_.unparsed().empty()) co_return co_await stream_.read(into);
    const std::size_t count = unread_.unparsed().copy(into.data(), into.size());
    unread_.consume(count);
    if (unread_.unparsed().empty()) unread_.release();
    co_return count;
  }
  task<std::size_t> write(const_buffer bytes) { return stream_.write(bytes); }
  task<> write_all(const_buffer bytes) { return stream_.write_all(bytes); }
  task<> shutdown() { return stream_.shutdown(); }
  task<> close() { return stream_.close(); }

 private:
  detail::transport stream_;
  detail::input_buffer unread_;
};

task<> talk_over(talker talk, detail::upgraded_connection connection) {
  const event& draining = connection.with.draining;
  if (connection.unread.unparsed().empty()) connection.unread.release();
  co_await talk(resumed_stream(std::move(connection)), draining);
}

}  // namespace

response detail::switch_protocols(const request& asked, std::string_view protocol,
                                  std::function<task<>(upgraded_connection)> successor) {
  if (asked.version() != version::v1_1 || !any_lists(asked.headers, "Connection", "upgrade") ||
      !any_lists(asked.headers, "Upgrade", protocol))
    throw error(400,
                "the request must ask to upgrade to " + std::string(protocol) + ", in HTTP/1.1");
  if (asked.headers.contains("Transfer-Encoding") ||
      asked.headers.get("Content-Length").value_or("0") != "0")
    throw error(400, "a request to upgrade must have no body");
  response made{101, {{"Upgrade", protocol}}};
  body_access::extras(made.body)->successor = std::move(successor);
  return made;
}

response upgrade(const request& asked, std::string_view protocol, talker talk) {
  if (!talk) throw std::invalid_argument("weft::http::upgrade: the function is empty");
  return detail::switch_protocols(
      asked, protocol, [talk = std::move(talk)](detail::upgraded_connection connection) mutable {
        return talk_over(std::move(talk), std::move(connection));
      });
}

response upgrade(const request& asked, std::string_view protocol,
                 std::function<task<>(any_stream)> talk) {
  if (!talk) return upgrade(asked, protocol, talker());
  return upgrade(asked, protocol, [talk = std::move(talk)](any_stream peer, const event&) {
    return talk(std::move(peer));
  });
}

}  // namespace weft::http
