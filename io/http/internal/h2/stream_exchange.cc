// A client's exchange over HTTP/2: one stream of a connection that it shares.
#include <chrono>
#include <utility>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/h2/client_session.h>
#include <weft/io/http/internal/h2/waiting.h>

namespace weft::http::detail::h2 {

class client_session::stream_exchange final : public exchange, public weft::detail::cached {
 public:
  // Under the lock.
  explicit stream_exchange(std::shared_ptr<client_session> on)
      : on_(std::move(on)),
        stream_(std::allocate_shared<response_stream>(
            weft::detail::cached_allocator<response_stream>())),
        reads_before_(on_->reads_.load(std::memory_order_relaxed)),
        knew_room_(on_->has_settings_) {
    ++on_->exchanges_;
  }
  ~stream_exchange() override { finish(); }

  task<bool> send_head(const outgoing& request, wait_limits wait) override {
    const body& content = *request.content;
    const std::string* const whole = body_access::whole(content);
    // What cannot be sent twice must not be refused for a limit that the server has yet to state.
    if (whole == nullptr) {
      co_await on_->wait_for(*stream_, on_->got_settings_, wait.next(),
                             [this] { return on_->has_settings_ || on_->is_leaving_; });
    }
    const bool is_small =
        whole != nullptr && whole->size() <= small_body && !body_access::has_trailers(content);
    submit(request, is_small ? whole : nullptr);
    // Until its head has left, its body is not touched, and so can go on another connection.
    if (whole == nullptr) {
      co_await on_->wait_for(*stream_, stream_->writable, wait.next(),
                             [this] { return stream_->is_known_to_peer; });
    }
    co_return !is_small;
  }

  task<> send_body(body& content, wait_limits wait) override {
    return on_->send_body(*stream_, content, wait);
  }

  [[nodiscard]] bool has_failed() noexcept override {
    const guard hold(on_->mutex_);
    return stream_->broken || stream_->has_stalled;
  }
  task<> wait_until_taken() override { co_return; }

  task<> receive_head(time_point until) override {
    return on_->wait_for(*stream_, stream_->readable, until, [this] { return stream_->has_head; });
  }

  response_head take_head() override {
    const guard hold(on_->mutex_);
    response_head taken{stream_->status, version::v2, std::move(stream_->fields)};
    taken.length = size_of_body(taken.fields, stream_->length);
    // A response to HEAD may end in a frame of its own.
    if (is_to_head_ || taken.status == 304) taken.length = 0;
    if (stream_->has_all_input) on_->take_input(*stream_, taken.first);
    return taken;
  }

  task<body_piece> read_piece(wait_limits wait, std::size_t at_once) override {
    return on_->read_piece(*stream_, wait, at_once);
  }

  switched_connection take_connection() override {
    throw std::system_error(errc::malformed, "switch protocols in HTTP/2");
  }

  [[nodiscard]] bool found_it_stale() noexcept override {
    const guard hold(on_->mutex_);
    return reads_before_ != 0 && on_->is_over_ && stream_->status == 0;
  }

  void break_off() noexcept override {
    const guard hold(on_->mutex_);
    on_->reset(*stream_, NGHTTP2_CANCEL, on_->error(errc::truncated));
  }

  void finish() noexcept override {
    const guard hold(on_->mutex_);
    if (!stream_->is_released) on_->end_exchange(*stream_, reads_before_);
  }

 private:
  // With all of its body, if that is given.
  void submit(const outgoing& request, const std::string* whole) {
    const std::string authority = request.to.authority();
    const std::optional<std::uint64_t> stated = request.stated_length();
    const std::string length = std::to_string(stated.value_or(0));
    field_list fields;
    fields.add(":method", request.method);
    fields.add(":scheme", request.to.secure() ? "https" : "http");
    fields.add(":authority", request.fields.get("Host").value_or(authority));
    fields.add(":path", request.to.target());
    request.add_default_fields(
        [&fields](std::string_view name, std::string_view value) { fields.add(name, value); });
    fields.add_all(request.fields);
    if (stated) fields.add("content-length", length);
    is_to_head_ = request.method == "HEAD";

    const guard hold(on_->mutex_);
    if (on_->is_leaving_) on_->error(errc::refused, "the connection is closing").raise();
    if (!knew_room_ && on_->open_count_ >= on_->room())
      on_->error(errc::refused, "the connection is full").raise();
    if (whole != nullptr) stream_->unsent = *whole;
    stream_->has_all_output = whole != nullptr;
    const nghttp2_data_provider content = provider_for(*stream_);
    const int id = nghttp2_submit_request(on_->nghttp2_, nullptr, fields.data(), fields.size(),
                                          whole != nullptr && whole->empty() ? nullptr : &content,
                                          static_cast<stream*>(stream_.get()));
    on_->open(stream_, checked(id));
    on_->wake_sender();
  }

  const std::shared_ptr<client_session> on_;
  const std::shared_ptr<response_stream> stream_;
  const std::uint64_t reads_before_;
  const bool knew_room_;
  bool is_to_head_ = false;
};

// Until the server has said how many it takes, nghttp2 assumes 100.
std::size_t client_session::room() const noexcept {
  return std::min<std::size_t>(
      nghttp2_session_get_remote_settings(nghttp2_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS),
      most_streams);
}

std::unique_ptr<exchange> client_session::begin(std::size_t& usual_room) {
  constexpr std::uint32_t last_id = INT32_MAX - 4 * most_streams;
  const guard hold(mutex_);
  if (has_gone_stale() || nghttp2_session_get_next_stream_id(nghttp2_) > last_id) {
    is_retired_ = true;
    if (exchanges_ == 0) say_goodbye();
  }
  const time_point pinged = pinged_at_.load(std::memory_order_relaxed);
  const bool is_silent = pinged != time_point::max() && now() - pinged > std::chrono::seconds(1);
  if (has_settings_) usual_room = std::max<std::size_t>(room(), 1);
  const bool is_elsewhere = confined_to_ != nullptr && confined_to_ != runtime_of_one_thread();
  if (is_leaving_ || is_retired_ || pauses_ || is_silent || is_elsewhere ||
      exchanges_ >= std::min(room(), usual_room))
    return nullptr;
  return std::make_unique<stream_exchange>(shared_from_this());
}

}  // namespace weft::http::detail::h2
