// A failure is a shared tree that never changes: each leaf is an error, and merge() adds a node
// above two trees. So passing errors up costs the same however many there are. They are put in a
// row, and repeats dropped, only when somebody asks for them.
#include <weft/core/task/failure.h>

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <typeinfo>
#include <unordered_set>

#include <weft/core/memory/internal/immortal.h>
#include <weft/core/task/internal/landing.h>
#include <weft/core/task/internal/locals.h>

namespace weft {

struct failure::record {
  std::exception_ptr exception;  // the first; in a leaf, read it through first()
  std::error_code code;          // zero if not known without rethrowing
  record* earlier = nullptr;     // both null in a leaf
  record* later = nullptr;
  std::atomic<std::size_t> owners{1};
  // Many a system error is only asked for its code, so its exception is made at need, from this.
  std::optional<std::string> what;
  std::mutex making;

  [[nodiscard]] static bool is_counted(const record* which) noexcept {
    return which != nullptr && which != &cancellation_record && which != &no_memory_record;
  }

  [[nodiscard]] std::exception_ptr first() noexcept try {
    if (this == &no_memory_record) return std::make_exception_ptr(std::bad_alloc());
    if (!what) return exception;
    const std::lock_guard hold(making);
    if (!exception) exception = std::make_exception_ptr(std::system_error(code, *what));
    return exception;
  } catch (const std::bad_alloc&) {
    return std::current_exception();
  }
};

// Only their addresses mean anything.
failure::record failure::cancellation_record;
failure::record failure::no_memory_record;

namespace {

class exception_category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "weft"; }
  [[nodiscard]] std::string message(int /*code*/) const override {
    return "an exception that is no std::system_error";
  }
};

std::string message_of(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& known) {
    return known.what();
  } catch (const cancelled&) {
    return "cancelled";
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

// The handler that ends the program tells of the uncaught exception alone.
void tell_of_later_errors_at_terminate() noexcept {
  static constinit std::atomic<std::terminate_handler> previous = nullptr;
  [[maybe_unused]] static const bool installed = [] {
    previous = std::get_terminate();
    std::set_terminate([] {
      try {
        for (const std::exception_ptr& each : later_errors())
          (void)std::fprintf(stderr, "weft: an error that followed the uncaught one: %s\n",
                             message_of(each).c_str());
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the first is still told.
      }
      previous.load()();
    });
    return true;
  }();
}

}  // namespace

// An exception has no room for its later errors, so they wait with the G or thread that took it out
// of a failure. There are several, since a clean-up may meet failures of its own meanwhile.
class failure::recent final : public detail::local {
 public:
  static constexpr char key = 0;
  recent() : local(&key) {}

  // Null if no later errors are known.
  static failure* find(const std::exception_ptr& exception) noexcept {
    auto* const mine = detail::current_locals().find<recent>();
    if (mine == nullptr || !exception) return nullptr;
    for (failure& each : mine->newest_first_)
      if (each && each.record_->exception == exception) return &each;
    return nullptr;
  }

  static void add(const failure& added) noexcept {
    tell_of_later_errors_at_terminate();
    try {
      auto& all = detail::current_locals().find_or_add<recent>().newest_first_;
      const auto bring_forward = [&](failure* which) { std::rotate(all.data(), which, which + 1); };
      // However many pass through a catch block, they do not push out the one that it handles.
      if (failure* const handled = find(std::current_exception())) bring_forward(handled);
      failure* const known = find(added.record_->exception);
      bring_forward(known != nullptr ? known : &all.back());
      all.front() = added;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the first error goes alone.
    }
  }

 private:
  std::array<failure, 8> newest_first_;
};

failure::failure(std::exception_ptr exception) noexcept {
  const failure* const known = recent::find(exception);
  *this = known != nullptr ? *known : failure(std::move(exception), {});
}

failure::failure(std::exception_ptr exception, std::error_code code) noexcept {
  try {
    record_ = new record{std::move(exception), code};
  } catch (const std::bad_alloc&) {
    record_ = &no_memory_record;
  }
}

failure::failure(const failure& other) noexcept : record_(other.record_) {
  if (record::is_counted(record_)) record_->owners.fetch_add(1, std::memory_order_relaxed);
}

// Without recursion or allocation, since the tree may be a million deep.
void failure::release(record* owned) noexcept {
  record* dead = nullptr;  // linked by `earlier`; each still owns its `later`
  for (;;) {
    // Pairs with the other owners' decrements.
    while (record::is_counted(owned) && owned->owners.fetch_sub(1, std::memory_order_acq_rel) == 1)
      owned = std::exchange(owned->earlier, std::exchange(dead, owned));
    if (dead == nullptr) return;
    owned = dead->later;
    delete std::exchange(dead, dead->earlier);
  }
}

failure failure::cancellation() noexcept { return failure(&cancellation_record); }

failure failure::system(std::error_code code, std::string what) {
  return failure(new record{.code = code, .what = std::move(what)});
}

failure failure::current() noexcept {
  const std::type_info* type = abi::__cxa_current_exception_type();
  if (type != nullptr && *type == typeid(cancelled)) return cancellation();
  return failure(std::current_exception());
}

bool failure::is_cancellation() const noexcept { return record_ == &cancellation_record; }

std::error_code failure::code() const noexcept {
  if (record_ == nullptr) return {};
  if (is_cancellation()) return std::make_error_code(std::errc::operation_canceled);
  if (record_->code) return record_->code;
  try {
    std::rethrow_exception(record_->first());
  } catch (const std::system_error& error) {
    return error.code();
  } catch (...) {
    return {1, detail::immortal<exception_category>()};
  }
}

std::exception_ptr failure::exception() const noexcept {
  if (record_ == nullptr) return nullptr;
  if (is_cancellation()) return std::make_exception_ptr(cancelled{});
  if (record_->later != nullptr) recent::add(*this);
  return record_->first();
}

std::vector<std::exception_ptr> failure::later_errors() const {
  std::vector<std::exception_ptr> found;
  if (!is_error() || record_->later == nullptr) return found;
  // A G that awaits a failed sibling fails with the very same exception, or tree of them.
  std::unordered_set<const void*> seen{detail::thrown_object(record_->exception)};
  for (std::vector<record*> ahead{record_}; !ahead.empty();) {
    record* const at = ahead.back();
    ahead.pop_back();
    if (at->later == nullptr) {
      std::exception_ptr error = at->first();
      if (seen.insert(detail::thrown_object(error)).second) found.push_back(std::move(error));
    } else if (seen.insert(at).second) {
      ahead.insert(ahead.end(), {at->later, at->earlier});
    }
  }
  return found;
}

std::string failure::message() const {
  if (!is_error()) return is_cancellation() ? "cancelled" : "";
  std::string text = message_of(record_->first());
  for (const std::exception_ptr& each : later_errors()) text += "\nand then: " + message_of(each);
  return text;
}

void failure::merge(failure later) noexcept {
  if (!is_error()) {
    if (later.is_error() || record_ == nullptr) *this = std::move(later);
    return;
  }
  if (!later.is_error() || later.record_ == record_) return;
  if (later.record_->later == nullptr && later.record_->first() == record_->first()) return;
  try {
    record_ = new record{record_->first(), record_->code, record_, later.record_};
    later.record_ = nullptr;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the first error goes alone.
  }
}

// The failure that is being raised, which this only borrows.
struct detail::raising {
  explicit raising(void* record) noexcept : why(static_cast<failure::record*>(record)) {}
  raising(const raising&) = delete;
  raising& operator=(const raising&) = delete;
  ~raising() { why.record_ = nullptr; }

  [[nodiscard]] std::exception_ptr exception() const noexcept {
    failure::record& raised = *why.record_;
    if (raised.later != nullptr) return why.exception();
    std::exception_ptr first = raised.first();
    // A stored exception that is thrown again has left behind what followed it the last time.
    if (failure* const stale = failure::recent::find(first))
      if (first != std::current_exception()) *stale = {};
    return first;
  }

  failure why;
};

// weft_raise(), in raise.S, calls the first of these, and the second if that gives no exception.
extern "C" [[gnu::used]] detail::landing weft_begin_raise(void* record, void** resume_at) noexcept {
  const detail::raising raised(record);
  if (raised.why.is_cancellation()) return detail::begin_cancelled(*resume_at);
  return raised.why ? detail::begin_throw(raised.exception(), *resume_at) : detail::landing();
}

extern "C" [[noreturn, gnu::used]] void weft_raise_by_unwinder(void* record) {
  if (record == nullptr) detail::throw_misuse("weft::failure: raised, but there is no failure");
  if (detail::raising(record).why.is_cancellation()) throw cancelled{};
  std::rethrow_exception(detail::raising(record).exception());
}

std::vector<std::exception_ptr> later_errors() {
  return std::current_exception() ? failure::current().later_errors()
                                  : std::vector<std::exception_ptr>();
}

}  // namespace weft
