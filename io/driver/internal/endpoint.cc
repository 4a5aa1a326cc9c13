#include <weft/io/driver/internal/endpoint.h>

#include <fmt/compile.h>
#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>

#include <weft/io/driver/internal/epoll_poller.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/net/internal/linger.h>

namespace weft::detail {

std::uint32_t fork_count() noexcept {
  static constinit std::atomic<std::uint32_t> seen = 0;
  [[maybe_unused]] static const int watching =
      pthread_atfork([] { seen.fetch_add(1, std::memory_order_relaxed); }, nullptr, nullptr);
  return seen.load(std::memory_order_relaxed);
}

failure io_failure(std::string_view operation, const address& where, int outcome) {
  if (outcome == endpoint::is_closed)
    return io_failure(operation, where.to_string() + ": the socket is closed", -EBADF);
  return io_failure(operation, where.to_string(), outcome);
}

std::string path_label(std::string_view path) {
  constexpr std::size_t shown = 300;
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (path.size() <= shown && std::ranges::all_of(path, is_plain))
    return fmt::format(FMT_COMPILE("\"{}\""), path);
  std::string label =
      fmt::format("{:?}{}", path.substr(0, shown), path.size() > shown ? "..." : "");
  if (path.find('\0') != std::string_view::npos)
    throw std::invalid_argument(fmt::format("weft: {} holds a NUL", label));
  return label;
}

failure io_failure(std::string_view operation, std::string_view where, int outcome) {
  std::string what = fmt::format(FMT_COMPILE("{} {}"), operation, where);
  if (outcome == endpoint::is_closed) {
    what += ": it is closed";
    outcome = -EBADF;
  } else if (outcome == endpoint::is_broken) {
    what += ": an earlier write_all was cut short";
    outcome = -EPIPE;
  }
  return failure::system({-outcome, std::system_category()}, std::move(what));
}

endpoint_ref::endpoint_ref(io_system& system, handle opened, const address& name) {
  try {
    shared_ = new endpoint(system, opened, name);
  } catch (...) {
    system.close(opened);
    throw;
  }
}

endpoint_ref::endpoint_ref(io_system& system, handle opened, std::string label, medium kind)
    : endpoint_ref(system, opened, address()) {
  shared_->label = std::move(label);
  shared_->kind = kind;
}

endpoint_ref endpoint_ref::borrow(io_system& system, handle foreign, std::string label) {
  endpoint_ref made;
  made.shared_ = new endpoint(system, foreign, address());
  made.shared_->label = std::move(label);
  made.shared_->is_borrowed = true;
  return made;
}

endpoint_ref::endpoint_ref(const endpoint_ref& other) noexcept : shared_(other.shared_) {
  if (shared_ != nullptr) shared_->references_.fetch_add(1, std::memory_order_relaxed);
}

void endpoint_ref::drop() noexcept {
  // Pairs with the other references' drops.
  if (shared_->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete shared_;
}

void endpoint_owner::close() const noexcept {
  if (!ref) return;
  if (ref->is_connection)
    close_in_background(ref);
  else
    ref->close();
}

endpoint::endpoint(io_system& system, handle opened, const address& name) noexcept
    : system(system), name(name), handle_(opened) {}

failure endpoint::describe(std::string_view operation, int outcome) const {
  return label.empty() ? io_failure(operation, name, outcome)
                       : io_failure(operation, label, outcome);
}

int endpoint::attempt_now(request::action wanted, void* data, std::uint32_t size) noexcept {
  return use([&](io_system& on, handle target) {
    immediate_request asked(on, target, wanted, data, size);
    return on.attempt(asked);
  });
}

bool endpoint::pin() noexcept {
  const spin_guard hold(lock_);
  if (!closing_) ++pins_;
  return !closing_;
}

void endpoint::unpin() noexcept {
  lock_.lock();
  --pins_;
  unlock();
}

void endpoint::unlock() noexcept {
  const bool due = closing_ && !closed_ && pins_ == 0 && lanes_[0].empty() && lanes_[1].empty();
  closed_ = closed_ || due;
  lock_.unlock();
  if (!due) return;
  if (may_be_in_frozen_ring_ && !is_shared()) end_connection(handle_);
  system.close(handle_);
}

void endpoint::cancel_all(const intrusive_list<io_operation>& lane) noexcept {
  for (const io_operation* each = lane.front(); each != nullptr;
       each = intrusive_list<io_operation>::after(*each))
    each->keeper_->cancel(each->ticket_);
}

bool endpoint::close() noexcept {
  // A reader that this wakes may destroy the socket before this returns.
  references_.fetch_add(1, std::memory_order_relaxed);
  lock_.lock();
  const bool was_open = !std::exchange(closing_, true);
  if (was_open)
    for (const auto& lane : lanes_) cancel_all(lane);
  unlock();
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  return was_open;
}

endpoint::usage_state endpoint::usage() noexcept {
  const spin_guard hold(lock_);
  const bool writing = !lanes_[1].empty();
  return {(wrote_ || writing) && !abandoned_, broken_, peer_is_done_, !lanes_[0].empty(), writing};
}

void endpoint::note_output() noexcept {
  const spin_guard hold(lock_);
  wrote_ = true;
}

void endpoint::cut_output_short() noexcept {
  const spin_guard hold(lock_);
  broken_ = true;
}

void endpoint::abandon_output() noexcept {
  const spin_guard hold(lock_);
  abandoned_ = true;
}

io_operation::io_operation(endpoint_ref on, action wanted) : on_(std::move(on)) {
  what = wanted;
  target = on_->handle_;
  owner = &on_->system;
  if (on_->kind == medium::socket) [[likely]]
    return;
  may_block = on_->kind == medium::shared_pipe;
  if (wanted == action::receive) what = action::read;
  if (wanted == action::send) what = action::write;
  if (wanted == action::send_message) what = action::write_message;
}

void io_operation::arm(machine& runner) noexcept {
  endpoint& socket = *on_;
  outcome_ = 0;
  if (!poller::of(runner).does_io()) {
    // A plain thread in wait(). Its scheduler gets a poller only now that it needs one.
    try {
      poller::replace(runner, std::make_unique<epoll_poller>());
    } catch (const std::system_error& error) {
      outcome_ = -error.code().value();
    }
  }
  {
    const spin_guard hold(socket.lock_);
    withdrawn_ = false;
    if (given_up_) outcome_ = -ECANCELED;
    if (socket.closing_) outcome_ = endpoint::is_closed;
    if (socket.broken_ && is_output() && outcome_ == 0) outcome_ = endpoint::is_broken;
    if (outcome_ == 0) {
      intrusive_list<io_operation>& lane = socket.lanes_[is_output() ? 1 : 0];
      on_own_connection = socket.is_connection && !socket.is_shared();
      keeper_ = &static_cast<io_poller&>(poller::of(runner));
      ticket_ = keeper_->add(*this, !lane.empty());
      lane.push_back(*this);
      return;
    }
  }
  wake();
}

bool io_operation::withdraw() noexcept {
  const spin_guard hold(on_->lock_);
  if (keeper_ != nullptr) {
    withdrawn_ = true;
    keeper_->cancel(ticket_);
  }
  return false;
}

void io_operation::give_up() noexcept {
  {
    const spin_guard hold(on_->lock_);
    given_up_ = true;
  }
  withdraw();
}

bool io_operation::complete(int outcome) noexcept {
  endpoint& socket = *on_;
  socket.lock_.lock();
  if (outcome > 0)
    socket.wrote_ = socket.wrote_ || (is_output() && !only_waits());
  else if (outcome == 0 ? what == action::receive : outcome != -ECANCELED && outcome != -EAGAIN)
    socket.peer_is_done_ = true;
  if (progress(outcome)) {
    socket.lock_.unlock();
    return true;
  }
  if (outcome == -ECANCELED && !withdrawn_)
    outcome = socket.closing_ ? endpoint::is_closed : endpoint::is_broken;
  outcome_ = outcome;

  intrusive_list<io_operation>& lane = socket.lanes_[is_output() ? 1 : 0];
  const bool was_first = lane.front() == this;
  lane.remove(*this);
  keeper_ = nullptr;
  if (left_half_done()) {
    socket.broken_ = true;
    endpoint::cancel_all(lane);
  } else if (was_first && !lane.empty() && !socket.closing_ && !(is_output() && socket.broken_)) {
    lane.front()->keeper_->release(lane.front()->ticket_);
  }
  pins_handle_ = socket.closing_;
  socket.pins_ += pins_handle_ ? 1 : 0;
  socket.lock_.unlock();
  wake();
  return false;
}

void io_operation::note_frozen_poll() noexcept {
  const spin_guard hold(on_->lock_);
  on_->may_be_in_frozen_ring_ = true;
}

const char* io_operation::waits_for() const noexcept {
  if (what == action::accept) return "a connection to accept";
  if (what == action::writable) return "a socket to connect or have room";
  return is_output() ? "a write" : "a read";
}

std::string io_operation::subject() const { return on_->where(); }

failure io_operation::explain(std::string_view name) const {
  if (was_cancelled() || outcome_ == -ECANCELED) return failure::cancellation();
  return on_->describe(name, outcome_);
}

}  // namespace weft::detail
