#include <weft/core/task/internal/locals.h>

#include <utility>

#include <weft/core/task/strand.h>

namespace weft::detail {

local& locals::add(std::unique_ptr<local> added) noexcept {
  added->next_ = first_;
  first_ = added.release();
  return *first_;
}

void locals::inherit_each(const locals& parent) {
  for (const local* each = parent.first_; each != nullptr; each = each->next_)
    if (auto copy = each->inherit()) add(std::move(copy));
}

void locals::clear_each() noexcept {
  while (first_ != nullptr) {
    local* open = first_;
    while (open != nullptr && open->closed_) open = open->next_;
    if (open != nullptr) {
      open->closed_ = true;
      open->close();
    } else {
      delete std::exchange(first_, first_->next_);
    }
  }
}

locals& current_locals() noexcept {
  WEFT_THIS_THREAD();
  if (strand* const running = current_strand()) return running->locals;
  static thread_local locals of_this_thread;
  return of_this_thread;
}

}  // namespace weft::detail
