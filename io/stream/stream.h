// What sockets, pipes, files, the standard streams, TLS and memory_stream have in common.
//
//   read(buffer)       Gives how many bytes came, at least one, or 0 at the end and ever after. An
//                      empty buffer throws std::logic_error. Cancelled, it loses no byte.
//   write(bytes)       Gives how many it took, at least one unless `bytes` is empty. Cancelled, it
//                      took none.
//   write_all(bytes)   Takes all, and is never interleaved with another. Cancelled after it took
//                      some, it makes every later write fail, so that none follows half a message.
//   shutdown()         Ends the writing: the peer reads what was written, and then the end.
//   close()            Ends everything, and wakes those who wait with an error. May be repeated.
//
// The first three return awaitables. The last two return an awaitable where they may have to wait,
// as on TLS, and otherwise nothing; generic code awaits shutdown_stream() and close_stream().
// Destroying a stream closes it without waiting.
//
// Errors: std::system_error. Writing to a peer that has gone is one, and never raises SIGPIPE.
// Cancellation: as above, unless the stream's own header says otherwise.
// Threads: one G may read while another writes.
// Lifetimes: a stream and a buffer must outlive the await.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include <weft/core/task/task.h>
#include <weft/io/stream/buffer.h>
#include <weft/io/stream/errors.h>

namespace weft {

template <class A, class T>
concept awaitable_of = awaitable<A> && std::same_as<awaited_t<A>, T>;

template <class A>
concept void_or_awaitable = std::is_void_v<A> || awaitable_of<A, void>;

template <class S>
concept closable = requires(S& s) {
  { s.close() } -> void_or_awaitable;
};

template <class S>
concept readable_stream = closable<S> && requires(S& s, mutable_buffer into) {
  { s.read(into) } -> awaitable_of<std::size_t>;
};

template <class S>
concept writable_stream = closable<S> && requires(S& s, const_buffer bytes) {
  { s.write(bytes) } -> awaitable_of<std::size_t>;
  { s.write_all(bytes) } -> awaitable_of<void>;
  { s.shutdown() } -> void_or_awaitable;
};

template <class S>
concept stream = readable_stream<S> && writable_stream<S>;

class file;
class tcp_stream;
class unix_stream;

namespace detail {

class endpoint_ref;
class open_file;

// One whose bytes may be moved without calling it: so not a class that a user has derived.
template <class S>
concept plain_socket = std::same_as<std::remove_cvref_t<S>, tcp_stream> ||
                       std::same_as<std::remove_cvref_t<S>, unix_stream>;

// What the kernel may copy from or to by itself. At most one is set.
struct kernel_stream {
  const endpoint_ref* socket = nullptr;
  const std::shared_ptr<open_file>* file = nullptr;
};

template <closable S>
kernel_stream kernel_stream_of([[maybe_unused]] const S& any) {
  if constexpr (plain_socket<S>) return {.socket = &endpoint_of(any)};
  if constexpr (std::same_as<S, file>) return {.file = &state_of(any)};
  return {};
}

}  // namespace detail

// g++ takes a coroutine's frame for a public class, and objects if a user's stream type is local.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

template <writable_stream S>
task<> shutdown_stream(S& ended) {
  if constexpr (std::is_void_v<decltype(ended.shutdown())>)
    ended.shutdown();
  else
    co_await ended.shutdown();
  co_return;
}

// For a socket, unlike its close(), this waits until the peer has acknowledged all that was
// written, and fails if it does not.
template <closable S>
task<> close_stream(S& closed) {
  if constexpr (requires { close_and_wait(closed); })
    co_await close_and_wait(closed);
  else if constexpr (std::is_void_v<decltype(closed.close())>)
    closed.close();
  else
    co_await closed.close();
  co_return;
}

namespace detail {

template <writable_stream S, std::size_t Count>
task<> write_each(S& to, std::array<const_buffer, Count> parts) {
  if constexpr (requires { to.write_all(std::span<const const_buffer>(parts)); }) {
    co_await to.write_all(std::span<const const_buffer>(parts));
  } else {
    std::string joined;
    for (const const_buffer part : parts) joined.append(part.begin(), part.end());
    co_await to.write_all(joined);
  }
}

}  // namespace detail

// One write_all of several buffers. Sockets and pipes take them where they lie, in one system call;
// for other streams they are joined first.
template <writable_stream S, std::convertible_to<const_buffer>... Parts>
task<> write_parts(S& to, Parts&&... parts) {
  return detail::write_each(to, std::array<const_buffer, sizeof...(Parts)>{const_buffer(parts)...});
}

namespace detail {

// A stream whose type is hidden. Whoever holds one calls only the half that it was made with.
struct erased_stream {
  virtual ~erased_stream() = default;
  [[nodiscard]] virtual kernel_stream in_kernel() const = 0;
  virtual task<std::size_t> read(mutable_buffer into) = 0;
  // A guess at how many bytes the stream has in all, or 0.
  virtual std::uint64_t expected_size() = 0;
  virtual task<std::size_t> write(const_buffer bytes) = 0;
  virtual task<> write_all(const_buffer bytes) = 0;
  virtual task<> shutdown() = 0;
  virtual task<> close() = 0;
};

enum class halves : std::uint8_t { reading, writing, both };

// S is a reference for a stream that is borrowed.
template <closable S, halves Used, std::derived_from<erased_stream> Base = erased_stream>
struct stream_model : Base {
  static constexpr bool reads = Used != halves::writing;
  static constexpr bool writes = Used != halves::reading;

  explicit stream_model(S&& given) : held(std::forward<S>(given)) {}

  [[nodiscard]] kernel_stream in_kernel() const final { return kernel_stream_of(held); }
  task<std::size_t> read([[maybe_unused]] mutable_buffer into) final {
    if constexpr (reads) co_return co_await held.read(into);
    co_return 0;
  }
  std::uint64_t expected_size() final {
    if constexpr (requires { size_when_opened(held); }) return size_when_opened(held);
    return 0;
  }
  task<std::size_t> write([[maybe_unused]] const_buffer bytes) final {
    if constexpr (writes) co_return co_await held.write(bytes);
    co_return 0;
  }
  task<> write_all([[maybe_unused]] const_buffer bytes) final {
    if constexpr (writes) co_await held.write_all(bytes);
    co_return;
  }
  task<> shutdown() final {
    if constexpr (writes) return shutdown_stream(held);
    return {};
  }
  task<> close() final { return close_stream(held); }

  S held;
};

// What any_reader, any_writer and any_stream share.
class stream_holder {
 public:
  task<> close() { return held().close(); }

 protected:
  stream_holder() = default;
  explicit stream_holder(std::unique_ptr<erased_stream> made) noexcept : held_(std::move(made)) {}

  [[nodiscard]] bool is_file() const { return held_ && held_->in_kernel().file != nullptr; }
  erased_stream& held() {
    if (held_ == nullptr) throw_misuse("weft: the stream is empty, or was moved from");
    return *held_;
  }

 private:
  std::unique_ptr<erased_stream> held_;
};

}  // namespace detail

// NOLINTBEGIN(*-explicit-*, bugprone-forwarding-reference-overload)

class any_writer;

// A readable stream of any type, for code that should be no template. It owns an rvalue, and
// borrows an lvalue. Using one that was moved from throws std::logic_error.
class any_reader : public detail::stream_holder {
 public:
  any_reader() = default;
  template <class S>
    requires(!std::same_as<S, any_reader> && readable_stream<S>)
  any_reader(S&& source)
      : stream_holder(std::make_unique<detail::stream_model<S, detail::halves::reading>>(
            std::forward<S>(source))) {}

  task<std::size_t> read(mutable_buffer into) { return held().read(into); }

 private:
  friend class buffered_reader;
  friend task<std::uint64_t> copy(any_reader from, any_writer to);
  std::uint64_t expected_size() { return held().expected_size(); }
};

// The same for a writable stream.
class any_writer : public detail::stream_holder {
 public:
  any_writer() = default;
  template <class S>
    requires(!std::same_as<S, any_writer> && writable_stream<S>)
  any_writer(S&& sink)
      : stream_holder(std::make_unique<detail::stream_model<S, detail::halves::writing>>(
            std::forward<S>(sink))) {}

  task<std::size_t> write(const_buffer bytes) { return held().write(bytes); }
  task<> write_all(const_buffer bytes) { return held().write_all(bytes); }
  task<> shutdown() { return held().shutdown(); }

 private:
  friend class buffered_writer;
  friend task<std::uint64_t> copy(any_reader from, any_writer to);
};

// The same for a stream that goes both ways. It always owns, so it takes only an rvalue.
class any_stream : public detail::stream_holder {
 public:
  any_stream() = default;
  template <class S>
    requires(!std::same_as<S, any_stream> && !std::is_reference_v<S> && stream<S>)
  any_stream(S&& owned)
      : stream_holder(std::make_unique<detail::stream_model<S, detail::halves::both>>(
            std::forward<S>(owned))) {}

  task<std::size_t> read(mutable_buffer into) { return held().read(into); }
  task<std::size_t> write(const_buffer bytes) { return held().write(bytes); }
  task<> write_all(const_buffer bytes) { return held().write_all(bytes); }
  task<> shutdown() { return held().shutdown(); }
};

// NOLINTEND(*-explicit-*, bugprone-forwarding-reference-overload)

#pragma GCC diagnostic pop

// Writes what `from` gives to `to`, up to the end, and gives how many bytes that was. It shuts
// nothing down. From socket to socket or from file to file, many bytes stay in the kernel.
// Cancellation: bytes that it has read get 100 ms more to be written, and options::on_error is told
// of any that are left. From a buffered_reader, they stay in its buffer.
task<std::uint64_t> copy(any_reader from, any_writer to);

}  // namespace weft
