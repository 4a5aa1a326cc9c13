// The steps from a request to its response that are the same in every version of HTTP.
#pragma once

#include <cstdint>
#include <optional>

#include <weft/io/http/internal/server/service.h>

namespace weft::http::detail {

// The 503 that sheds load.
task<response> overloaded();

task<response> call_within_limit(service& with, request& asked);
inline task<response> call_handler(service& with, request& asked) {
  return with.options.max_requests ? call_within_limit(with, asked) : with.respond(asked);
}

// Throws std::logic_error for one that cannot be sent.
void check_response(const response& answer, const request& asked);

// For a cancellation that came out of a handler. It throws `cancelled` if that is the caller's own.
// Otherwise it was another's, such as that of a G which the handler joined, and is an error.
task<failure> explain_cancellation();

// It reports what is the handler's fault.
response answer_for(const failure& why, const request& asked);

// Gives a request's body the server's limit.
void adopt_body(request& asked, const service& with) noexcept;

struct response_framing {
  bool sends_body;
  // Whether it says how long the body is, or would be.
  bool describes_body;
  std::optional<std::uint64_t> length;
};
response_framing frame_response(response& answer, bool is_to_head);

// For on_response.
class response_log {
 public:
  explicit response_log(const service& of) noexcept : options_(of.options) {}

  [[nodiscard]] bool is_wanted() const noexcept { return static_cast<bool>(options_.on_response); }
  void begin() noexcept {
    status = no_response;
    if (is_wanted()) began_ = now();
  }
  // Only the first call after begin() counts.
  void end(const request& asked, std::uint64_t bytes, bool is_whole) noexcept {
    if (began_) tell(asked, bytes, is_whole);
  }

  int status = no_response;

 private:
  static constexpr int no_response = 499;
  void tell(const request& asked, std::uint64_t bytes, bool is_whole) noexcept;

  const server_options& options_;
  std::optional<time_point> began_;
};

}  // namespace weft::http::detail
