#include <weft/io/http/internal/server/body_loan.h>

#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/sched/cancel/finally.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>

namespace weft::http::detail {

body body_loan::lend(std::shared_ptr<body_loan> loan, std::optional<std::uint64_t> size) {
  // When the generator goes, even if it never began, the loan is back.
  body_loan* const lent = loan.get();
  const std::shared_ptr<body_loan> borrowed(
      lent, [kept = std::move(loan)](body_loan* of) { of->is_back_.set(); });
  body made;
  body_access::replace(made, pieces(borrowed, body_access::extras(made)), size);
  return made;
}

async_generator<std::string> body_loan::pieces(std::shared_ptr<body_loan> loan,
                                               std::shared_ptr<body_extras> extras) {
  for (bool more = true; more;) {
    body_piece piece = co_await loan->read(extras->read_at_once);
    more = !piece.is_last;
    if (!more) {
      for (const field each : piece.trailers) extras->trailers.add(each.name, each.value);
      loan->is_back_.set();
    }
    if (!piece.content.empty()) co_yield std::move(piece.content);
  }
}

task<body_piece> body_loan::read(std::size_t at_once) {
  const auto turn = co_await reading_.lock();
  reads_.fetch_add(1, std::memory_order_relaxed);
  try {
    if (!revoked_.has_fired()) {
      const interrupt_slot::stretch until_revoked(revoked_);
      co_return co_await source_.read_piece({stall_limit_}, at_once);
    }
  } catch (const std::system_error& fault) {
    throw request_fault(fault);
  } catch (const cancelled&) {
    if (!revoked_.has_fired()) throw;
  }
  throw request_fault(
      std::system_error(errc::truncated, "read the body of a request that is over"));
}

task<> body_loan::wait_for_return() {
  for (std::uint64_t seen = UINT64_MAX; seen != reads_.load(std::memory_order_relaxed);) {
    seen = reads_.load(std::memory_order_relaxed);
    if (co_await attempt(timeout(stall_limit_, is_back_.wait()))) co_return;
  }
}

task<> body_loan::call_in(bool is_patient) {
  if (is_back()) co_return;
  const auto revoke = [this]() -> task<> {
    revoked_.fire();
    const auto turn = co_await reading_.lock();
  };
  if (is_patient)
    co_await finally(wait_for_return(), revoke());
  else
    co_await shield(revoke());
}

}  // namespace weft::http::detail
