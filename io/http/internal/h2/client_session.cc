#include <weft/io/http/internal/h2/client_session.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/http/errors.h>
#include <weft/io/http/internal/http2.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/internal/scheduler.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/time/sleep.h>

namespace weft::http::detail {

std::shared_ptr<shared_connection> begin_http2(transport server, const client_options& options,
                                               const std::string& origin) {
  return std::make_shared<h2::client_session>(std::move(server), options, origin);
}

namespace h2 {
namespace {

// A server that resets every stream is only answering what it was asked.
constexpr http2_options limits_of_client{.resets = {SIZE_MAX, 0}, .pings = {1000, 100}};

}  // namespace

client_session::client_session(transport server, const client_options& options,
                               const std::string& origin)
    : session(std::move(server), {},
              {.is_server = false,
               .max_header_bytes = options.max_header_bytes,
               .wide_window = 4 << 20,
               .limits = limits_of_client,
               .reading = "read the response from " + origin}),
      idle_timeout_(options.idle_timeout),
      idle_since_(now()) {
  submit_settings(std::to_array<nghttp2_settings_entry>({
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 256 * 1024},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, as_setting(role_.max_header_bytes)},
  }));
}

bool client_session::take_field(stream& of, std::string_view name, std::string_view value) {
  if (name != ":status") return false;
  static_cast<response_stream&>(of).status = static_cast<int>(to_number(value).value_or(0));
  return true;
}

void client_session::on_head(stream& of) {
  of.has_head = static_cast<response_stream&>(of).status >= 200;
  if (!of.has_head) of.fields = {};
}

void client_session::on_control_frame(const nghttp2_frame& frame) noexcept {
  if (frame.hd.type == NGHTTP2_SETTINGS) has_settings_ = true;
  if (frame.hd.type == NGHTTP2_SETTINGS || frame.hd.type == NGHTTP2_GOAWAY) got_settings_.set();
}

void client_session::after_input() {
  reads_.fetch_add(1, std::memory_order_relaxed);
  pinged_at_.store(time_point::max(), std::memory_order_relaxed);
}

// While nothing reads it, whatever has come is most likely the server's goodbye.
bool client_session::has_gone_stale() noexcept {
  return !is_running_ && exchanges_ == 0 && has_settings_ &&
         (now() >= idle_timeout_.after(idle_since_) ||
          peer_.socket()->attempt_now(weft::detail::request::action::readable) != -EAGAIN);
}

bool client_session::is_spent() noexcept {
  const guard hold(mutex_);
  return is_leaving_ || is_retired_;
}

void client_session::retire() noexcept {
  const guard hold(mutex_);
  is_retired_ = true;
  if (exchanges_ == 0) say_goodbye();
}

void client_session::end_exchange(stream& of, std::uint64_t reads_before) noexcept {
  // Over a path that has died, every later request would wait in vain too.
  if (of.listed() && !is_over_ && reads_.load(std::memory_order_relaxed) == reads_before &&
      pinged_at_.load(std::memory_order_relaxed) == time_point::max() &&
      nghttp2_submit_ping(nghttp2_, 0, nullptr) == 0)
    pinged_at_.store(now(), std::memory_order_relaxed);
  release(of, NGHTTP2_CANCEL);
  if (--exchanges_ != 0) return;
  idle_since_ = now();
  if (is_retired_) say_goodbye();
}

const void* client_session::runtime_of_one_thread() noexcept {
  // A plain thread's wait() does not end while anybody waits for a stream.
  if (weft::detail::io_backend::find_current() == nullptr) return nullptr;
  const auto* const home = weft::detail::scheduler::find_current();
  return home->settings().single_thread ? home : nullptr;
}

void client_session::start_running() {
  if (is_running_ || is_over_) return;
  go(run(shared_from_this()));
  is_running_ = true;
  confined_to_ = runtime_of_one_thread();
}

void client_session::begin_waiting() {
  const guard hold(mutex_);
  ++waiting_;
  start_running();
}

void client_session::end_waiting() noexcept {
  const guard hold(mutex_);
  if (--waiting_ == 0 && pauses_) wake_sender();
}

void client_session::pause() noexcept {
  const guard hold(mutex_);
  pauses_ = true;
  wake_sender();
}

task<> client_session::run(std::shared_ptr<client_session> self) {
  event stopped;
  const auto carry = [&]() -> task<> {
    co_await shield(self->carry_frames());
    stopped.set();
  };
  try {
    co_await when_all(carry(), self->pause_when_cancelled(stopped));
  } catch (const cancelled&) {
  }
  // It was cancelled before it began.
  if (!stopped.is_set()) {
    self->pause();
    co_await carry();
  }
  const guard hold(self->mutex_);
  self->is_running_ = self->pauses_ = false;
  self->confined_to_ = nullptr;
  // Those who came too late for this G start the next.
  for (stream* each = self->open_.front(); each != nullptr; each = self->open_.after(*each)) {
    each->readable.set();
    each->writable.set();
  }
  self->got_settings_.set();
}

task<> client_session::carry_frames() {
  const auto first = co_await attempt(when_any(write_frames(), read_frames(), close_when_idle()));
  {
    const guard hold(mutex_);
    if (!first || std::get<2>(*first)) end(first ? error(errc::truncated) : first.failure());
    if (!is_over_) co_return;
  }
  peer_.abandon_output();
  (void)co_await attempt(timeout(std::chrono::milliseconds(100), peer_.close()));
}

task<> client_session::pause_when_cancelled(const event& stopped) {
  try {
    co_return co_await stopped.wait();
  } catch (const cancelled&) {
    pause();
  }
  // A server that takes nothing must not keep the runtime from ending.
  for (bool was_wanted = true;;) {
    if (co_await shield(attempt(timeout(std::chrono::milliseconds(50), stopped.wait())))) co_return;
    const guard hold(mutex_);
    if (!std::exchange(was_wanted, waiting_ != 0) && !was_wanted) peer_.abort();
  }
}

task<> client_session::close_when_idle() {
  const duration limit =
      std::max<std::chrono::nanoseconds>(idle_timeout_.length(), std::chrono::seconds(1));
  for (time_point since = now();;) {
    co_await sleep(limit.after(since));
    const guard hold(mutex_);
    if (exchanges_ == 0 && idle_since_ <= since && is_leaving_) co_return;
    if (exchanges_ == 0 && idle_since_ <= since) say_goodbye();
    since = exchanges_ == 0 && !is_leaving_ ? idle_since_ : now();
  }
}

}  // namespace h2
}  // namespace weft::http::detail
