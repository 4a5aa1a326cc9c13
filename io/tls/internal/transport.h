// Owns a two-way stream of any type, so that TLS and HTTP need be no templates.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>

#include <weft/io/address.h>
#include <weft/io/stream.h>

namespace weft::detail {

class transport {
 public:
  template <class S>
    requires(!std::same_as<S, transport> && stream<S>)
  explicit transport(S given) : transport(std::make_shared<S>(std::move(given))) {}

  task<std::size_t> read(mutable_buffer into) { return reader_.read(into); }
  task<std::size_t> write(const_buffer bytes) { return writer_.write(bytes); }
  task<> write_all(const_buffer bytes) { return writer_.write_all(bytes); }
  task<> shutdown() { return writer_.shutdown(); }
  task<> close() { return writer_.close(); }

  // None for a stream that has no such thing.
  [[nodiscard]] const address& peer_address() const noexcept { return peer_; }

  // Where the stream can, makes sure that the peer will not take its closing for a proper end.
  void abort() { abort_(owned_.get()); }

 private:
  template <stream S>
  explicit transport(const std::shared_ptr<S>& owned)
      : owned_(owned), reader_(*owned), writer_(*owned) {
    if constexpr (requires {
                    { owned->peer_address() } -> std::convertible_to<address>;
                  })
      peer_ = owned->peer_address();
    if constexpr (requires { owned->reset(); })
      abort_ = [](void* erased) { static_cast<S*>(erased)->reset(); };
  }

  std::shared_ptr<void> owned_;
  any_reader reader_;
  any_writer writer_;
  address peer_;
  void (*abort_)(void*) = [](void* /*erased*/) {};
};

}  // namespace weft::detail
