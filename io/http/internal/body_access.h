// What the server and the client know of a body.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <weft/io/http/body.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/time/clock.h>

namespace weft::http::detail {

struct upgraded_connection;

// What the client is to blame for, as against the same from a server that the handler called.
class request_fault : public std::system_error {
 public:
  explicit request_fault(const std::system_error& cause) : system_error(cause) {}
};

// What a body shares with its generator, and keeps after it has been read.
struct body_extras {
  // What a connection sends between two pieces, at that interval.
  struct filler {
    duration interval;
    std::string_view text;
  };

  headers trailers;
  // text() raises it, so that the pieces need not be joined.
  std::size_t read_at_once = 0;
  std::optional<filler> heartbeat;
  // When this is set the generator is cancelled, and the body counts as whole.
  const event* ends_at = nullptr;
  // What follows a 101 in place of content.
  std::function<task<>(upgraded_connection)> successor;
};

struct body_access {
  // The content if it is in memory; null if it is streamed or a file, or has been read.
  static const std::string* whole(const body& of) noexcept {
    return of.chunks_ || of.file_ || of.taken_ ? nullptr : &of.whole_;
  }
  static std::string&& take_whole(body& of) noexcept { return std::move(of.whole_); }
  static bool was_read(const body& of) noexcept { return of.taken_; }
  static bool is_streamed(const body& of) noexcept { return static_cast<bool>(of.chunks_); }
  // Null unless it is a file. Then it counts as read.
  static std::shared_ptr<file_part> take_file(body& of) {
    return of.file_ ? of.take().file_ : nullptr;
  }
  // As chunks(), but a generator must keep to its size. The piece that completes that comes only
  // once it has ended, since it may yet fail or yield more. A body in memory is not used up, and
  // must outlive them.
  static async_generator<std::string> pieces_to_send(body& of);

  // Null if it has none.
  static body_extras* find_extras(const body& of) noexcept { return of.extras_.get(); }
  static const std::shared_ptr<body_extras>& extras(body& of);
  static bool has_trailers(const body& of) noexcept {
    return of.extras_ != nullptr && !of.extras_->trailers.empty();
  }

  // Puts that in place of its content, and keeps all else.
  static void replace(body& of, async_generator<std::string> chunks,
                      std::optional<std::uint64_t> size) noexcept {
    of.whole_.clear();
    of.file_ = nullptr;
    of.chunks_ = std::move(chunks);
    of.declared_ = size;
    of.taken_ = false;
  }

  static std::size_t limit(const body& of) noexcept { return of.limit_; }
  static void set_limit(body& of, std::size_t bytes) noexcept { of.limit_ = bytes; }
  static void mark_as_request(body& of) noexcept { of.of_request_ = true; }
};

}  // namespace weft::http::detail
