#include <weft/io/http/internal/h2/session.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <new>
#include <stdexcept>
#include <utility>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/idle_read.h>
#include <weft/sched/cancel/internal/outcome_of.h>
#include <weft/sched/executor/yield.h>
#include <weft/sched/time/sleep.h>

namespace weft::http {

bool has_http2() noexcept { return true; }

namespace detail::h2 {
namespace {

// Later versions of nghttp2 call it NGHTTP2_ERR_TOO_MANY_CONTINUATIONS.
constexpr int too_many_continuations = -905;

void append_big_endian(std::string& to, std::size_t number, int bytes) {
  while (bytes-- > 0) to += static_cast<char>(number >> (8 * bytes));
}

}  // namespace

session::session(transport over, input_buffer received, role played)
    : role_(std::move(played)),
      peer_(std::move(over)),
      input_(std::move(received)),
      flood_(role_.limits) {
  start_nghttp2();
}

session::~session() {
  while (stream* const left = open_.pop_front()) left->while_open = nullptr;
  nghttp2_session_del(nghttp2_);
  peer_.abandon_output();
}

int session::checked(int outcome) {
  if (outcome == NGHTTP2_ERR_NOMEM) throw std::bad_alloc();
  if (outcome < 0)
    throw std::runtime_error(std::string("weft::http: ") + nghttp2_strerror(outcome));
  return outcome;
}

failure session::error(std::error_code code, std::string_view why) const {
  return failure::system(
      code, why.empty() ? role_.reading : role_.reading + " (" + std::string(why) + ')');
}

void session::submit_settings(std::span<const nghttp2_settings_entry> own) {
  checked(nghttp2_submit_settings(nghttp2_, 0, own.data(), own.size()));
  checked(nghttp2_session_set_local_window_size(nghttp2_, 0, 0, 1 << 30));
  // Taken now, so that they come first even if the next thing is a refusal.
  std::string preface;
  gather(preface);
  own_words_ = std::move(preface);
  wake_sender();
}

void session::wake_sender() noexcept {
  if (!std::exchange(is_sender_woken_, true)) has_output_.set();
}

void session::open(std::shared_ptr<stream> made, std::int32_t id) noexcept {
  stream& opened = *made;
  opened.id = id;
  opened.while_open = std::move(made);
  open_.push_back(opened);
  ++open_count_;
}

void session::close(stream& which, const failure& why) noexcept {
  if (!which.broken && !(which.has_all_input && which.has_sent_all)) {
    which.broken = why;
    which.readable.set();
    which.writable.set();
    on_broken(which);
  }
  if (which.has_wide_window) --wide_streams_;
  if (receiving_ == &which) receiving_ = nullptr;
  open_.remove(which);
  --open_count_;
  const std::shared_ptr<stream> last = std::move(which.while_open);
}

void session::reset(stream& which, std::uint32_t code, const failure& why) noexcept {
  if (!which.listed() || which.broken) return;
  which.broken = why;
  which.readable.set();
  which.writable.set();
  if (nghttp2_submit_rst_stream(nghttp2_, 0, which.id, code) != 0) return end(why);
  wake_sender();
}

void session::release(stream& done, std::uint32_t code) noexcept {
  done.is_released = true;
  std::string().swap(done.received);
  // A server's last bytes are still sent, after which the rest of the request is declined.
  if (role_.is_server && done.has_all_output && !done.has_sent_all) return;
  reset(done, role_.is_server && done.has_sent_all ? std::uint32_t{NGHTTP2_NO_ERROR} : code,
        failure::cancellation());
}

void session::say_goodbye(std::uint32_t code, std::string_view why) noexcept {
  if (is_over_) return;
  is_leaving_ = true;
  if (nghttp2_submit_goaway(nghttp2_, 0, nghttp2_session_get_last_proc_stream_id(nghttp2_), code,
                            reinterpret_cast<const std::uint8_t*>(why.data()), why.size()) != 0)
    end(error(errc::reset));
  wake_sender();
}

void session::end(const failure& why) noexcept {
  const bool was_leaving = is_leaving_;
  is_over_ = is_leaving_ = true;
  while (stream* const next = open_.front())
    close(*next, was_leaving && !next->is_known_to_peer ? error(errc::refused) : why);
  wake_sender();
}

void session::judge(flood_guard::verdict found) noexcept {
  if (found.excess == nullptr) [[likely]]
    return;
  if (!found.lets_streams_finish)
    refuse(NGHTTP2_ENHANCE_YOUR_CALM, found.excess);
  else if (!is_leaving_)
    say_goodbye(NGHTTP2_ENHANCE_YOUR_CALM, found.excess);
}

// The frame is made here, since nghttp2 must not be called again after it has failed.
void session::refuse(std::uint32_t code, std::string_view why) noexcept {
  if (is_over_) return;
  append_big_endian(own_words_, 8 + why.size(), 3);
  own_words_ += {NGHTTP2_GOAWAY, 0, 0, 0, 0, 0};
  append_big_endian(own_words_,
                    static_cast<std::size_t>(nghttp2_session_get_last_proc_stream_id(nghttp2_)), 4);
  append_big_endian(own_words_, code, 4);
  own_words_ += why;
  end(error(errc::malformed, why));
}

void session::feed() {
  // What a peer that does not read can make nghttp2 queue in answer.
  constexpr std::size_t most_queued = 10'000;
  const std::string_view bytes = input_.unparsed();
  input_.consume(bytes.size());
  const guard hold(mutex_);
  if (is_over_) return;
  const auto outcome = nghttp2_session_mem_recv(
      nghttp2_, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (outcome == too_many_continuations)
    refuse(NGHTTP2_ENHANCE_YOUR_CALM, "too many CONTINUATION frames");
  else if (outcome == NGHTTP2_ERR_BAD_CLIENT_MAGIC)
    refuse(NGHTTP2_PROTOCOL_ERROR, "bad preface");
  else if (outcome == NGHTTP2_ERR_FLOODED ||
           nghttp2_session_get_outbound_queue_size(nghttp2_) > most_queued + open_count_)
    refuse(NGHTTP2_ENHANCE_YOUR_CALM, "too many answers are unread");
  else if (outcome < 0)
    refuse(NGHTTP2_INTERNAL_ERROR, nghttp2_strerror(static_cast<int>(outcome)));
  else if (nghttp2_session_want_write(nghttp2_) != 0 || nghttp2_session_want_read(nghttp2_) == 0)
    wake_sender();
}

task<> session::read_frames() {
  for (;;) {
    if (!input_.unparsed().empty()) {
      feed();
      after_input();
    }
    const result<std::size_t> count = co_await idle_read(peer_, input_);
    if (count && count.value() != 0) continue;
    if (count.failure().is_cancellation()) throw cancelled();
    const guard hold(mutex_);
    if (!peers_reason_.empty())
      end(error(errc::reset, peers_reason_));
    else
      end(count ? error(errc::truncated) : count.failure());
    co_return;
  }
}

void session::gather(std::string& output) {
  constexpr std::size_t batch_bytes = 128 * 1024;
  output_ = &output;
  if (!own_words_.empty()) output += std::exchange(own_words_, {});
  while (!is_over_ && output.size() < batch_bytes) {
    const std::size_t before = output.size();
    const std::uint8_t* bytes = nullptr;
    const auto count = nghttp2_session_mem_send(nghttp2_, &bytes);
    if (count < 0) refuse(NGHTTP2_INTERNAL_ERROR, nghttp2_strerror(static_cast<int>(count)));
    if (count > 0)
      output.append(reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(count));
    if (output.size() == before) break;
  }
  if (!is_over_ && nghttp2_session_want_read(nghttp2_) == 0 &&
      nghttp2_session_want_write(nghttp2_) == 0)
    end(error(errc::malformed, peers_reason_));
  if (is_over_) output += std::exchange(own_words_, {});
}

task<> session::write_frames() {
  // An idle connection keeps no more.
  constexpr std::size_t kept_bytes = 4096;
  constexpr std::chrono::seconds reading_time(1);
  for (std::string output;; output.clear()) {
    if (starting_.load(std::memory_order_relaxed) != 0) co_await yield();
    bool has_more = false;
    bool ends = false;
    {
      const guard hold(mutex_);
      gather(output);
      has_more = !is_over_ && nghttp2_session_want_write(nghttp2_) != 0 && !output.empty();
      ends = is_over_ || (output.empty() && should_pause());
      is_sender_woken_ = has_more || should_pause();
      if (!is_sender_woken_) has_output_.reset();
    }
    if (!output.empty()) {
      std::array<const_buffer, 1> parts{output};
      task<> writing = peer_.write_all(parts, false);
      const result<> sent = co_await weft::detail::outcome_of<task<>>{writing, {}};
      if (!sent) {
        // The reader is about to meet the end too, and may find a GOAWAY or a response before it.
        if (!role_.is_server && sent.failure().is_error() && peer_.is_broken())
          co_await sleep(reading_time);
        const guard hold(mutex_);
        end(sent.failure().is_error() ? sent.failure() : error(errc::truncated));
        co_return;
      }
    }
    if (ends) co_return;
    if (has_more) continue;
    if (output.capacity() > kept_bytes && !has_output_.is_set()) std::string().swap(output);
    co_await has_output_.wait();
  }
}

}  // namespace detail::h2
}  // namespace weft::http
