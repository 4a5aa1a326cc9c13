#include <weft/io/stream/buffered_writer.h>

#include <fmt/format.h>

#include <exception>
#include <stdexcept>

#include <weft/sched/executor/internal/poller.h>
#include <weft/sched/executor/report.h>

namespace weft {
namespace {

constexpr const char* two_writers = "weft::buffered_writer: two Gs are writing at once";

}  // namespace

buffered_writer::buffered_writer(buffered_writer&& other) noexcept
    : sink_(std::move(other.sink_)),
      capacity_(other.capacity_),
      bytes_(std::exchange(other.bytes_, {})),
      sent_(std::exchange(other.sent_, 0)),
      unfinished_flush_(other.unfinished_flush_),
      bypassed_(std::exchange(other.bypassed_, true)) {}

buffered_writer::~buffered_writer() {
  if (pending() == 0 || unfinished_flush_ || std::uncaught_exceptions() != 0) return;
  if (detail::backend::find_current() == nullptr) return;
  const std::logic_error lost(fmt::format("{} bytes were never flushed", pending()));
  report_error("a buffered_writer was destroyed", std::make_exception_ptr(lost));
}

task<> buffered_writer::drain() {
  unfinished_flush_ = true;
  while (pending() != 0) sent_ += co_await sink_.write(std::string_view(bytes_).substr(sent_));
  bytes_.clear();
  sent_ = 0;
  unfinished_flush_ = false;
}

task<bool> buffered_writer::try_to_keep(const_buffer bytes) {
  if (bytes_.size() + bytes.size() > capacity_) co_await drain();
  if (bypassed_ || bytes.size() > capacity_) co_return false;
  bytes_.append(bytes.data(), bytes.size());
  co_return true;
}

task<std::size_t> buffered_writer::write(const_buffer bytes) {
  const detail::exclusive::use mine(writing_, two_writers);
  if (co_await try_to_keep(bytes)) co_return bytes.size();
  co_return co_await sink_.write(bytes);
}

task<> buffered_writer::write_all(const_buffer bytes) {
  const detail::exclusive::use mine(writing_, two_writers);
  if (co_await try_to_keep(bytes)) co_return;
  bypassed_ = true;
  co_await sink_.write_all(bytes);
  bypassed_ = false;
}

task<> buffered_writer::flush() {
  const detail::exclusive::use mine(writing_, two_writers);
  co_await drain();
}

task<> buffered_writer::shutdown() {
  const detail::exclusive::use mine(writing_, two_writers);
  co_await drain();
  bypassed_ = true;
  co_await sink_.shutdown();
}

task<> buffered_writer::close() {
  const detail::exclusive::use mine(writing_, two_writers);
  co_await drain();
  bypassed_ = true;
  co_await sink_.close();
}

}  // namespace weft
