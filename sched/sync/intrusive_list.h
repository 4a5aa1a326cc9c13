// A doubly linked queue whose links live in its elements, so that joining it allocates nothing. It
// does not own them, and is not thread-safe.
#pragma once

#include <cassert>
#include <concepts>

namespace weft {

class list_link {
 public:
  list_link() = default;
  // Only an element that is in no list may be moved.
  list_link(list_link&& /*other*/) noexcept {}
  list_link& operator=(list_link&&) = delete;
  ~list_link() = default;

  [[nodiscard]] bool listed() const noexcept { return previous_ != nullptr; }

 private:
  template <class T>
  friend class intrusive_list;
  list_link* next_ = nullptr;
  list_link* previous_ = nullptr;  // the first element's is the last
};

// T derives from list_link. It may still be incomplete where the list is declared.
template <class T>
class intrusive_list {
 public:
  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }
  [[nodiscard]] T* front() const noexcept { return static_cast<T*>(first_); }
  [[nodiscard]] T* back() const noexcept {
    return empty() ? nullptr : static_cast<T*>(first_->previous_);
  }
  // Null after the last.
  [[nodiscard]] static T* after(const T& element) noexcept {
    return static_cast<T*>(static_cast<const list_link&>(element).next_);
  }

  void push_back(T& element) noexcept {
    static_assert(std::derived_from<T, list_link>);
    list_link& added = element;
    assert(!added.listed());
    added.next_ = nullptr;
    if (first_ == nullptr) {
      first_ = &added;
    } else {
      added.previous_ = first_->previous_;
      added.previous_->next_ = &added;
    }
    first_->previous_ = &added;
  }

  void remove(T& element) noexcept {
    list_link& removed = element;
    assert(removed.listed());
    if (&removed == first_) {
      first_ = removed.next_;
      if (first_ != nullptr) first_->previous_ = removed.previous_;
    } else {
      removed.previous_->next_ = removed.next_;
      (removed.next_ != nullptr ? removed.next_ : first_)->previous_ = removed.previous_;
    }
    removed.previous_ = nullptr;
  }

  // Null if the list is empty.
  T* pop_front() noexcept {
    T* const first = front();
    if (first != nullptr) remove(*first);
    return first;
  }

 private:
  list_link* first_ = nullptr;
};

}  // namespace weft
