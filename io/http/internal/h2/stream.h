// One request and its response on a connection of HTTP/2: what has come, and what is still to go.
// All of it is guarded by the session's lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <weft/core/task/failure.h>
#include <weft/io/http/headers.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/sync/intrusive_list.h>

namespace weft::http::detail::h2 {

struct stream : list_link {
  std::int32_t id = 0;
  // Set for as long as nghttp2 knows it.
  std::shared_ptr<stream> while_open;
  // Why it ended before both sides had finished.
  failure broken;
  bool was_reset_here = false;
  // A client's is once its head has been sent.
  bool is_known_to_peer = false;
  // Whether its owner is done with it.
  bool is_released = false;

  headers fields;
  std::size_t field_bytes = 0;  // of the block that is coming, as RFC 9113 counts them
  std::optional<std::uint64_t> length;
  bool has_head = false;
  bool has_large_head = false;
  std::string received;
  headers trailers;
  bool has_all_input = false;
  bool has_wide_window = false;
  event readable;

  std::string unsent;
  std::size_t taken = 0;  // of that, by the session
  std::uint64_t sent = 0;
  headers own_trailers;
  bool has_all_output = false;
  bool is_deferred = false;  // nghttp2 has to be told when there is more
  bool has_sent_all = false;
  bool has_stalled = false;
  event writable;

  [[nodiscard]] std::size_t backlog() const noexcept { return unsent.size() - taken; }
};

// What announces trailers must go on in chunks if it is passed to a peer of HTTP/1.1.
inline std::optional<std::uint64_t> size_of_body(const headers& fields,
                                                 std::optional<std::uint64_t> length) noexcept {
  return length && !fields.contains("Trailer") ? length : std::nullopt;
}

}  // namespace weft::http::detail::h2
