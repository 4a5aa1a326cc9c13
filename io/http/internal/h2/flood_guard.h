// Counts the frames that cost a peer little and its receiver more, and says when there are too
// many.
#pragma once

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <weft/io/http/server.h>
#include <weft/sched/time/clock.h>

namespace weft::http::detail::h2 {

class token_bucket {
 public:
  explicit token_bucket(rate_limit limit) noexcept
      : limit_(limit), tokens_(static_cast<double>(limit.burst)) {}

  [[nodiscard]] bool take() noexcept {
    const time_point present = now();
    const std::chrono::duration<double> passed = present - std::min(filled_at_, present);
    filled_at_ = present;
    add(passed.count() * static_cast<double>(limit_.per_second));
    return --tokens_ >= 0;
  }
  void add(double more) noexcept {
    tokens_ = std::min(tokens_ + more, static_cast<double>(limit_.burst));
  }
  [[nodiscard]] bool owes_a_burst() const noexcept {
    return tokens_ < -static_cast<double>(limit_.burst);
  }

 private:
  rate_limit limit_;
  double tokens_;
  time_point filled_at_ = time_point::max();
};

class flood_guard {
 public:
  struct verdict {
    const char* excess = nullptr;  // null if all is well
    bool lets_streams_finish = false;
  };

  explicit flood_guard(const http2_options& limits) noexcept
      : resets_(limits.resets),
        pings_(limits.pings),
        settings_(limits.settings),
        empty_frames_(limits.empty_frames),
        most_continuations_(limits.max_continuations) {}

  verdict note(const nghttp2_frame_hd& frame) noexcept {
    const auto unless = [](bool allowed, const char* what) {
      return allowed ? verdict() : verdict{what};
    };
    switch (frame.type) {
      case NGHTTP2_HEADERS: continuations_ = 0; return {};
      case NGHTTP2_CONTINUATION:
        return unless(++continuations_ <= most_continuations_, "too many CONTINUATION frames");
      case NGHTTP2_RST_STREAM: return note_reset();
      case NGHTTP2_PING: return unless(pings_.take(), "too many PING frames");
      case NGHTTP2_SETTINGS: return unless(settings_.take(), "too many SETTINGS frames");
      case NGHTTP2_WINDOW_UPDATE: return {};
      case NGHTTP2_DATA:
        if (frame.length == 0 && (frame.flags & NGHTTP2_FLAG_END_STREAM) == 0) break;
        note_content();
        return {};
      default: break;
    }
    return unless(empty_frames_.take(), "too many empty frames");
  }

  // A client that merely cancels much loses nothing: it goes on with a new connection.
  verdict note_reset() noexcept {
    if (resets_.take()) return {};
    return {"too many streams were reset", !resets_.owes_a_burst()};
  }

  void note_content() noexcept {
    pings_.add(1);
    empty_frames_.add(1);
  }

 private:
  token_bucket resets_;
  token_bucket pings_;
  token_bucket settings_;
  token_bucket empty_frames_;
  std::size_t most_continuations_;
  std::size_t continuations_ = 0;
};

}  // namespace weft::http::detail::h2
