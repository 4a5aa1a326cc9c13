#include <weft/io/http/internal/websocket/connection.h>

#include <array>
#include <chrono>
#include <new>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/errors.h>
#include <weft/io/http/internal/idle_read.h>
#include <weft/io/http/internal/server/parting.h>
#include <weft/sched/cancel/internal/outcome_of.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/report.h>

namespace weft::http::detail {
namespace {

using weft::detail::outcome_of;

// For the closing handshake, and for a peer to take a pong or a close.
constexpr std::chrono::seconds closing_time(5);
constexpr const char* receiving_it = "receive from a WebSocket";

}  // namespace

websocket_connection::websocket_connection(transport stream, input_buffer unread, settings chosen)
    : stream_(std::move(stream)),
      input_(std::move(unread)),
      reader_(chosen.max_message_bytes, !chosen.is_client),
      stall_limit_(chosen.stall_limit),
      listened_at_(now()),
      is_client_(chosen.is_client) {
  if (input_.unparsed().empty()) input_.release();
  if (!chosen.protocol.empty()) rare().protocol = std::move(chosen.protocol);
}

websocket_connection::rarities& websocket_connection::rare() {
  if (rare_ == nullptr) rare_ = std::make_unique<rarities>();
  return *rare_;
}

std::string_view websocket_connection::protocol() noexcept {
  const spin_guard hold(lock_);
  return rare_ != nullptr ? std::string_view(rare_->protocol) : std::string_view();
}

std::optional<websocket::close_status> websocket_connection::closed_with() {
  const spin_guard hold(lock_);
  return rare_ != nullptr ? rare_->peers_close : std::nullopt;
}

void websocket_connection::note_failure(const failure& why) {
  const spin_guard hold(lock_);
  is_closing_ = true;
  if (!input_ended_) rare().failed = why;
  input_ended_ = true;
}

void websocket_connection::break_off(const failure& why) {
  note_failure(why);
  stream_.abort();
}

// Receiving

websocket_connection::progress websocket_connection::parse() {
  using kind = frame_reader::step::kind;
  while (!input_ended_.load(std::memory_order_acquire)) {
    std::string_view rest = input_.unparsed();
    frame_reader::step step = reader_.read(rest);
    input_.consume(input_.unparsed().size() - rest.size());
    if (step.found == kind::needs_more) return progress::needs_more;
    if (step.found == kind::message) return progress::has_message;
    if (step.found == kind::violation) {
      owe_close(step.close_code, step.why);
      note_failure(failure::system(step.close_code == 1009 ? errc::body_too_large : errc::malformed,
                                   std::string(receiving_it) + " (" + step.why + ')'));
    } else if (step.control == opcode::close) {
      owe_close(step.close_code, {});
      const spin_guard hold(lock_);
      rare().peers_close = {step.close_code, std::move(step.payload)};
      input_ended_ = true;
    } else if (step.control == opcode::ping) {
      owe_pong(step.payload);
    } else {
      continue;
    }
    return progress::owes_frame;
  }
  return progress::is_closed;
}

task<std::size_t> websocket_connection::read_rest_of_frame() {
  const std::size_t count = co_await timeout(stall_limit_, stream_.read(input_.space()));
  input_.received(count);
  co_return count;
}

failure websocket_connection::note_read(const result<std::size_t>& count) {
  if (count.failure().is_cancellation()) return count.failure();
  if (!count || count.value() == 0)
    note_failure(count ? failure::system(errc::truncated, receiving_it) : count.failure());
  return {};
}

failure websocket_connection::cause_of_end() noexcept {
  const spin_guard hold(lock_);
  return rare_ != nullptr ? rare_->failed : failure();
}

task<std::optional<websocket::message>> websocket_connection::receive() {
  const auto turn = co_await receiving_.lock();
  for (failure why;;) {
    const progress made = parse();
    if (made == progress::has_message) {
      has_received_.store(true, std::memory_order_relaxed);
      const bool is_text = reader_.is_text();
      co_return websocket::message{reader_.take_message(), is_text};
    }
    if (made == progress::owes_frame) {
      co_await send_owed();
    } else if (made == progress::is_closed) {
      if (why = cause_of_end(); !why) co_return std::nullopt;
    } else if (reader_.is_inside_frame() || !input_.unparsed().empty()) {
      why = note_read(co_await attempt(read_rest_of_frame()));
    } else {
      why = note_read(co_await idle_read(stream_, input_));
    }
    if (why) co_return weft::detail::failing{std::move(why)};
  }
}

// It stops at the first message, which is left for receive().
task<> websocket_connection::receive_without_waiting() {
  listened_at_.store(now(), std::memory_order_relaxed);
  if (has_received_.exchange(false, std::memory_order_relaxed)) co_return;
  const auto turn = receiving_.try_lock();
  for (bool has_read = false; turn;) {
    const progress made = parse();
    if (made == progress::owes_frame) continue;
    if (made != progress::needs_more || std::exchange(has_read, true)) break;
    const result<std::size_t> count =
        co_await attempt(timeout(std::chrono::seconds(0), stream_.read(input_.space())));
    if (count) input_.received(count.value());
    if (count.error() != weft::detail::timeout_code()) (void)note_read(count);
  }
  if (turn && input_.unparsed().empty()) input_.release();
  co_await send_owed();
}

// Sending

// Only the latest ping needs an answer (RFC 6455, section 5.5.3).
void websocket_connection::owe_pong(std::string_view payload) {
  std::string frame;
  append_frame(frame, opcode::pong, payload, is_client_);
  const spin_guard hold(lock_);
  if (is_closing_) return;
  rare().owed.swap(frame);
  owes_frames_ = true;
}

void websocket_connection::owe_close(int code, std::string_view reason) {
  std::string payload;
  if (code != 1005) payload.assign({static_cast<char>(code >> 8), static_cast<char>(code)});
  std::string frame;
  append_frame(frame, opcode::close, payload.append(reason), is_client_);
  const spin_guard hold(lock_);
  if (is_closing_) return;
  rare().owed += frame;
  is_closing_ = owes_frames_ = true;
}

std::string websocket_connection::take_owed() noexcept {
  const spin_guard hold(lock_);
  owes_frames_ = false;
  return rare_ != nullptr ? std::exchange(rare_->owed, {}) : std::string();
}

task<> websocket_connection::write_owed() {
  const std::string frames = take_owed();
  const result<> sent = co_await attempt(shield(timeout(closing_time, stream_.write_all(frames))));
  if (!sent) break_off(sent.failure());
}

task<> websocket_connection::send_owed() {
  while (owes_frames_) {
    const auto turn = sending_.try_lock();
    if (!turn) co_return;
    co_await write_owed();
  }
  // The server is the first to end TCP (RFC 6455, section 7.1.1), however long its handler goes on.
  if (is_client_ || !input_ended_) co_return;
  if (const auto turn = sending_.try_lock())
    (void)co_await attempt(shield(timeout(closing_time, stream_.shutdown())));
}

task<> websocket_connection::send(opcode kind, std::string_view payload) {
  if (now() - listened_at_.load(std::memory_order_relaxed) > std::chrono::seconds(1)) [[unlikely]]
    co_await receive_without_waiting();
  auto turn = co_await sending_.lock();
  if (owes_frames_) [[unlikely]]
    co_await write_owed();
  failure why;
  if (is_closing_) [[unlikely]] {
    why = failure::system(errc::closed, "send to a WebSocket");
  } else {
    // TLS would make a record of each part.
    constexpr std::size_t worth_copying = 16 * 1024;
    const bool is_copied = is_client_ || (!stream_.is_socket() && payload.size() <= worth_copying);
    std::string head;
    is_copied ? append_frame(head, kind, payload, is_client_)
              : append_frame_head(head, kind, payload.size());
    std::array<const_buffer, 2> parts{head, is_copied ? std::string_view() : payload};
    task<> writing = stream_.write_all(parts, false);
    why = (co_await outcome_of<task<>>{writing, {}}).failure();
    if (why) [[unlikely]]
      break_off(why.is_error() ? why : failure::system(errc::truncated, "a send was cancelled"));
  }
  turn.unlock();
  if (owes_frames_) [[unlikely]]
    co_await send_owed();
  if (why) why.raise();
}

// Closing

task<> websocket_connection::shake_hands_to_close() {
  {
    const auto turn = co_await sending_.lock();
    if (owes_frames_) co_await write_owed();
  }
  while (!input_ended_)
    if (!co_await receive()) break;
}

task<> websocket_connection::close(int code, std::string reason) {
  owe_close(code, reason);
  auto shaking = timeout(closing_time, shake_hands_to_close());
  const result<> shaken = co_await outcome_of<decltype(shaking)>{shaking, {}};
  if (!shaken && !input_ended_) {
    break_off(shaken.failure().is_error()
                  ? shaken.failure()
                  : failure::system(errc::truncated, "a close was cancelled"));
  }
  if (is_client_ || !shaken) (void)co_await attempt(stream_.close());
  shaken.value();
}

task<> websocket_connection::go_away(std::shared_ptr<websocket_connection> self) {
  self->owe_close(1001, {});
  co_await self->send_owed();
}

void websocket_connection::drain() noexcept try {
  go(go_away(shared_from_this()));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it ends at drain_timeout
}

task<> websocket_connection::serve(std::shared_ptr<websocket_connection> self,
                                   std::function<task<>(websocket)> talk, service& with) {
  failure why;
  try {
    const service::entry listed(with, *self);
    co_await talk(self->handle());
  } catch (...) {
    why = failure::current();
  }
  co_await self->conclude(std::move(why));
}

task<> websocket_connection::conclude(failure of_handler) {
  const bool came_of_the_end = is_closing_ && (of_handler.code() == errc::closed ||
                                               of_handler.code() == cause_of_end().code());
  const char* const context = "the handler of a WebSocket failed";
  if (of_handler.is_error() && !came_of_the_end) report_error(context, of_handler);
  if (of_handler.is_error() && came_of_the_end)
    for (const std::exception_ptr& later : of_handler.later_errors()) report_error(context, later);

  const abandon_guard unless_closed{stream_};
  try {
    const bool was_whole = static_cast<bool>(co_await attempt(close(of_handler ? 1011 : 1000, {})));
    // A peer that was refused may still be sending.
    const auto turn = co_await receiving_.lock();
    co_await part_from(stream_, was_whole && !closed_with());
  } catch (const cancelled&) {
    // Copies of the handle may outlive this G.
    stream_.abort();
    throw;
  }
}

}  // namespace weft::http::detail
