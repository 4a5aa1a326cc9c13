#include <weft/io/stream/stream_operations.h>

#include <algorithm>

namespace weft {
namespace {

std::uint32_t at_most_one_call(std::size_t size) noexcept {
  return static_cast<std::uint32_t>(std::min<std::size_t>(size, detail::request::most_bytes));
}

}  // namespace

void detail::receiving::use(mutable_buffer into) noexcept {
  data = into.data();
  size = at_most_one_call(into.size());
}

bool detail::receiving::enlist() {
  expect_wait = on_->drained.load(std::memory_order_relaxed);
  return false;
}

result<std::size_t> detail::receiving::finish() {
  if (!succeeded()) [[unlikely]]
    return explain("read from");
  const auto count = static_cast<std::size_t>(outcome_);
  on_->drained.store(count < size, std::memory_order_relaxed);
  return result<std::size_t>(std::in_place, count);
}

std::uint32_t detail::describe_parts(std::span<const const_buffer> parts, std::size_t skipped,
                                     std::span<iovec> into, msghdr& message) noexcept {
  std::size_t count = 0;
  std::uint32_t room = request::most_bytes;
  for (; !parts.empty() && count != into.size() && room != 0; parts = parts.subspan(1)) {
    const std::span<const char> rest = parts.front().subspan(std::exchange(skipped, 0));
    const std::uint32_t length = std::min(at_most_one_call(rest.size()), room);
    if (length != 0) into[count++] = {const_cast<char*>(rest.data()), length};
    room -= length;
  }
  message.msg_iov = into.data();
  message.msg_iovlen = count;
  return request::most_bytes - room;
}

read_operation::read_operation(detail::endpoint_ref from, mutable_buffer into)
    : receiving(std::move(from)) {
  use(into);
}

bool read_operation::enlist() {
  if (size == 0) detail::refuse_empty_buffer();
  return receiving::enlist();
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
  data = &message_;
  size = detail::describe_parts(parts_.subspan(part_), offset_, batch_, message_);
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
