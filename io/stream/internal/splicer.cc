#include <weft/io/stream/internal/splicer.h>

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/cancel/timeout.h>

namespace weft::detail {
namespace {

constexpr int pipe_size = 256 * 1024;

// Gives the count, which is 0 if a read has to take over.
class splice_operation final : public io_operation {
 public:
  splice_operation(endpoint_ref socket, action wanted, handle& pipe, std::uint32_t most)
      : io_operation(std::move(socket), wanted) {
    data = &pipe;
    size = most;
  }

  result<std::uint32_t> finish() {
    if (!succeeded() && outcome_ != -EAGAIN) return explain(is_output() ? "write to" : "read from");
    return result<std::uint32_t>(std::in_place, static_cast<std::uint32_t>(std::max(outcome_, 0)));
  }

 private:
  bool enlist() override { return false; }
  void prepare_attempt() noexcept override { ++attempts_; }
  // splice() stops at TCP's urgent mark, although the socket stays readable.
  bool prepare_wait() noexcept override { return is_output() || attempts_ < 2; }

  unsigned attempts_ = 0;
};

}  // namespace

splicer::splicer(endpoint_ref from, endpoint_ref to) noexcept
    : from_(std::move(from)), to_(std::move(to)) {
  io_system& kernel = kernel_system();
  descriptor_share& share = descriptor_share::of_splices();
  if (&from_->system != &kernel || &to_->system != &kernel || !share.has_room(kernel) ||
      kernel.open_pipe(pipe_) < 0)
    return;
  claim_ = share.take(kernel);
  // If this is refused, the pipe only holds less.
  fcntl(static_cast<int>(pipe_[1]), F_SETPIPE_SZ, pipe_size);
}

splicer::~splicer() {
  if (!has_pipe()) return;
  for (const handle end : pipe_) kernel_system().close(end);
}

task<std::uint64_t> splicer::run() {
  using action = request::action;
  constexpr std::chrono::milliseconds longest_pause(100);
  std::uint64_t total = 0;
  while (has_pipe()) {
    const result<std::uint32_t> taken = co_await attempt(
        timeout(longest_pause, splice_operation(from_, action::splice_in, pipe_[1], pipe_size)));
    if (taken.error() == timeout_code() || taken.value() == 0) break;
    total += in_pipe_ = taken.value();
    while (in_pipe_ != 0) {
      const std::uint32_t count =
          co_await splice_operation(to_, action::splice_out, pipe_[0], in_pipe_);
      in_pipe_ -= count;
    }
  }
  co_return total;
}

std::vector<char> splicer::take_rest() {
  std::vector<char> rest(std::exchange(in_pipe_, 0));
  // A pipe gives all that it has with one call.
  immediate_request read(kernel_system(), pipe_[0], request::action::read, rest.data(),
                         static_cast<std::uint32_t>(rest.size()));
  if (!rest.empty()) kernel_system().attempt(read);
  return rest;
}

}  // namespace weft::detail
