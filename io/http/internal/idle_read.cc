#include <weft/io/http/internal/idle_read.h>

#include <cstdint>
#include <new>
#include <utility>

namespace weft::http::detail {

bool idle_read::start(strand& self) {
  if (from_.is_socket()) return of_socket_.emplace(from_.socket(), into_).start(self);
  of_stream_ = from_.read(into_.space());
  return of_stream_.start(self);
}

result<result<std::size_t>> idle_read::finish() {
  result<std::size_t> count = of_socket_ ? of_socket_->finish() : of_stream_.finish();
  if (count) into_.received(count.value());
  return result<result<std::size_t>>(std::in_place, std::move(count));
}

idle_read::socket_read::socket_read(weft::detail::endpoint_ref from, input_buffer& into)
    : io_operation(std::move(from), action::receive), into_(into) {}

bool idle_read::socket_read::enlist() {
  expect_wait = on_->drained.load(std::memory_order_relaxed);
  return false;
}

void idle_read::socket_read::prepare_attempt() noexcept try {
  const mutable_buffer space = into_.space();
  data = space.data();
  size = static_cast<std::uint32_t>(space.size());
} catch (const std::bad_alloc&) {
  // Reading nothing looks like the end of the stream, so the connection is closed.
  size = 0;
}

bool idle_read::socket_read::prepare_wait() noexcept {
  into_.release();
  return true;
}

result<std::size_t> idle_read::socket_read::finish() {
  if (!succeeded()) return explain("read from");
  const auto count = static_cast<std::size_t>(outcome_);
  on_->drained.store(count < size, std::memory_order_relaxed);
  return result<std::size_t>(std::in_place, count);
}

}  // namespace weft::http::detail
