// Boost.Beast's parser, kept out of every other file, and the few refusals that RFC 9112 asks for
// or allows and that it leaves to its user. It does no I/O. A request must be as the RFC has it; a
// response is mended first, as mending.h says.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/http/errors.h>
#include <weft/io/http/headers.h>

namespace weft::http::detail {

enum class message_kind : std::uint8_t { request, response, response_to_head };

struct message_head {
  std::string method;  // of a request
  std::string target;
  int status = 0;       // of a response
  bool http11 = false;  // rather than 1.0
  bool keep_alive = false;
  bool expects_continue = false;
  bool expects_other = false;
  std::optional<std::uint64_t> length;  // from Content-Length
  headers fields;
  // Of a response: the transfer codings that are left once the chunks are undone.
  std::string codings;
};

class parser {
 public:
  struct step {
    std::size_t used = 0;      // bytes of the input; none if it needs more
    std::string_view content;  // those of them that belong to the body
    errc problem{};
    const char* why = "";
  };

  // The limit holds for a head, for a chunk's size line, and for trailers.
  explicit parser(std::size_t max_header_bytes);
  ~parser();

  void begin(message_kind kind);
  // Goes as far as the end of the head, or of a piece of the body. What it does not use must come
  // again, with more after it.
  step feed(std::string_view input);
  // The connection has ended. True if that is how this message ends.
  bool end_of_input();

  [[nodiscard]] bool first_line_done() const noexcept { return first_line_done_; }
  [[nodiscard]] bool head_done() const noexcept { return head_done_; }
  [[nodiscard]] bool done() const noexcept { return done_; }

  message_head head;
  headers trailers;
  // Whether a response had to be mended, so that where it ends is not certain.
  bool is_in_doubt = false;

 private:
  template <bool IsRequest>
  class engine;
  class request_engine;
  class response_engine;
  struct engines;

  std::unique_ptr<engines> engines_;
  std::size_t max_header_bytes_;
  bool first_line_done_ = false;
  bool head_done_ = false;
  bool done_ = false;
};

}  // namespace weft::http::detail
