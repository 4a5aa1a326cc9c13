// A request's body while it is still to come. The handler may pass it to a G that outlives the
// request, as a proxy does to its client's upload. So the generator reaches the connection only
// through this, and the server calls it in before it goes on.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <weft/io/http/body.h>
#include <weft/io/http/internal/body_source.h>
#include <weft/io/http/internal/interrupt_slot.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/sync/mutex.h>

namespace weft::http::detail {

struct body_extras;

class body_loan {
 public:
  body_loan(body_source& from, duration stall_limit) noexcept
      : source_(from), stall_limit_(stall_limit) {}

  // Its errors are request_faults.
  static body lend(std::shared_ptr<body_loan> loan, std::optional<std::uint64_t> size);

  // Whether it was read to its end or dropped, so that the source is not used any more.
  [[nodiscard]] bool is_back() const noexcept { return is_back_.is_set(); }

  // If it `is_patient`, it first waits for as long as the borrower goes on reading. Then it ends a
  // read that is under way, and makes all later ones fail: that also if it is cancelled.
  task<> call_in(bool is_patient);

 private:
  static async_generator<std::string> pieces(std::shared_ptr<body_loan> loan,
                                             std::shared_ptr<body_extras> extras);
  task<> wait_for_return();
  task<body_piece> read(std::size_t at_once);

  body_source& source_;
  const duration stall_limit_;
  std::atomic<std::uint64_t> reads_ = 0;
  event is_back_;
  mutex reading_;
  interrupt_slot revoked_;
};

}  // namespace weft::http::detail
