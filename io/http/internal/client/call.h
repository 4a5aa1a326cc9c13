// An exchange as its two users share it: the caller, who goes on to read the response's body, and
// the G that sends a request's body which may have to wait.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include <weft/io/http/internal/client/exchange.h>
#include <weft/sched/executor/join_handle.h>
#include <weft/sched/sync/event.h>

namespace weft::http::detail {

class call : public std::enable_shared_from_this<call> {
 public:
  call(std::unique_ptr<exchange> over, const client_options& options, time_point end) noexcept
      : over_(std::move(over)),
        wait_{options.stall_timeout, end},
        header_timeout_(options.header_timeout),
        max_body_bytes_(options.max_body_bytes) {}
  // It reports an error of the request's body that nobody was left to be given.
  ~call();

  // If it throws, nothing of the request is in use any more.
  task<response_head> begin(const outgoing& request);
  task<body_piece> read_piece(std::size_t at_once);
  // Instead of reading to the end.
  void abandon() noexcept;

  [[nodiscard]] exchange& over() const noexcept { return *over_; }

 private:
  static task<> upload(std::shared_ptr<call> self, std::shared_ptr<body> content);
  [[nodiscard]] bool is_uploading() const noexcept { return uploader_ && !uploaded_.is_set(); }
  task<> receive_head();
  task<> stop_upload();
  task<std::optional<body_piece>> read_until_uploaded();
  task<> read_during_upload(body_piece& gathered);
  task<> conclude_response();
  // Throws what the request's body threw, if it has.
  void check_upload();
  [[noreturn]] void blame(const failure& of_reading);
  void finish_half();

  const std::unique_ptr<exchange> over_;
  const wait_limits wait_;
  const duration header_timeout_;
  const std::size_t max_body_bytes_;

  join_handle<> uploader_;
  event uploaded_;
  // These two are the uploader's until it has set that.
  failure unsent_;
  bool is_own_fault_ = false;
  std::atomic<bool> has_head_ = false;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<int> halves_left_ = 2;
};

}  // namespace weft::http::detail
