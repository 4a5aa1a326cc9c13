#include <weft/io/http/body.h>

#include <stdexcept>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/file_part.h>
#include <weft/io/stream/internal/chunk_reader.h>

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

async_generator<std::string> slices_of(std::string_view whole) {
  constexpr std::size_t most = 64 * 1024;
  for (std::size_t at = 0; at < whole.size(); at += most)
    co_yield std::string(whole.substr(at, most));
}

async_generator<std::string> with_fields(std::function<async_generator<std::string>(headers&)> make,
                                         std::shared_ptr<detail::body_extras> extras) {
  co_yield yield_from(make(extras->trailers));
}

std::length_error miscounted(const char* how, std::uint64_t declared) {
  return std::length_error("weft::http: a body yielded " + std::string(how) + " than the " +
                           std::to_string(declared) + " bytes that it declared");
}

async_generator<std::string> exactly(std::uint64_t declared, async_generator<std::string> pieces) {
  std::uint64_t total = 0;
  std::string last;
  while (std::optional<std::string> piece = co_await pieces.next()) {
    total += piece->size();
    if (total > declared) throw miscounted("more", declared);
    if (total < declared || piece->empty())
      co_yield std::move(*piece);
    else
      last = std::move(*piece);
  }
  if (total < declared) throw miscounted("fewer", declared);
  co_yield std::move(last);
}

}  // namespace

async_generator<std::string> detail::body_access::pieces_to_send(body& of) {
  if (const std::string* const content = whole(of)) return slices_of(*content);
  const std::optional<std::uint64_t> declared = of.size();
  return declared && of.chunks_ ? exactly(*declared, of.chunks()) : of.chunks();
}

const std::shared_ptr<detail::body_extras>& detail::body_access::extras(body& of) {
  if (of.extras_ == nullptr) of.extras_ = std::make_shared<body_extras>();
  return of.extras_;
}

body::body(file source, std::uint64_t size, std::uint64_t offset)
    : file_(std::make_shared<detail::file_part>(std::move(source), offset, size)),
      declared_(size) {}

body::body(async_generator<std::string> chunks, std::optional<std::uint64_t> size)
    : chunks_(std::move(chunks)), declared_(size) {
  if (!chunks_) throw std::logic_error("weft::http::body: the generator was moved from");
}

body body::with_trailers(std::function<async_generator<std::string>(headers&)> make) {
  if (!make) throw std::invalid_argument("weft::http::body: the function is empty");
  auto extras = std::make_shared<detail::body_extras>();
  body made(with_fields(std::move(make), extras));
  made.extras_ = std::move(extras);
  return made;
}

body body::take() {
  if (taken_) throw std::logic_error("weft::http::body: it has been read already");
  body content = std::exchange(*this, body());
  taken_ = true;
  extras_ = content.extras_;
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
    const std::system_error past(errc::body_too_large, what);
    if (from.of_request_) throw detail::request_fault(past);
    throw std::system_error(past);
  };
  check(from.size().value_or(0));
  std::string all = std::move(from.whole_);
  if (from.file_) from.chunks_ = in_pieces(std::move(from.file_));
  if (from.extras_ != nullptr) from.extras_->read_at_once = limit;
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

any_reader body::reader() { return weft::detail::chunk_reader(chunks()); }

headers& body::trailers() { return detail::body_access::extras(*this)->trailers; }

}  // namespace weft::http
