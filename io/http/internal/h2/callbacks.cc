// What nghttp2 calls while it reads or writes frames. The session's lock is held.
#include <algorithm>
#include <concepts>
#include <memory>
#include <new>
#include <utility>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/h2/allocator.h>
#include <weft/io/http/internal/h2/session.h>
#include <weft/io/http/internal/header_access.h>

namespace weft::http::detail::h2 {
namespace {

// Some versions have limits of their own, which must not come before flood_guard's.
template <std::same_as<nghttp2_option> Options>
void loosen_limits(Options* of, rate_limit empty_frames) noexcept {
  if constexpr (requires { nghttp2_option_set_stream_reset_rate_limit(of, 0, 0); })
    nghttp2_option_set_stream_reset_rate_limit(of, UINT32_MAX, UINT32_MAX);
  const auto twice = [](std::size_t count) {
    return 2 * std::min<std::uint64_t>(count, INT32_MAX) + 1;
  };
  if constexpr (requires { nghttp2_option_set_glitch_rate_limit(of, 0, 0); })
    nghttp2_option_set_glitch_rate_limit(of, twice(empty_frames.burst),
                                         twice(empty_frames.per_second));
}

}  // namespace

struct session::callbacks {
  using bytes = const std::uint8_t*;

  static std::string_view text_of(bytes start, std::size_t size) noexcept {
    return {reinterpret_cast<const char*>(start), size};
  }

  // No exception may pass through nghttp2, and no stream is left once the session has ended.
  template <auto Function, class... Arguments>
    requires std::invocable<decltype(Function), session&, Arguments...>
  static int call(void* user, Arguments... arguments) noexcept try {
    session& self = *static_cast<session*>(user);
    const int outcome = self.is_over_ ? 0 : Function(self, arguments...);
    return self.is_over_ ? NGHTTP2_ERR_CALLBACK_FAILURE : outcome;
  } catch (const std::bad_alloc&) {
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static stream* find(session& self, std::int32_t id) noexcept {
    return static_cast<stream*>(nghttp2_session_get_stream_user_data(self.nghttp2_, id));
  }

  static bool ends_stream(const nghttp2_frame& frame) noexcept {
    return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
           (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }

  static int begin_frame(session& self, const nghttp2_frame_hd* frame) {
    // That is how a client ends an upload that was answered early.
    const stream* const reset =
        frame->type == NGHTTP2_RST_STREAM ? find(self, frame->stream_id) : nullptr;
    if (reset == nullptr || !reset->has_sent_all) self.judge(self.flood_.note(*frame));
    return 0;
  }

  static int invalid_frame(session& self, int code) {
    if (code != NGHTTP2_ERR_STREAM_CLOSED) self.judge(self.flood_.note_reset());
    return 0;
  }

  static int begin_fields(session& self, const nghttp2_frame* frame) {
    const std::int32_t id = frame->hd.stream_id;
    if (self.role_.is_server && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      self.receiving_ = nullptr;
      std::shared_ptr<stream> made = self.accept_stream();
      if (made == nullptr) {
        self.judge(self.flood_.note_reset());
        const int outcome = nghttp2_submit_rst_stream(self.nghttp2_, 0, id, NGHTTP2_REFUSED_STREAM);
        return outcome == 0 ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
      }
      made->is_known_to_peer = true;
      self.receiving_ = made.get();
      nghttp2_session_set_stream_user_data(self.nghttp2_, id, made.get());
      self.open(std::move(made), id);
    } else {
      self.receiving_ = find(self, id);
    }
    if (self.receiving_ != nullptr) self.receiving_->field_bytes = 0;
    return 0;
  }

  static int field(session& self, std::string_view name, std::string_view value) {
    stream* const of = self.receiving_;
    if (of == nullptr) return 0;
    of->field_bytes += name.size() + value.size() + 32;
    // A few bytes can stand for any amount, which nghttp2 would take the time to check.
    if (of->field_bytes / 16 > self.role_.max_header_bytes)
      self.refuse(NGHTTP2_ENHANCE_YOUR_CALM, "a header is far too large");
    else if (of->field_bytes > self.role_.max_header_bytes)
      return 0;
    else if (of->has_head)
      header_access::add_unchecked(of->trailers, name, trimmed(value));
    else if (!self.take_field(*of, name, value))
      keep_field(*of, name, trimmed(value));
    return 0;
  }

  static void keep_field(stream& of, std::string_view name, std::string_view value) {
    if (name == "content-length") of.length = to_number(value);
    header_access::add_unchecked(of.fields, name, value);
  }

  static int content(session& self, std::int32_t id, std::string_view piece) {
    if (nghttp2_session_consume_connection(self.nghttp2_, piece.size()) != 0)
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    if (stream* const of = find(self, id); of != nullptr && !of->is_released) {
      of->received += piece;
      of->readable.set();
    }
    return 0;
  }

  static int frame_received(session& self, const nghttp2_frame* frame) {
    if (frame->hd.type == NGHTTP2_GOAWAY) {
      self.is_leaving_ = true;
      note_reason(self, frame->goaway);
    }
    if (frame->hd.stream_id == 0) self.on_control_frame(*frame);
    if (frame->hd.type != NGHTTP2_HEADERS && !ends_stream(*frame)) return 0;
    stream* const of = find(self, frame->hd.stream_id);
    if (of == nullptr) return 0;
    const bool is_too_large = of->field_bytes > self.role_.max_header_bytes;
    // A server answers that with 431.
    if (is_too_large && frame->hd.type == NGHTTP2_HEADERS &&
        (of->has_head || !self.role_.is_server)) {
      self.reset(*of, NGHTTP2_CANCEL, self.error(errc::header_too_large));
      return 0;
    }
    if (!of->has_head) {
      of->has_large_head = is_too_large;
      self.on_head(*of);
    }
    of->has_all_input = ends_stream(*frame) && !of->broken;
    of->readable.set();
    return 0;
  }

  static void note_reason(session& self, const nghttp2_goaway& frame) {
    if (frame.error_code == NGHTTP2_NO_ERROR) return;
    self.peers_reason_ = nghttp2_http2_strerror(frame.error_code);
    if (frame.opaque_data_len != 0)
      self.peers_reason_ += ": " + quote(text_of(frame.opaque_data, frame.opaque_data_len));
  }

  static int frame_sent(session& self, const nghttp2_frame* frame) {
    if (frame->hd.type == NGHTTP2_GOAWAY) note_reason(self, frame->goaway);
    if (frame->hd.type == NGHTTP2_DATA && !ends_stream(*frame)) return 0;
    stream* const of = find(self, frame->hd.stream_id);
    if (of == nullptr) return 0;
    if (frame->hd.type == NGHTTP2_RST_STREAM) of->was_reset_here = true;
    if (!std::exchange(of->is_known_to_peer, true) && !of->has_all_output) of->writable.set();
    if (!ends_stream(*frame)) return 0;
    of->has_sent_all = true;
    if (!of->is_released)
      of->writable.set();
    else if (!of->has_all_input)
      self.reset(*of, NGHTTP2_NO_ERROR, failure::cancellation());
    return 0;
  }

  // As for a header too large to send. The peer would wait for it for ever.
  static int frame_not_sent(session& self, const nghttp2_frame* frame, int code) {
    stream* const of =
        frame->hd.type == NGHTTP2_HEADERS ? find(self, frame->hd.stream_id) : nullptr;
    if (of == nullptr || code != NGHTTP2_ERR_FRAME_SIZE_ERROR) return 0;
    const failure why = failure::system(errc::header_too_large, "send a header by HTTP/2");
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) self.reset(*of, NGHTTP2_INTERNAL_ERROR, why);
    of->broken = why;
    of->readable.set();
    of->writable.set();
    return 0;
  }

  static int stream_closed(session& self, std::int32_t id, std::uint32_t code) {
    stream* const which = find(self, id);
    if (which == nullptr) return 0;
    const bool is_whole = which->broken || (which->has_all_input && which->has_sent_all);
    errc why = which->was_reset_here ? errc::malformed : errc::reset;
    if (code == NGHTTP2_REFUSED_STREAM && !which->has_head) why = errc::refused;
    self.close(*which, is_whole ? failure() : self.error(why, nghttp2_http2_strerror(code)));
    return 0;
  }

  // Says how much there is. send_content() then takes it, so that it is copied only once.
  static ssize_t offer_content(nghttp2_session* nghttp2, std::int32_t id, std::uint8_t* /*into*/,
                               std::size_t room, std::uint32_t* flags, nghttp2_data_source* source,
                               void* /*user*/) noexcept try {
    stream& of = *static_cast<stream*>(source->ptr);
    const std::size_t count = std::min(room, of.backlog());
    const bool is_last = of.has_all_output && count == of.backlog();
    of.is_deferred = count == 0 && !is_last;
    if (of.is_deferred) return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY | (is_last ? NGHTTP2_DATA_FLAG_EOF : 0);
    if (is_last && !of.own_trailers.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      field_list trailers;
      trailers.add_all(of.own_trailers);
      if (nghttp2_submit_trailer(nghttp2, id, trailers.data(), trailers.size()) != 0)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return static_cast<ssize_t>(count);
  } catch (const std::bad_alloc&) {
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }

  static int send_content(session& self, bytes frame_head, std::size_t count, stream* of) {
    constexpr std::size_t frame_head_size = 9;
    self.output_->append(text_of(frame_head, frame_head_size)).append(of->unsent, of->taken, count);
    of->taken += count;
    of->sent += count;
    self.content_sent_ += count;
    self.flood_.note_content();
    if (of->backlog() == 0) {
      std::string().swap(of->unsent);
      of->taken = 0;
      if (!of->has_all_output) of->writable.set();
    }
    // So that gather() can see whether it has enough.
    return NGHTTP2_ERR_PAUSE;
  }

  static void install(nghttp2_session_callbacks* all, bool is_server) noexcept {
    using frame = const nghttp2_frame*;
    nghttp2_session_callbacks_set_on_begin_frame_callback(
        all, [](nghttp2_session*, const nghttp2_frame_hd* head, void* user) {
          return call<begin_frame>(user, head);
        });
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(
        all, [](nghttp2_session*, frame, int code, void* user) {
          return call<invalid_frame>(user, code);
        });
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        all,
        [](nghttp2_session*, frame begun, void* user) { return call<begin_fields>(user, begun); });
    nghttp2_session_callbacks_set_on_header_callback(
        all, [](nghttp2_session*, frame, bytes name, std::size_t name_size, bytes value,
                std::size_t value_size, std::uint8_t, void* user) {
          return call<field>(user, text_of(name, name_size), text_of(value, value_size));
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        all, [](nghttp2_session*, std::uint8_t, std::int32_t id, bytes piece, std::size_t size,
                void* user) { return call<content>(user, id, text_of(piece, size)); });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        all, [](nghttp2_session*, frame whole, void* user) {
          return call<frame_received>(user, whole);
        });
    nghttp2_session_callbacks_set_on_frame_send_callback(
        all, [](nghttp2_session*, frame sent, void* user) { return call<frame_sent>(user, sent); });
    nghttp2_session_callbacks_set_on_frame_not_send_callback(
        all, [](nghttp2_session*, frame unsent, int code, void* user) {
          return call<frame_not_sent>(user, unsent, code);
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        all, [](nghttp2_session*, std::int32_t id, std::uint32_t code, void* user) {
          return call<stream_closed>(user, id, code);
        });
    nghttp2_session_callbacks_set_send_data_callback(
        all, [](nghttp2_session*, nghttp2_frame*, bytes head, std::size_t count,
                nghttp2_data_source* source, void* user) {
          return call<send_content>(user, head, count, static_cast<stream*>(source->ptr));
        });
    if (is_server) return;
    // A client drops a field that is malformed, where a server refuses the request.
    nghttp2_session_callbacks_set_on_invalid_header_callback(
        all, [](nghttp2_session*, frame, bytes, std::size_t, bytes, std::size_t, std::uint8_t,
                void*) { return 0; });
  }
};

nghttp2_data_provider session::provider_for(stream& of) noexcept {
  return {.source = {.ptr = &of}, .read_callback = callbacks::offer_content};
}

void session::start_nghttp2() {
  struct settings {
    ~settings() {
      nghttp2_session_callbacks_del(functions);
      nghttp2_option_del(options);
    }
    nghttp2_session_callbacks* functions = nullptr;
    nghttp2_option* options = nullptr;
  } made;
  checked(nghttp2_session_callbacks_new(&made.functions));
  checked(nghttp2_option_new(&made.options));
  callbacks::install(made.functions, role_.is_server);
  nghttp2_option_set_no_auto_window_update(made.options, 1);
  nghttp2_option_set_no_closed_streams(made.options, 1);
  loosen_limits(made.options, role_.limits.empty_frames);
  nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(made.options, !role_.is_server);
  const auto make = role_.is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3;
  nghttp2_mem memory = cached_memory();
  checked(make(&nghttp2_, made.functions, this, made.options, &memory));
}

}  // namespace weft::http::detail::h2
