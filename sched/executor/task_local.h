// task_local<T>: a variable of which each G, and each plain thread, has its own value. It takes the
// place of thread_local, which a G leaves behind when it changes threads.
//
//   weft::task_local<std::string> request_id;
//   request_id.set("7f3a");
//   weft::go([]() -> weft::task<> { log(request_id.get()); co_return; });   // 7f3a
//
// A new G starts with a snapshot of its creator's values; from then on neither sees the other's
// set(). The tasks that a G awaits, and its greenlets, are that G.
//
// Thread safety: any G or thread may use one at any time. A snapshot shares the object, so several
// threads may be copying it at once.
//
// Lifetimes: a value is destroyed when the last G or thread that has it replaces it or ends.
// The variable must outlive each call on it, but not the Gs that have set it.
//
// Errors: those of copying or moving a T, and std::bad_alloc. A set() that throws changes nothing.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace weft {
namespace detail {

// A variable is known by its initial value. Null if the caller has no value of its own; otherwise
// it is good until the caller's next bind().
const std::shared_ptr<const void>* find_binding(const void* variable) noexcept;
// With a null `value`, removes the caller's.
void bind(const std::shared_ptr<const void>& variable, std::shared_ptr<const void> value);

// All of a G's values, for a G that does one job after another and must not mix them up.
class saved_bindings {
 public:
  // Those of the caller.
  saved_bindings() noexcept;
  // Makes them the caller's, in place of those that it has.
  void restore() const;

 private:
  std::shared_ptr<const void> table_;
};

}  // namespace detail

template <std::copy_constructible T>
class task_local {
 public:
  task_local()
    requires std::default_initializable<T>
      : task_local(T()) {}
  // `initial` is what get() gives where nothing was set.
  explicit task_local(T initial) : initial_(std::make_shared<const T>(std::move(initial))) {}
  task_local(const task_local&) = delete;
  task_local& operator=(const task_local&) = delete;

  [[nodiscard]] T get() const {
    const std::shared_ptr<const void>* const own = detail::find_binding(initial_.get());
    if (own == nullptr) return *static_cast<const T*>(initial_.get());
    // A copy that runs users' code may call set(), so the value is kept alive meanwhile.
    const auto kept = std::is_trivially_copy_constructible_v<T> ? nullptr : *own;
    return *static_cast<const T*>(own->get());
  }
  void set(T value) { detail::bind(initial_, std::make_shared<const T>(std::move(value))); }
  // Back to the initial value.
  void reset() { detail::bind(initial_, nullptr); }

 private:
  std::shared_ptr<const void> initial_;
};

}  // namespace weft
