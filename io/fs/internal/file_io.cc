#include <weft/io/fs/internal/file_io.h>

#include <poll.h>

#include <cerrno>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/readiness.h>
#include <weft/io/fs/internal/open_file.h>
#include <weft/io/stream/stream_operations.h>

namespace weft::detail {
namespace {

// A terminal gives EIO once its other side is closed, but also to a background job that reads it.
bool has_hung_up(const open_file& source) {
  const auto ask = [](io_system& /*system*/, handle own) {
    return reports(static_cast<int>(own), POLLHUP) ? 1 : 0;
  };
  return source.type == file_type::terminal && source.ref->use(ask) == 1;
}

}  // namespace

void unpin_file::operator()(endpoint* pinned) const noexcept { pinned->unpin(); }

file_pin pin(open_file& target) { return file_pin(target.ref->pin() ? &*target.ref : nullptr); }

class file_io::step {
 public:
  explicit step(file_io& of) noexcept : of_(&of) {}
  bool start(strand& self) { return of_->start_call(self); }
  result<> finish() { return of_->finish_call(); }

 private:
  file_io* of_;
};

bool file_io::prepare() {
  if (target_ == nullptr) throw_spent_task();
  open_file& target = *target_;
  moved_ = 0;
  waits_ = false;
  if (wanted_.offset) {
    if (!target.takes_offsets) describe(-ESPIPE).raise();
    // The largest offset would stand for the file's position.
    if (*wanted_.offset > INT64_MAX) describe(-EINVAL).raise();
  } else if (is_read() && wanted_.bytes.empty()) {
    refuse_empty_buffer();
  }
  if (!wanted_.offset && !target.is_waited_for()) position_ = target.position.try_lock();
  return wanted_.offset ? is_read() || !target.reports_room : position_.has_value();
}

bool file_io::try_alone() {
  if (!prepare()) return false;
  if (prepare_call()) call_->call_alone();
  return true;
}

bool file_io::start(strand& self) {
  if (prepare()) [[likely]]
    return start_call(self);
  const open_file& target = *target_;
  const bool by_poller = is_read() ? target.is_waited_for() : target.is_written_by_poller();
  waiting_ = wanted_.offset || !by_poller ? wait_and_call()
             : is_read()                  ? read_by_poller()
                                          : write_by_poller();
  waits_ = true;
  return waiting_.start(self);
}

result<std::size_t> file_io::finish() {
  result<> outcome = waits_ ? waiting_.finish() : finish_call();
  if (!outcome && moved_ != 0 && position_) target_->refusal = endpoint::is_broken;
  position_.reset();
  if (!outcome) [[unlikely]]
    return std::move(outcome).failure();
  return result<std::size_t>(std::in_place, moved_);
}

bool file_io::prepare_call() {
  open_file& target = *target_;
  refused_ = is_read() ? 0 : target.refusal.load();
  if (refused_ == 0) pin_ = pin(target);
  if (pin_ == nullptr) [[unlikely]] {
    if (refused_ == 0) refused_ = endpoint::is_closed;
    return false;
  }
  const std::span<const char> rest = wanted_.bytes.subspan(moved_);
  call_.emplace(
      file_call{.what = wanted_.what,
                .target = static_cast<int>(pin_->pinned()),
                .data = const_cast<char*>(rest.data()),
                .size = rest.size(),
                .offset = wanted_.offset ? *wanted_.offset + moved_ : file_call::at_position,
                .whole = wanted_.whole && (is_read() || !target.reports_room),
                .may_be_cached = !position_ || !target.was_read_short});
  return true;
}

bool file_io::start_call(strand& self) {
  try {
    return !prepare_call() || call_->start(self);
  } catch (...) {
    pin_.reset();
    position_.reset();
    throw;
  }
}

result<> file_io::finish_call() {
  if (refused_ != 0) [[unlikely]]
    return describe(refused_);
  pin_.reset();
  result<int> outcome = call_->finish();
  moved_ += call_->moved();
  if (!outcome) [[unlikely]]
    return std::move(outcome).failure();
  if (*outcome < 0) [[unlikely]]
    return describe(*outcome);
  if (is_read() && position_) target_->was_read_short = moved_ != wanted_.bytes.size();
  // Short of an error, only a call that takes nothing ends a whole write early.
  const bool is_stuck = !target_->reports_room || call_->moved() == 0;
  if (!is_read() && wanted_.whole && moved_ != wanted_.bytes.size() && is_stuck)
    return describe(-EIO);
  return {};
}

failure file_io::describe(int outcome) const {
  return target_->ref->describe(is_read() ? "read from" : "write to", outcome);
}

task<> file_io::wait_and_call() {
  if (!wanted_.offset) position_ = co_await target_->position.lock();
  do {
    if (target_->reports_room) co_await ready_operation::to_write(target_->ref);
    co_await step(*this);
  } while (wanted_.whole && moved_ != wanted_.bytes.size());
}

task<> file_io::read_by_poller() {
  open_file& from = *target_;
  if (from.ended) co_return;
  if (from.awaits_writer) co_await ready_operation::to_read(from.ref);
  from.awaits_writer = false;
  const std::span<char> into(const_cast<char*>(wanted_.bytes.data()), wanted_.bytes.size());
  const result<std::size_t> got = co_await attempt(read_operation(from.ref, into));
  moved_ = got.error() == std::errc::io_error && has_hung_up(from) ? 0 : got.value();
  if (moved_ == 0) from.ended = true;
}

task<> file_io::write_by_poller() {
  if (wanted_.whole)
    co_await write_all_operation(target_->ref, wanted_.bytes, nullptr);
  else
    moved_ = co_await write_operation(target_->ref, wanted_.bytes);
}

}  // namespace weft::detail
