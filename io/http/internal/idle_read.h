// The read with which a connection waits for its next request. On a socket it has a buffer only
// while bytes move. It gives the count, or why there is none, and throws only std::bad_alloc.
#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include <weft/core/task/task.h>
#include <weft/io/http/internal/input_buffer.h>
#include <weft/io/stream/stream_operations.h>
#include <weft/io/tls/internal/transport.h>

namespace weft::http::detail {

class [[nodiscard("it must be awaited")]] idle_read {
 public:
  // Nothing in `into` is unparsed.
  idle_read(weft::detail::transport& from, input_buffer& into) noexcept
      : from_(from), into_(into) {}

  bool start(strand& self);
  result<result<std::size_t>> finish();

 private:
  class socket_read final : public weft::detail::receiving {
   public:
    socket_read(weft::detail::endpoint_ref from, input_buffer& into)
        : receiving(std::move(from)), into_(into) {}
    [[nodiscard]] bool lacked_memory() const noexcept { return size == 0; }

   private:
    void prepare_attempt() noexcept override;
    bool prepare_wait() noexcept override;

    input_buffer& into_;
  };

  weft::detail::transport& from_;
  input_buffer& into_;
  std::optional<socket_read> of_socket_;
  task<std::size_t> of_stream_;
};

}  // namespace weft::http::detail
