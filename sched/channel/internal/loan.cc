#include <weft/sched/channel/internal/loan.h>

#include <thread>
#include <utility>

#include <weft/sched/sync/internal/striped_locks.h>

namespace weft::detail {
namespace {

constinit striped_locks loan_locks;

}  // namespace

void loan::end() noexcept {
  for (;; std::this_thread::yield()) {
    const spin_guard hold(loan_locks.of(this));
    // Pairs with the release in hand_back().
    const state seen = state_.load(std::memory_order_acquire);
    if (seen == state::over) return;
    if (seen == state::busy) continue;
    state_.store(state::busy, std::memory_order_relaxed);
    break;
  }
  try {
    borrower_->kept_.reset(pack_(value_));
  } catch (...) {
    borrower_->not_kept_ = failure::current();
  }
  const spin_guard hold(loan_locks.of(this));
  // Pairs with lender(). The borrower may be gone right after.
  borrower_->lender_.store(nullptr, std::memory_order_release);
}

loan* borrowed_value::seize() noexcept {
  for (; loan* const from = lender(); std::this_thread::yield()) {
    const spin_guard hold(loan_locks.of(from));
    if (lender() == nullptr) break;
    // Pairs with the release in hand_back().
    if (from->state_.load(std::memory_order_acquire) == loan::state::busy) continue;
    from->state_.store(loan::state::busy, std::memory_order_relaxed);
    return from;
  }
  return nullptr;
}

borrowed_value::borrowed_value(borrowed_value&& other) noexcept
    : lender_(other.seize()),
      kept_(std::move(other.kept_)),
      not_kept_(std::move(other.not_kept_)),
      spent_(std::exchange(other.spent_, true)) {
  loan* const from = lender();
  if (from == nullptr) return;
  other.lender_.store(nullptr, std::memory_order_relaxed);
  from->borrower_ = this;
  from->hand_back(loan::state::lent);
}

borrowed_value::~borrowed_value() {
  if (loan* const from = seize()) from->hand_back(loan::state::over);
}

parcel* borrowed_value::pack() {
  if (loan* const from = seize()) {
    try {
      kept_.reset(from->pack_(from->value_));
    } catch (...) {
      from->hand_back(loan::state::lent);
      throw;
    }
    lender_.store(nullptr, std::memory_order_relaxed);
    from->hand_back(loan::state::over);
  }
  if (not_kept_) not_kept_.raise();
  spent_ = true;
  return kept_.release();
}

}  // namespace weft::detail
