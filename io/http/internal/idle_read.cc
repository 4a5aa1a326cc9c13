#include <weft/io/http/internal/idle_read.h>

#include <exception>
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
  if (count && of_socket_ && of_socket_->lacked_memory()) [[unlikely]]
    return failure(std::make_exception_ptr(std::bad_alloc()));
  if (count) into_.received(count.value());
  return result<result<std::size_t>>(std::in_place, std::move(count));
}

void idle_read::socket_read::prepare_attempt() noexcept try {
  use(into_.space());
} catch (const std::bad_alloc&) {
  use({});
}

bool idle_read::socket_read::prepare_wait() noexcept {
  into_.release();
  return true;
}

}  // namespace weft::http::detail
