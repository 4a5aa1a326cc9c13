// Names come from gcc's libbacktrace where the compiler has it. Otherwise they come from dladdr,
// which knows only functions with external linkage, and no lines.
#include <weft/core/context/internal/symbols.h>

#include <cxxabi.h>
#include <unwind.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>
#include <string_view>

#include <weft/core/context/internal/registers.h>

#if defined(WEFT_LIBBACKTRACE)
#include <backtrace.h>
#else
#include <dlfcn.h>
#endif

namespace weft::detail {
namespace {

struct walk {
  std::vector<const void*> addresses;
  // The frames of the walk itself come first. They end with the one that returns here.
  const void* first_wanted;
  bool out_of_memory = false;
};

_Unwind_Reason_Code visit_frame(_Unwind_Context* frame, void* argument) {
  walk& state = *static_cast<walk*>(argument);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* address = reinterpret_cast<const void*>(_Unwind_GetIP(frame));
  if (address == nullptr) return _URC_END_OF_STACK;
  if (state.addresses.empty() && address != state.first_wanted) return _URC_NO_REASON;
  try {
    state.addresses.push_back(address);
    return _URC_NO_REASON;
  } catch (const std::bad_alloc&) {
    state.out_of_memory = true;
    return _URC_END_OF_STACK;
  }
}

void walk_stack(void* state) { _Unwind_Backtrace(visit_frame, state); }

// A function called `f` or `i` must not be read as the mangled name of a type.
std::string function_name(const char* symbol) {
  if (symbol == nullptr) return {};
  return std::string_view(symbol).starts_with("_Z") ? demangle(symbol) : symbol;
}

#if defined(WEFT_LIBBACKTRACE)

// A lookup that fails leaves its frame without a name.
void ignore_error(void* /*data*/, const char* /*message*/, int /*code*/) {}

void describe(const char* call, std::vector<stack_frame>& frames) {
  // The library's own thread-safe mode uses atomics that TSan cannot see.
  static constinit std::mutex library_lock;
  const std::scoped_lock lock(library_lock);
  static backtrace_state* const library = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
  const auto pc = reinterpret_cast<std::uintptr_t>(call);
  const std::size_t before = frames.size();
  if (library != nullptr)
    backtrace_pcinfo(
        library, pc,
        [](void* out, std::uintptr_t, const char* file, int line, const char* function) {
          static_cast<std::vector<stack_frame>*>(out)->push_back(
              {nullptr, function_name(function), file != nullptr ? file : "", line});
          return 0;
        },
        ignore_error, &frames);
  if (frames.size() == before) frames.emplace_back();
  // The symbol table has the qualified name of the outermost, even with little or no -g.
  if (library != nullptr)
    backtrace_syminfo(
        library, pc,
        [](void* out, std::uintptr_t, const char* symbol, std::uintptr_t, std::uintptr_t) {
          if (symbol != nullptr) static_cast<stack_frame*>(out)->function = function_name(symbol);
        },
        ignore_error, &frames.back());
}

#else

void describe(const char* call, std::vector<stack_frame>& frames) {
  Dl_info found{};
  frames.push_back({.function = function_name(dladdr(call, &found) != 0 ? found.dli_sname : "")});
}

#endif

}  // namespace

[[gnu::noinline]] std::vector<const void*> return_addresses(const registers* paused) {
  walk state{.first_wanted = paused != nullptr ? paused->resume_at : __builtin_return_address(0)};
  if (paused != nullptr)
    weft_call_as_if_from(paused, walk_stack, &state);
  else
    walk_stack(&state);
  if (state.out_of_memory) throw std::bad_alloc();
  return std::move(state.addresses);
}

std::vector<stack_frame> symbolize(std::span<const void* const> return_addresses) {
  std::vector<stack_frame> frames;
  for (const void* address : return_addresses) {
    const std::size_t before = frames.size();
    // A return address may belong to the next line, or to the next function.
    describe(static_cast<const char*>(address) - 1, frames);
    for (stack_frame& added : std::span(frames).subspan(before)) added.address = address;
  }
  return frames;
}

std::string demangle(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  std::string text = demangled ? demangled.get() : name;
  constexpr std::string_view long_form =
      "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
  for (std::size_t at = text.find(long_form); at != std::string::npos; at = text.find(long_form)) {
    const bool spaced = text.compare(at + long_form.size(), 2, " >") == 0;
    text.replace(at, long_form.size() + (spaced ? 1 : 0), "std::string");
  }
  return text;
}

}  // namespace weft::detail
