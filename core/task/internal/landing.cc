#include <weft/core/task/internal/landing.h>

#include <cxxabi.h>
#include <link.h>
#include <unwind.h>

#include <array>
#include <atomic>
#include <cstring>
#include <new>
#include <optional>
#include <span>
#include <typeinfo>
#include <utility>

#include <weft/core/context/internal/context.h>
#include <weft/core/memory/internal/block_cache.h>
#include <weft/core/memory/internal/immortal.h>
#include <weft/core/task/errors.h>
#include <weft/core/task/internal/unwind_table.h>

namespace weft::detail {

void* thrown_object(const std::exception_ptr& exception) noexcept {
  void* object = nullptr;
  static_assert(sizeof exception == sizeof object);
  std::memcpy(static_cast<void*>(&object), static_cast<const void*>(&exception), sizeof object);
  return object;
}

#if defined(__GLIBCXX__)

// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,*-identifier-naming): the ABI names it.
extern "C" _Unwind_Reason_Code __gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                                    _Unwind_Exception*, _Unwind_Context*);

namespace {

// libstdc++'s __cxa_dependent_exception: one throw of an object that others may share.
struct exception_in_flight {
  void* object = nullptr;
  std::exception_ptr owner;  // in a word that the library leaves unused
  std::terminate_handler on_unexpected = std::get_terminate();
  std::terminate_handler on_terminate = on_unexpected;
  void* next_caught = nullptr;
  int catches = 0;
  // The personality routine fills these in.
  int handler = 0;
  const void* action = nullptr;
  const void* table = nullptr;
  void* pad = nullptr;
  void* caught_as = nullptr;

  _Unwind_Exception header{.exception_class = 0x474e5543432b2b01,  // "GNUCC++", dependent
                           .exception_cleanup = destroy};

  static void destroy(_Unwind_Reason_Code /*why*/, _Unwind_Exception* ended) noexcept {
    auto* const whole = reinterpret_cast<exception_in_flight*>(ended + 1) - 1;
    whole->~exception_in_flight();
    free_block(whole, sizeof *whole);
  }
};
static_assert(sizeof(exception_in_flight) == 10 * sizeof(void*) + sizeof(_Unwind_Exception));

// What becomes of one type of exception at one place. It never changes, and is never freed.
struct route {
  const void* place;
  const std::type_info* type;
  void* pad = nullptr;  // null if it takes the unwinder
  int handler = 0;
  std::ptrdiff_t base_offset = 0;  // of the class that the handler names
  const route* next = nullptr;
};

// Whether an address lies in the program, in the same file as this code, or in the C++ library.
bool stays_loaded(const void* address) noexcept {
  const auto check = [](dl_phdr_info* file, std::size_t /*size*/, void* asked) {
    const auto holds = [file](const void* any) {
      const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(any) - file->dlpi_addr;
      for (const auto& part : std::span(file->dlpi_phdr, file->dlpi_phnum))
        if (part.p_type == PT_LOAD && offset - part.p_vaddr < part.p_memsz) return true;
      return false;
    };
    static constexpr char own = 0;
    const bool stays =
        *file->dlpi_name == '\0' || holds(&own) || holds(typeid(std::bad_exception).name());
    return stays && holds(asked) ? 1 : 0;
  };
  return dl_iterate_phdr(check, const_cast<void*>(address)) != 0;
}

// Fills in a route whose place is in one of this thread's frames.
void ask_personality(route& asked, void* object) noexcept {
  struct question {
    route& asked;
    exception_in_flight trial;
  } state{asked, {.object = object}};
  const auto visit = [](_Unwind_Context* frame, void* data) {
    auto& [asked, trial] = *static_cast<question*>(data);
    if (_Unwind_GetIP(frame) != reinterpret_cast<std::uintptr_t>(asked.place))
      return _URC_NO_REASON;
    // A handler that is not positive stands for std::terminate, or an exception specification.
    if (__gxx_personality_v0(1, _UA_SEARCH_PHASE, trial.header.exception_class, &trial.header,
                             frame) == _URC_HANDLER_FOUND &&
        trial.handler > 0) {
      asked.pad = trial.pad;
      asked.handler = trial.handler;
      asked.base_offset = static_cast<char*>(trial.caught_as) - static_cast<char*>(trial.object);
    }
    return _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &state);
}

// Two threads may each add the same one.
const route& find_route(const void* place, const std::type_info& type, void* object) {
  static constinit std::array<std::atomic<const route*>, 1021> known{};
  std::atomic<const route*>& first = known[reinterpret_cast<std::uintptr_t>(place) % known.size()];
  // Pairs with the release below.
  for (const route* each = first.load(std::memory_order_acquire); each; each = each->next)
    if (each->place == place && each->type == &type) return *each;

  auto* const added = new route{place, &type};
  if (dynamic_cast<const abi::__class_type_info*>(&type) != nullptr && stays_loaded(place) &&
      stays_loaded(&type) && !may_have_pushed_arguments(place))
    ask_personality(*added, object);
  while (!first.compare_exchange_weak(added->next, added, std::memory_order_acq_rel)) {
  }
  return *added;
}

// It takes `owner` over, if there is one.
landing begin_flight(const std::exception_ptr& thrown, std::exception_ptr* owner,
                     void*& resume_at) noexcept try {
  void* const object = thrown_object(thrown);
  const route& found = find_route(resume_at, *thrown.__cxa_exception_type(), object);
  if (found.pad == nullptr) return {};
  auto* const made = new (allocate_block(sizeof(exception_in_flight)))
      exception_in_flight{.object = object,
                          .owner = owner != nullptr ? std::move(*owner) : nullptr,
                          .handler = found.handler,
                          .caught_as = static_cast<char*>(object) + found.base_offset};
  ++exceptions_of_this_thread().uncaught;
  resume_at = found.pad;
  return {&made->header, found.handler};
} catch (const std::bad_alloc&) {
  return {};
}

struct shared_cancellation {
  std::exception_ptr thrown = std::make_exception_ptr(cancelled{});
};

}  // namespace

landing begin_throw(std::exception_ptr thrown, void*& resume_at) noexcept {
  return thrown ? begin_flight(thrown, &thrown, resume_at) : landing();
}

landing begin_cancelled(void*& resume_at) noexcept {
  return begin_flight(immortal<shared_cancellation>().thrown, nullptr, resume_at);
}

#else

landing begin_throw(std::exception_ptr /*thrown*/, void*& /*resume_at*/) noexcept { return {}; }
landing begin_cancelled(void*& /*resume_at*/) noexcept { return {}; }

#endif

}  // namespace weft::detail
