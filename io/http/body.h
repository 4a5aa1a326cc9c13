// body: the content of a request or a response, whole in memory, streamed by a generator, or part
// of a file.
//
//   std::string all = co_await request.body.text();
//   auto chunks = request.body.chunks();
//   while (auto chunk = co_await chunks.next()) ...
//
// A generator runs only as fast as its reader, so a slow peer holds back the producer. Any body can
// be moved into another message, which is how a proxy passes one on.
//
// Errors: a body is read once; a second reading throws std::logic_error. One that comes from a peer
// throws std::system_error if it is malformed, stalls or is cut short.
// Cancellation: it ends the reading, and the rest of the body is lost.
// Threads: one G at a time.
// Lifetimes: it owns its text, generator or file. The body of a request lasts only as long as that
// request; that of a response may outlive the client.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/async_generator.h>
#include <weft/core/task/task.h>
#include <weft/io/http/headers.h>
#include <weft/io/stream/stream.h>

namespace weft::http {

namespace detail {
struct body_access;
struct body_extras;
struct file_part;
}  // namespace detail

class body {
 public:
  body() = default;
  // NOLINTBEGIN(*-explicit-*)
  body(std::string whole) noexcept : whole_(std::move(whole)) {}
  body(std::string_view whole) : whole_(whole) {}
  body(const char* whole) : whole_(whole) {}
  // With no `size` it is sent chunked. With one, to yield more or fewer bytes is an error.
  body(async_generator<std::string> chunks, std::optional<std::uint64_t> size = std::nullopt);
  // NOLINTEND(*-explicit-*)
  // That much of a file, from `offset` on. The kernel sends it to a plain connection by itself. A
  // file that ends sooner is an error.
  body(file source, std::uint64_t size, std::uint64_t offset = 0);

  // A streamed body whose generator fills in its trailers. It owns `make`, and so its captures.
  static body with_trailers(std::function<async_generator<std::string>(headers& trailers)> make);

  // In bytes, if that is known.
  [[nodiscard]] std::optional<std::uint64_t> size() const noexcept {
    return chunks_ || file_ ? declared_ : whole_.size();
  }

  // All of it. Past `limit` bytes it throws errc::body_too_large, at once if the size is known. The
  // default is the max_body_bytes of the server or client that received it.
  task<std::string> text(std::optional<std::size_t> limit = std::nullopt);

  // Piece by piece, with no limit on the total.
  async_generator<std::string> chunks();
  // The same as a readable stream, for a buffered_reader, lines() or copy().
  any_reader reader();

  // The fields that follow the content. Those of a peer are here once it has been read to its end,
  // and go with it if it is moved into another message.
  headers& trailers();

 private:
  friend detail::body_access;
  body take();
  static task<std::string> gather(body from, std::size_t limit);

  std::string whole_;
  async_generator<std::string> chunks_;
  std::shared_ptr<detail::file_part> file_;
  std::optional<std::uint64_t> declared_;
  std::shared_ptr<detail::body_extras> extras_;  // most have none
  std::size_t limit_ = SIZE_MAX;
  bool of_request_ = false;
  bool taken_ = false;
};

}  // namespace weft::http
