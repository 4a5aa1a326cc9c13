#include <weft/io/stream/buffered_writer.h>

#include <fmt/format.h>

#include <exception>
#include <stdexcept>
#include <type_traits>

#include <weft/sched/executor/report.h>

namespace weft {

// No write is split to fill the buffer, so flushes end in the middle of pages. To a file, those of
// 16 KiB take nearly twice as long for each byte as those of 64.
buffered_writer::buffered_writer(any_writer sink, std::optional<std::size_t> buffer_size)
    : sink_(std::move(sink)), capacity_(buffer_size.value_or((sink_.is_file() ? 64 : 16) * 1024)) {}

buffered_writer::buffered_writer(buffered_writer&& other) noexcept
    : sink_(std::move(other.sink_)),
      capacity_(other.capacity_),
      bytes_(std::move(other.bytes_)),
      allocated_(std::exchange(other.allocated_, 0)),
      size_(std::exchange(other.size_, 0)),
      sent_(std::exchange(other.sent_, 0)),
      unfinished_flush_(other.unfinished_flush_),
      bypassed_(std::exchange(other.bypassed_, true)) {}

buffered_writer::~buffered_writer() {
  if (pending() == 0 || unfinished_flush_ || std::uncaught_exceptions() != 0) return;
  const std::logic_error lost(fmt::format("{} bytes were never flushed", pending()));
  report_error("a buffered_writer was destroyed", std::make_exception_ptr(lost));
}

task<> buffered_writer::drain() {
  unfinished_flush_ = true;
  while (pending() != 0) sent_ += co_await sink_.write(std::span(bytes_.get() + sent_, pending()));
  size_ = sent_ = 0;
  unfinished_flush_ = false;
}

// It grows with need, since a server has many writers that send little.
bool buffered_writer::grow_for(std::size_t count) {
  if (count > capacity_ - size_) return false;
  const std::size_t wanted = std::min(capacity_, std::max(size_ + count, 2 * allocated_));
  auto grown = std::make_unique_for_overwrite<char[]>(wanted);  // NOLINT(*-avoid-c-arrays)
  std::copy_n(bytes_.get(), size_, grown.get());
  bytes_ = std::move(grown);
  allocated_ = wanted;
  return true;
}

template <returnable T>
task<> detail::buffered_write<T>::wait() {
  const exclusive::use mine(to_->writing_, buffered_writer::two_writers);
  co_await to_->drain();
  if (to_->find_room(bytes_.size())) co_return;
  if constexpr (std::is_void_v<T>) {
    to_->bypassed_ = true;
    co_await to_->sink_.write_all(bytes_);
    to_->bypassed_ = false;
    sent_directly_ = bytes_.size();
  } else {
    sent_directly_ = co_await to_->sink_.write(bytes_);
  }
}

template class detail::buffered_write<std::size_t>;
template class detail::buffered_write<void>;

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
