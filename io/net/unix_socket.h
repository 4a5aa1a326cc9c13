// unix_stream and unix_listener: Unix domain stream sockets. They read, write, accept and serve as
// TCP's do: see <weft/io/net/stream_socket.h> and <weft/io/net/listener.h>. <weft/io/net/socket.h>
// has errors, threads, lifetimes, closing and options.
//
//   auto listener = weft::unix_listener::bind("/run/app.sock");
//   auto peer = co_await weft::unix_stream::connect("/run/app.sock");
//
// A path has 1 to 107 bytes; any other throws std::invalid_argument. One that begins with '@' is an
// abstract name, which leaves nothing in the file system.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/task.h>
#include <weft/io/net/listener.h>
#include <weft/io/net/stream_socket.h>

namespace weft {

class unix_stream : public stream_socket {
 public:
  // No connection: like one that was moved from.
  unix_stream() = default;
  explicit unix_stream(detail::endpoint_owner connected) noexcept
      : stream_socket(std::move(connected)) {}
  unix_stream(const unix_stream&)
      WEFT_MISUSE("a stream has one owner: std::move it, or pass a reference");
  unix_stream(unix_stream&&) noexcept = default;
  unix_stream& operator=(unix_stream&&) noexcept = default;

  // Waits while the listener's queue is full.
  // Cancellation: the attempt is given up and its socket closed.
  static task<unix_stream> connect(std::string path);

  // Two that are connected to each other.
  static std::pair<unix_stream, unix_stream> pair();
};

namespace detail {
class socket_path;
}

class unix_listener : public listener<unix_stream> {
 public:
  // Like one that was moved from.
  unix_listener();

  // Listens at once. A path that exists is an error, EADDRINUSE: it may be another server's.
  static unix_listener bind(std::string_view path, int backlog = 65535);

  unix_listener(unix_listener&& other) noexcept;
  unix_listener& operator=(unix_listener&& other) noexcept;
  // Removes the path, if that is still its own socket. close() alone does not.
  ~unix_listener();

 private:
  explicit unix_listener(detail::endpoint_owner bound);

  std::unique_ptr<detail::socket_path> path_;  // null if there is nothing to remove
};

}  // namespace weft
