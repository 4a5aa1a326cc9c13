// What the server and the client know of a body.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <system_error>

#include <weft/io/http/body.h>

namespace weft::http::detail {

// Tells the client's fault, a 413, from a response that was too large for the handler.
class request_too_large : public std::system_error {
 public:
  using system_error::system_error;
};

struct body_access {
  // The content if it is in memory; null if it is streamed or a file, or has been read.
  static const std::string* whole(const body& of) noexcept {
    return of.chunks_ || of.file_ || of.taken_ ? nullptr : &of.whole_;
  }
  static bool was_read(const body& of) noexcept { return of.taken_; }
  static bool is_streamed(const body& of) noexcept { return static_cast<bool>(of.chunks_); }
  // Null unless it is a file. Then it counts as read.
  static std::shared_ptr<file_part> take_file(body& of) {
    return of.file_ ? of.take().file_ : nullptr;
  }
  // `read_at_once` is that of the wire which its generator reads, and lasts until that is begun.
  static void set_source(body& of, std::size_t& read_at_once) noexcept {
    of.read_at_once_ = &read_at_once;
  }
  static void set_limit(body& of, std::size_t bytes) noexcept { of.limit_ = bytes; }
  static void mark_as_request(body& of) noexcept { of.of_request_ = true; }
};

}  // namespace weft::http::detail
