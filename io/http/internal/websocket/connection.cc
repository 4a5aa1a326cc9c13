#include <weft/io/http/internal/websocket/connection.h>

#include <algorithm>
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
#include <weft/sched/executor/when_all.h>

namespace weft::http::detail {
namespace {

using weft::detail::outcome_of;

// For a silent peer to answer a close that it has taken, and for a pong or a close to be written.
constexpr std::chrono::seconds closing_time(5);
constexpr const char* receiving_it = "receive from a WebSocket";
constexpr const char* sending_it = "send to a WebSocket";
constexpr std::size_t most_bytes_ahead = 64 * 1024;

failure naming_timeout(const failure& why, const char* doing) {
  return why.code() == weft::detail::timeout_code() ? failure::system(why.code(), doing) : why;
}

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

// A peer that has closed need not stay for the answer.
websocket_connection::~websocket_connection() {
  if (rare_ != nullptr && rare_->peers_close) stream_.abandon_output();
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
    note_failure(count
                     ? failure::system(errc::truncated, receiving_it)
                     : naming_timeout(count.failure(), "receive the rest of a WebSocket's frame"));
  if (is_closing_.load(std::memory_order_relaxed)) heard_at_ = now();
  return {};
}

failure websocket_connection::cause_of_end() noexcept {
  const spin_guard hold(lock_);
  return rare_ != nullptr ? rare_->failed : failure();
}

websocket::message websocket_connection::take_message() {
  const bool is_text = reader_.is_text();
  return {reader_.take_message(), is_text};
}

bool websocket_connection::keep_ahead() {
  std::list<websocket::message> one;
  one.push_back(take_message());
  const spin_guard hold(lock_);
  rare().bytes_ahead += sizeof(websocket::message) + one.front().data.size();
  rare_->ahead.splice(rare_->ahead.end(), one);
  has_read_ahead_ = true;
  return rare_->bytes_ahead < most_bytes_ahead;
}

websocket::message websocket_connection::take_ahead() noexcept {
  websocket::message first = std::move(rare_->ahead.front());
  rare_->ahead.pop_front();
  rare_->bytes_ahead -= sizeof first + first.data.size();
  has_read_ahead_ = !rare_->ahead.empty();
  return first;
}

task<std::optional<websocket::message>> websocket_connection::receive() {
  const auto turn = co_await receiving_.lock();
  if (has_read_ahead_) [[unlikely]]
    co_return take_ahead();
  for (failure why;;) {
    const progress made = parse();
    if (made == progress::has_message) {
      has_received_.store(true, std::memory_order_relaxed);
      co_return take_message();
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

// Messages are kept for receive().
task<> websocket_connection::receive_without_waiting() {
  listened_at_.store(now(), std::memory_order_relaxed);
  if (has_received_.exchange(false, std::memory_order_relaxed)) co_return;
  const auto turn = receiving_.try_lock();
  if (!turn || (has_read_ahead_ && rare_->bytes_ahead >= most_bytes_ahead)) co_return;
  for (bool has_read = false;;) {
    const progress made = parse();
    if (made == progress::owes_frame || (made == progress::has_message && keep_ahead())) continue;
    if (made != progress::needs_more || std::exchange(has_read, true)) break;
    const result<std::size_t> count =
        co_await attempt(timeout(std::chrono::seconds(0), stream_.read(input_.space())));
    if (count) input_.received(count.value());
    if (count.error() != weft::detail::timeout_code()) (void)note_read(count);
  }
  if (input_.unparsed().empty()) input_.release();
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

bool websocket_connection::may_be_full() const noexcept {
  constexpr std::size_t half_of_least_buffer = 2048;
  return stream_.unacknowledged() > half_of_least_buffer;
}

// Only the wait for room can be cancelled, and then they are still owed.
task<> websocket_connection::write_owed() {
  if (may_be_full()) {
    const result<> has_room = co_await attempt(stream_.wait_for_room());
    if (!has_room) break_off(naming_timeout(has_room.failure(), sending_it));
  }
  const std::string frames = take_owed();
  const result<> sent = co_await attempt(shield(timeout(closing_time, stream_.write_all(frames))));
  if (!sent) break_off(naming_timeout(sent.failure(), sending_it));
}

task<> websocket_connection::write_owed_later(std::shared_ptr<websocket_connection> self,
                                              mutex::guard turn) {
  co_await self->write_owed();
  turn.unlock();
  co_await self->send_owed();
}

task<> websocket_connection::send_owed() {
  while (owes_frames_) {
    auto turn = sending_.try_lock();
    if (!turn) co_return;
    if (may_be_full()) {
      go(write_owed_later(shared_from_this(), std::move(*turn)));
      co_return;
    }
    co_await write_owed();
  }
  // The server is the first to end TCP (RFC 6455, section 7.1.1), however long its handler goes on.
  if (is_client_ || !input_ended_) co_return;
  if (const auto turn = sending_.try_lock())
    (void)co_await attempt(shield(timeout(closing_time, stream_.shutdown())));
}

failure websocket_connection::give_up_sending(const failure& why) {
  if (!why.is_error()) {
    break_off(failure::system(errc::truncated, "a send was cancelled"));
    return why;
  }
  const failure named = naming_timeout(why, sending_it);
  break_off(named);
  // A receiver may have met the end first.
  return cause_of_end().code() == why.code() ? named : failure::system(errc::closed, sending_it);
}

task<> websocket_connection::send(opcode kind, std::string_view payload) {
  if (now() - listened_at_.load(std::memory_order_relaxed) > std::chrono::seconds(1)) [[unlikely]]
    co_await receive_without_waiting();
  auto turn = co_await sending_.lock();
  if (owes_frames_) [[unlikely]]
    co_await write_owed();
  failure why;
  if (is_closing_) [[unlikely]] {
    why = failure::system(errc::closed, sending_it);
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
      why = give_up_sending(why);
  }
  turn.unlock();
  if (owes_frames_) [[unlikely]]
    co_await send_owed();
  if (why) why.raise();
}

// Closing

task<> websocket_connection::shake_hands_to_close() {
  event said;
  const auto say_and_wait = [&]() -> task<> {
    {
      const auto turn = co_await sending_.lock();
      if (owes_frames_) co_await write_owed();
    }
    said.set();
    // What the peer's kernel has taken may be long unread, and a reset could cost it that.
    const duration at_most =
        std::max<std::chrono::nanoseconds>(stall_limit_.length(), closing_time);
    co_await wait_for_silence(stream_, heard_at_, {closing_time, at_most});
    throw timed_out();
  };
  const auto listen = [&]() -> task<> {
    while (!input_ended_)
      if (!co_await receive()) break;
    co_await said.wait();
  };
  co_await when_any(say_and_wait(), listen());
}

task<> websocket_connection::close(int code, std::string reason) {
  owe_close(code, reason);
  task<> shaking = shake_hands_to_close();
  const failure why =
      naming_timeout((co_await outcome_of<task<>>{shaking, {}}).failure(), "close a WebSocket");
  if (why && !input_ended_) {
    note_failure(why.is_error() ? why : failure::system(errc::truncated, "a close was cancelled"));
    // Only one that has stalled: a peer that is slow to answer may still be reading its messages.
    if (why.is_error() && may_be_full()) stream_.abort();
  }
  if (is_client_ || why) (void)co_await attempt(stream_.close());
  if (why) why.raise();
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

void websocket_connection::report_unless_of_the_end(const failure& of_handler) {
  const auto came_of_the_end = [this](std::error_code code) {
    return is_closing_ && code && (code == errc::closed || code == cause_of_end().code());
  };
  const char* const context = "the handler of a WebSocket failed";
  if (!came_of_the_end(of_handler.code())) return report_error(context, of_handler);
  for (const std::exception_ptr& later : of_handler.later_errors())
    if (!came_of_the_end(failure(later).code())) report_error(context, later);
}

task<> websocket_connection::conclude(failure of_handler) {
  if (of_handler.is_error()) report_unless_of_the_end(of_handler);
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
