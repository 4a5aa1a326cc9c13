// What owns a source and runs it: to its end, or one item at a time.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <utility>

#include <weft/core/async_generator.h>
#include <weft/core/generator.h>
#include <weft/core/pipeline/internal/source.h>
#include <weft/core/task/task.h>

namespace weft::detail {

// A source that may be pulled at any time. At its end or an error it closes and destroys all that
// is upstream, and only then reports.
template <source Upstream>
class self_closing : public source_of_items<item_of<Upstream>, false, Upstream> {
 public:
  explicit self_closing(Upstream upstream) : upstream_(std::move(upstream)) {}

  // NOLINTBEGIN(*-noexcept-move-*, *-exception-escape): see pinned.
  self_closing(self_closing&& other) { *this = std::move(other); }
  self_closing& operator=(self_closing&& other) {
    if (this == &other) return *this;
    check_idle();
    other.check_idle();
    upstream_.reset();
    phase_ = std::exchange(other.phase_, phase::moved);
    if (other.upstream_) upstream_.emplace(std::move(*other.upstream_));
    return *this;
  }
  // NOLINTEND(*-noexcept-move-*, *-exception-escape)
  ~self_closing() = default;

  // A reader calls this before its first try at each pull or close.
  void check_idle() const {
    if (phase_ == phase::pulling || phase_ == phase::closing) [[unlikely]]
      throw_misuse("weft::pipeline: used while it is running");
  }

  // Gives up the stages, so that more can be joined to them with nothing in between.
  Upstream release() {
    check_idle();
    if (phase_ != phase::idle || !upstream_)
      throw_misuse("weft::pipeline: joined to a stage after it ended or was moved from");
    phase_ = phase::moved;
    return std::move(*upstream_);
  }

  item_pointer<item_of<Upstream>> pull(any_turn auto& turn) {
    if (phase_ <= phase::pulling && upstream_) [[likely]] {
      phase_ = phase::pulling;
      try {
        auto* const item = upstream_->pull(turn);
        if (turn.waiting) return nullptr;
        phase_ = phase::idle;
        if (item != nullptr) [[likely]]
          return item;
      } catch (...) {
        if (stays_open(turn)) throw;
        errors_ = failure::current();
      }
    } else if (phase_ == phase::moved) {
      throw_misuse("weft::pipeline: used after it was moved from");
    } else if (phase_ == phase::cancelled) {
      throw_misuse("weft::pipeline: read after a next() that was cancelled or timed out");
    }
    const bool cut_off = errors_.is_cancellation();
    if (!shut(turn)) return nullptr;
    if (cut_off) phase_ = phase::cancelled;
    if (errors_) std::exchange(errors_, {}).raise();
    return nullptr;
  }

  const receipt& item_receipt() { return receipt_of(*upstream_); }

  bool close(any_turn auto& turn, failure& errors) {
    if (phase_ == phase::moved) return true;
    if (!shut(turn)) return false;
    errors.merge(std::move(errors_));
    return true;
  }

 private:
  enum class phase : unsigned char { idle, pulling, closing, ended, cancelled, moved };

  // Stages that never wait are not cut off when a pipeline that borrows them is cancelled.
  bool stays_open(const strand_turn& turn) noexcept {
    if (Upstream::waits || !turn.interrupted) return false;
    phase_ = phase::idle;
    return true;
  }
  static bool stays_open(const plain_turn& /*turn*/) noexcept { return false; }

  bool shut(any_turn auto& turn) {
    phase_ = phase::closing;
    if (upstream_ && !upstream_->close(turn, errors_)) return false;
    upstream_.reset();
    phase_ = phase::ended;
    return true;
  }

  std::optional<Upstream> upstream_;
  failure errors_;
  phase phase_ = phase::idle;
};

// Reads a self_closing that someone else owns, through a pointer of some kind.
template <class Pointer, bool Closes>
class shared_source {
  using target = typename std::pointer_traits<Pointer>::element_type;

 public:
  using item_type = item_of<target>;
  static constexpr bool waits = target::waits;
  static constexpr bool concurrent = false;

  explicit shared_source(Pointer shared) noexcept : shared_(std::move(shared)) {}

  item_pointer<item_type> pull(any_turn auto& turn) {
    if (!std::exchange(waiting_, false)) shared_->check_idle();
    auto* const item = shared_->pull(turn);
    waiting_ = turn.waiting;
    return item;
  }

  const receipt& item_receipt() { return shared_->item_receipt(); }

  bool close(any_turn auto& turn, failure& errors) {
    if constexpr (!Closes) return true;
    if (!waiting_) shared_->check_idle();
    waiting_ = !shared_->close(turn, errors);
    return !waiting_;
  }

 private:
  Pointer shared_;
  bool waiting_ = false;
};

// Both close a source, and throw `errors` with whatever that adds. The first is for one that does
// not wait.
template <source Source>
[[gnu::always_inline]] inline void close_now(Source& upstream, failure errors) {
  plain_turn turn;
  upstream.close(turn, errors);
  if (errors) errors.raise();
}

template <source Source>
task<> close_and_report(Source& upstream, failure errors) {
  while (!co_await one_turn([&](strand_turn& turn) { upstream.close(turn, errors); })) {
  }
  if (errors) errors.raise();
}

template <source Source>
task<> close_owned(Source upstream) {
  co_await close_and_report(upstream, {});
}

template <source Source>
task<std::optional<storable<item_of<Source>>>> pull_one(Source upstream) {
  item_pointer<item_of<Source>> item = nullptr;
  while (!co_await one_turn([&](strand_turn& turn) { item = upstream.pull(turn); })) {
  }
  co_return take_item<item_of<Source>>(item);
}

// An end is a source whose items mean nothing, and which has a result() once they have all come.
template <source End>
task<decltype(std::declval<End&>().result())> run_waiting(End end) {
  const auto pull_all = [&](strand_turn& turn) {
    while (end.pull(turn) != nullptr) {
    }
  };
  failure errors;
  try {
    while (!co_await one_turn(pull_all)) {
    }
  } catch (...) {
    errors = failure::current();
  }
  co_await close_and_report(end, std::move(errors));
  co_return end.result();
}

template <source End>
auto run_to_end(End end) {
  if constexpr (End::waits) {
    return run_waiting(std::move(end));
  } else {
    // As a local that nothing else can reach, the whole pipeline can live in registers.
    End local = std::move(end);
    plain_turn turn;
    failure errors;
    try {
      while (local.pull(turn) != nullptr) {
      }
    } catch (...) {
      if (!handling_error()) throw;
      errors = failure::current();
    }
    close_now(local, std::move(errors));
    return local.result();
  }
}

template <yieldable T, source Source>
generator<T> as_generator(Source given) {
  Source upstream = std::move(given);
  const auto pull = [&] {
    inner_turn turn{{}, my_thread().reads_for_pipeline};
    return upstream.pull(turn);
  };
  try {
    while (auto* const item = pull())
      co_yield interruptible<T>(static_cast<T>(hand_over<item_of<Source>>(item)));
  } catch (const generator_exit&) {
    close_now(upstream, {});
    throw;
  }
}

template <yieldable T, source Source>
async_generator<T> yield_each(Source upstream) {
  const issuing receipts([&]() -> const receipt& { return receipt_as<T>(upstream); });
  co_yield receipts;
  failure errors;
  bool pulling = false;
  try {
    co_yield exit_point();
    for (;;) {
      item_pointer<item_of<Source>> item = nullptr;
      pulling = true;
      while (!co_await one_turn([&](strand_turn& turn) { item = upstream.pull(turn); })) {
      }
      pulling = false;
      if (item == nullptr) break;
      co_yield static_cast<T>(hand_over<item_of<Source>>(item));
    }
  } catch (...) {
    // The generator_exit of a close() only ends the loop.
    if (pulling || !handling_generator_exit()) errors = failure::current();
  }
  co_await close_and_report(upstream, std::move(errors));
}

template <yieldable T, source Source>
async_generator<T> as_async_generator(Source upstream) {
  return closing_early(yield_each<T>(std::move(upstream)));
}

}  // namespace weft::detail
