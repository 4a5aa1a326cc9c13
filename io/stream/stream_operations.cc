#include <weft/io/stream/stream_operations.h>

#include <algorithm>

namespace weft {
namespace {

std::uint32_t at_most_one_call(std::size_t size) noexcept {
  return static_cast<std::uint32_t>(std::min<std::size_t>(size, detail::request::most_bytes));
}

}  // namespace

read_operation::read_operation(detail::endpoint_ref from, mutable_buffer into)
    : io_operation(std::move(from), action::receive) {
  data = into.data();
  size = at_most_one_call(into.size());
}

bool read_operation::enlist() {
  if (size == 0) detail::refuse_empty_buffer();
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

void write_all_operation::prepare_rest() noexcept {
  data = const_cast<char*>(bytes_.data() + sent_);
  size = at_most_one_call(bytes_.size() - sent_);
}

bool write_all_operation::enlist() {
  prepare_rest();
  return false;
}

bool write_all_operation::progress(int outcome) noexcept {
  if (outcome < 0) return false;
  sent_ += static_cast<std::size_t>(outcome);
  prepare_rest();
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

write_parts_operation::write_parts_operation(detail::endpoint_ref to,
                                             std::span<const const_buffer> parts)
    : io_operation(std::move(to), action::send_message), parts_(parts) {}

void write_parts_operation::prepare_rest() noexcept {
  for (; part_ != parts_.size() && offset_ >= parts_[part_].size(); ++part_)
    offset_ -= parts_[part_].size();
  std::size_t count = 0;
  std::size_t room = at_most_one_call(SIZE_MAX);
  for (std::size_t i = part_; i != parts_.size() && count != batch_.size() && room != 0; ++i) {
    const std::span<const char> rest = parts_[i].subspan(i == part_ ? offset_ : 0);
    if (rest.empty()) continue;
    batch_[count] = {const_cast<char*>(rest.data()), std::min(rest.size(), room)};
    room -= batch_[count++].iov_len;
  }
  message_.msg_iov = batch_.data();
  message_.msg_iovlen = count;
  data = &message_;
  size = at_most_one_call(SIZE_MAX) - static_cast<std::uint32_t>(room);
}

bool write_parts_operation::enlist() {
  part_ = offset_ = 0;
  begun_ = false;
  prepare_rest();
  return false;
}

bool write_parts_operation::progress(int outcome) noexcept {
  if (outcome < 0) return false;
  begun_ = true;
  offset_ += static_cast<std::size_t>(outcome);
  prepare_rest();
  return message_.msg_iovlen != 0;
}

result<> write_parts_operation::finish() {
  if (!succeeded()) [[unlikely]]
    return explain("write to");
  return {};
}

}  // namespace weft
