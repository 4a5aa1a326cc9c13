#include <weft/io/stream_operations.h>

#include <algorithm>

namespace weft {
namespace {

// A poller reports a count as an int.
std::uint32_t at_most_one_call(std::size_t size) noexcept {
  return static_cast<std::uint32_t>(std::min<std::size_t>(size, std::size_t{1} << 30U));
}

}  // namespace

read_operation::read_operation(detail::endpoint_ref from, mutable_buffer into)
    : io_operation(std::move(from), action::receive) {
  data = into.data();
  size = at_most_one_call(into.size());
}

bool read_operation::enlist() {
  if (size == 0)
    detail::throw_misuse("weft: read into an empty buffer, whose 0 would look like the end");
  expect_wait = on_->drained.load(std::memory_order_relaxed);
  return false;
}

result<std::size_t> read_operation::finish() {
  if (!succeeded()) [[unlikely]]
    return explain("read from");
  const auto count = static_cast<std::size_t>(outcome_);
  on_->drained.store(count < size, std::memory_order_relaxed);
  return result<std::size_t>(std::in_place, count);
}

write_operation::write_operation(detail::endpoint_ref to, const_buffer bytes)
    : io_operation(std::move(to), action::send) {
  data = const_cast<char*>(bytes.data());
  size = at_most_one_call(bytes.size());
}

result<std::size_t> write_operation::finish() {
  if (!succeeded()) [[unlikely]]
    return explain("write to");
  return result<std::size_t>(std::in_place, static_cast<std::size_t>(outcome_));
}

write_all_operation::write_all_operation(detail::endpoint_ref to, const_buffer bytes,
                                         std::size_t* written)
    : io_operation(std::move(to), action::send), bytes_(bytes), written_(written) {}

void write_all_operation::aim() noexcept {
  data = const_cast<char*>(bytes_.data() + sent_);
  size = at_most_one_call(bytes_.size() - sent_);
}

bool write_all_operation::enlist() {
  aim();
  return false;
}

bool write_all_operation::progress(int outcome) noexcept {
  if (outcome < 0) return false;
  sent_ += static_cast<std::size_t>(outcome);
  aim();
  expect_wait = true;
  return size != 0;
}

result<> write_all_operation::finish() {
  const std::size_t sent = std::exchange(sent_, 0);
  if (written_ != nullptr) *written_ = sent;
  if (!succeeded()) [[unlikely]]
    return explain("write to");
  return {};
}

}  // namespace weft
