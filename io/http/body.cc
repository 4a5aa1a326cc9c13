#include <weft/io/http/body.h>

#include <stdexcept>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/file_part.h>

namespace weft::http {
namespace {

async_generator<std::string> in_one_piece(std::string whole) {
  if (!whole.empty()) co_yield std::move(whole);
}

async_generator<std::string> in_pieces(std::shared_ptr<detail::file_part> rest) {
  while (rest->size != 0) {
    std::string piece;
    co_await rest->read_next(piece);
    co_yield std::move(piece);
  }
}

}  // namespace

body::body(file source, std::uint64_t size, std::uint64_t offset)
    : file_(std::make_shared<detail::file_part>(std::move(source), offset, size)),
      declared_(size) {}

body::body(async_generator<std::string> chunks, std::optional<std::uint64_t> size)
    : chunks_(std::move(chunks)), declared_(size) {
  if (!chunks_) throw std::logic_error("weft::http::body: the generator was moved from");
}

body body::take() {
  if (taken_) throw std::logic_error("weft::http::body: it has been read already");
  body content = std::exchange(*this, body());
  taken_ = true;
  return content;
}

task<std::string> body::text(std::optional<std::size_t> limit) {
  const std::size_t most = limit.value_or(limit_);
  return gather(take(), most);
}

task<std::string> body::gather(body from, std::size_t limit) {
  const auto check = [&](std::uint64_t size) {
    if (size <= limit) return;
    const std::string what = "read at most " + std::to_string(limit) + " bytes";
    if (from.of_request_) throw detail::request_too_large(errc::body_too_large, what);
    throw std::system_error(errc::body_too_large, what);
  };
  check(from.size().value_or(0));
  std::string all = std::move(from.whole_);
  if (from.file_) from.chunks_ = in_pieces(std::move(from.file_));
  if (from.read_at_once_ != nullptr) *from.read_at_once_ = limit;
  if (from.chunks_) {
    while (auto chunk = co_await from.chunks_.next()) {
      check(all.size() + chunk->size());
      if (all.empty())
        all = std::move(*chunk);
      else
        all += *chunk;
    }
  }
  co_return all;
}

async_generator<std::string> body::chunks() {
  body content = take();
  if (content.file_) return in_pieces(std::move(content.file_));
  return content.chunks_ ? std::move(content.chunks_) : in_one_piece(std::move(content.whole_));
}

}  // namespace weft::http
