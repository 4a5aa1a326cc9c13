// Storage that belongs to a G, or to a plain thread: task_local values, the greenlet tree, and the
// later errors of the exception being thrown.
#pragma once

#include <concepts>
#include <memory>

#include <weft/core/internal/platform.h>

namespace weft::detail {

class local {
 public:
  explicit local(const void* key) noexcept : key_(key) {}
  local(const local&) = delete;
  local& operator=(const local&) = delete;
  virtual ~local() = default;

  // What a G that the owner starts begins with. By default, nothing.
  [[nodiscard]] virtual std::unique_ptr<local> inherit() const { return nullptr; }

  // The owner is ending. Called before any of its locals is destroyed, so it may run users' code.
  virtual void close() noexcept {}

 private:
  friend class locals;
  const void* key_;
  local* next_ = nullptr;
  bool closed_ = false;
};

// Only the owner touches these.
class locals {
 public:
  constexpr locals() = default;
  locals(const locals&) = delete;
  locals& operator=(const locals&) = delete;
  ~locals() { clear(); }

  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }

  [[nodiscard]] local* find(const void* key) const noexcept {
    local* each = first_;
    while (each != nullptr && each->key_ != key) each = each->next_;
    return each;
  }

  local& add(std::unique_ptr<local> added) noexcept;

  // For a kind of which there is one at most, and which has a static `key`.
  template <std::derived_from<local> Kind>
  [[nodiscard]] Kind* find() const noexcept {
    return static_cast<Kind*>(find(&Kind::key));
  }
  template <std::derived_from<local> Kind, class... Arguments>
    requires std::constructible_from<Kind, Arguments&...>
  Kind& find_or_add(Arguments&... arguments) {
    Kind* const found = find<Kind>();
    return found != nullptr ? *found
                            : static_cast<Kind&>(add(std::make_unique<Kind>(arguments...)));
  }

  void inherit_from(const locals& parent) {
    if (parent.first_ != nullptr) [[unlikely]]
      inherit_each(parent);
  }

  // Closes all, then destroys all, including those that are added meanwhile.
  void clear() noexcept {
    if (first_ != nullptr) [[unlikely]]
      clear_each();
  }

 private:
  void inherit_each(const locals& parent);
  void clear_each() noexcept;

  local* first_ = nullptr;
};

// Those of the G that is running on this thread, or else the thread's own.
WEFT_PER_THREAD locals& current_locals() noexcept;

}  // namespace weft::detail
