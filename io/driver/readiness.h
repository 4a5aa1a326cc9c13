// readable(descriptor), writable(descriptor): wait for a descriptor that another library owns.
//
//   while (PQisBusy(connection)) {
//     co_await weft::readable(PQsocket(connection));
//     PQconsumeInput(connection);
//   }
//
// They end when a call would not block; an end or an error on the descriptor counts as that. They
// read nothing and change no flag. They open no descriptor, so they work at the limit on those. A
// stream's readable() is the same operation. select() takes them all.
//
// Errors: std::system_error, EBADF if the descriptor is not open.
// Cancellation: throws `cancelled`.
// Threads: any G or thread, also several for one descriptor.
// Lifetimes: as for poll(), closing the descriptor does not end a wait: cancel that first. Between
// waits, the library may close or replace it.
#pragma once

#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <weft/io/driver/internal/endpoint.h>
#include <weft/sched/select_arm.h>

namespace weft {

namespace detail {

class readiness_watch;

// The wait of a G that waits for nothing else.
class readiness_request final : public io_operation {
 public:
  readiness_request(endpoint_ref on, action wanted) : io_operation(std::move(on), wanted) {}
  result<> finish();

 private:
  bool enlist() override;
  [[nodiscard]] const char* waits_for() const noexcept override { return "readiness"; }
};

class readiness_wait : public select_arm {
 public:
  bool start(strand& self) {
    polled_ = false;
    return select_arm::start(self);
  }

 protected:
  enum class offer : std::uint8_t { taken, lost, not_ready };

  readiness_wait(endpoint_ref on, request::action wanted);
  readiness_wait(readiness_wait&&) noexcept = default;
  ~readiness_wait() = default;

  // The handle has been ready, or has failed with `outcome_`. Claims, and takes effect.
  virtual offer take() noexcept { return claim() ? offer::taken : offer::lost; }

  // Empty if it succeeded.
  [[nodiscard]] failure explain() const;

  endpoint_ref on_;
  int outcome_ = 0;
  request::action wanted_;

 private:
  friend readiness_watch;
  bool poll() final;
  bool is_ready() noexcept final {
    polled_ = true;
    return on_->attempt_now(wanted_) != -EAGAIN;
  }
  bool enlist() final;
  bool withdraw() noexcept final;
  [[nodiscard]] const char* waits_for() const noexcept final { return "readiness"; }
  [[nodiscard]] std::string subject() const final { return on_->where(); }

  bool polled_ = false;
  std::shared_ptr<readiness_watch> watch_;
};

}  // namespace detail

class [[nodiscard("it must be awaited")]] ready_operation final : public detail::readiness_wait {
 public:
  static ready_operation to_read(detail::endpoint_ref on) {
    return {std::move(on), detail::request::action::readable};
  }

  static ready_operation to_write(detail::endpoint_ref on) {
    return {std::move(on), detail::request::action::writable};
  }

  // A select does not call this.
  bool start(strand& self);
  result<> finish();

 private:
  bool took_nothing() noexcept override { return true; }

  ready_operation(detail::endpoint_ref on, detail::request::action wanted)
      : readiness_wait(std::move(on), wanted) {}

  std::optional<detail::readiness_request> alone_;
};

ready_operation readable(int descriptor);
ready_operation writable(int descriptor);

}  // namespace weft
