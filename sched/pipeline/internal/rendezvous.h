// The conveyor of merge() and run_in(): any number of Gs, each of which holds one item until the
// consumer takes it. It is a channel of no capacity.
#pragma once

#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/sched/channel/channel.h>
#include <weft/sched/pipeline/internal/conveyor.h>

namespace weft::detail {

template <yieldable T>
class rendezvous {
  // Trivially copyable if T is, so that it needs no allocation. So whoever has one last must call
  // take_receipt(), once.
  struct entry {
    static constexpr bool is_flat = std::is_trivially_copyable_v<T>;

    entry(T&& moved, receipt given) : item(std::move(moved)) {
      if constexpr (is_flat)
        from = std::move(given).release();
      else
        from = std::move(given);
    }
    receipt take_receipt() noexcept {
      if constexpr (is_flat)
        return receipt::adopt(from);
      else
        return std::move(from);
    }

    T item;
    std::conditional_t<is_flat, receipt::released, receipt> from{};
  };

  class receiving {
   public:
    explicit receiving(rendezvous& at) : at_(&at), inner_(at.queue_.recv()) {}
    bool start(strand& self) { return inner_.start(self); }
    result<> finish() {
      auto got = inner_.finish();
      if (!got) return std::move(got).failure();
      at_->is_drained_ = !*got;
      if (*got) {
        at_->last_receipt_ = (*got)->take_receipt();
        at_->fresh_ = at_->last_.put(std::move((*got)->item));
      }
      return {};
    }

   private:
    rendezvous* at_;
    decltype(std::declval<const channel<entry>&>().recv()) inner_;
  };

 public:
  using item_type = T;

  T* take() noexcept {
    if (fresh_ == nullptr) last_.clear();
    return std::exchange(fresh_, nullptr);
  }
  [[nodiscard]] const receipt& item_receipt() const noexcept { return last_receipt_; }
  [[nodiscard]] bool is_drained() const noexcept { return is_drained_; }
  receiving wait() { return receiving(*this); }
  // Any thread may call this one, at any time.
  void keep_unused(unused_items& all) {
    const std::lock_guard hold(mutex_);
    all.append(std::exchange(unsent_, {}));
  }
  void close() { queue_.close(); }

  task<> fill_from(feeder_input<T> input) { co_await input.close_after(send_each(input)); }

 private:
  task<> send_each(feeder_input<T>& input) {
    for (;;) {
      T* item = nullptr;
      while (!co_await one_turn([&](strand_turn& turn) { item = input.pull(turn); })) {
      }
      if (item == nullptr) co_return;
      entry next(std::move(*item), input.item_receipt());
      try {
        co_await queue_.send(std::move(next));
      } catch (...) {
        keep_unsent(next);  // NOLINT(bugprone-use-after-move): it was not sent
        throw;
      }
    }
  }

  void keep_unsent(entry& unsent) {
    unused_items one;
    one.keep(unsent.item, unsent.take_receipt());
    const std::lock_guard hold(mutex_);
    unsent_.append(std::move(one));
  }

  const channel<entry> queue_;
  std::mutex mutex_;
  unused_items unsent_;

  // The consumer's.
  alignas(64) slot<T> last_;
  T* fresh_ = nullptr;
  receipt last_receipt_;
  bool is_drained_ = false;
};

}  // namespace weft::detail
