// What a failure throws behaves as any exception, with the unwinder or without (landing.h).
#include <cxxabi.h>
#include <doctest/doctest.h>

#include <array>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <weft/core/task/failure.h>
#include <weft/core/task/internal/landing.h>
#include <weft/core/task/internal/unwind_table.h>
#include <weft/test/support/on_exit.h>

namespace {

using weft::failure;

struct padding {
  virtual ~padding() = default;
  std::array<long, 3> unused{};
};
struct numbered {
  int number = 7;
};
struct compound : padding, virtual numbered, std::range_error {
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): it is a base that is made.
  explicit compound(std::shared_ptr<int> token) : range_error("far"), token(std::move(token)) {}
  std::shared_ptr<int> token;
};

failure failure_of(auto error) { return failure(std::make_exception_ptr(std::move(error))); }

// Each kind is raised at one and the same place.
[[gnu::noinline]] std::string handler_of(const failure& why) {
  std::string seen;
  try {
    const weft::test::on_exit note([&] { seen = std::to_string(std::uncaught_exceptions()); });
    why.raise();
  } catch (const weft::cancelled&) {
    seen += " cancelled";
  } catch (const numbered& error) {
    seen += " number " + std::to_string(error.number);
  } catch (const std::exception& error) {
    seen += std::string(" ") + error.what();
  } catch (const char* text) {  // NOLINT(*-catch-by-reference,cert-err*): the case under test.
    seen += std::string(" ") + text;
  } catch (...) {
    seen += " other";
  }
  return seen + " " + std::to_string(std::uncaught_exceptions());
}

TEST_CASE("destructors run, and the handler that fits gets the base that it names") {
  const auto token = std::make_shared<int>();
  for (int round = 0; round < 3; ++round) {
    CHECK(handler_of(failure::cancellation()) == "1 cancelled 0");
    CHECK(handler_of(failure_of(compound(token))) == "1 number 7 0");
    CHECK(handler_of(failure_of(std::length_error("long"))) == "1 long 0");
    CHECK(handler_of(failure_of(round == 0 ? "one" : "two")) == (round ? "1 two 0" : "1 one 0"));
    CHECK(handler_of(failure_of(padding())) == "1 other 0");
    CHECK(handler_of(failure_of(5)) == "1 other 0");
    CHECK(token.use_count() == 1);
    CHECK(!std::current_exception());
  }
}

TEST_CASE("the exception outlives its failure, and may be kept, nested and thrown on") {
  const auto token = std::make_shared<int>();
  const auto throw_on = [&](std::exception_ptr& kept) {
    try {
      failure_of(compound(token)).raise();
    } catch (const std::range_error&) {
      CHECK(token.use_count() == 2);
      kept = std::current_exception();
      CHECK(handler_of(failure::cancellation()) == "1 cancelled 0");
      CHECK(std::current_exception() == kept);
      throw;
    }
  };
  for (int round = 0; round < 3; ++round) {
    std::exception_ptr kept;
    CHECK_THROWS_AS(throw_on(kept), compound);
    CHECK_THROWS_WITH(std::rethrow_exception(kept), "far");
  }
  CHECK(token.use_count() == 1);
}

TEST_CASE("a failure may be raised while another unwinds, and to a handler further out") {
  for (int round = 0; round < 3; ++round) {
    std::string seen;
    const auto unhandled = [&]() __attribute__((noinline)) {
      const weft::test::on_exit note([&] { seen = handler_of(failure::cancellation()); });
      try {
        failure::cancellation().raise();
      } catch (const std::exception&) {
        FAIL("cancelled is no std::exception");
      }
    };
    CHECK_THROWS_AS(unhandled(), weft::cancelled);
    CHECK(seen == "2 cancelled 1");
  }
}

TEST_CASE("threads raise one failure at once") {
  const failure shared = failure_of(std::length_error("long"));
  std::array<int, 4> right{};
  {
    std::vector<std::jthread> threads;
    for (int& count : right) {
      threads.emplace_back([&] {
        for (int i = 0; i < 1000; ++i)
          count += handler_of(i % 2 == 0 ? shared : failure::cancellation()) ==
                   (i % 2 == 0 ? "1 long 0" : "1 cancelled 0");
      });
    }
  }
  CHECK(right == std::array{1000, 1000, 1000, 1000});
}

TEST_CASE("a system error is one exception, whichever copy or thread first asks for it") {
  const std::error_code missing = std::make_error_code(std::errc::no_such_file_or_directory);
  const failure shared = failure::system(missing, "open a");
  std::array<std::exception_ptr, 4> found;
  {
    std::vector<std::jthread> threads;
    for (std::exception_ptr& each : found)
      threads.emplace_back([&each, copy = shared] { each = copy.exception(); });
  }
  for (const std::exception_ptr& each : found) CHECK(each == shared.exception());
  CHECK_THROWS_WITH_AS(shared.raise(), "open a: No such file or directory", std::system_error);

  failure both = failure::system(missing, "open b");
  both.merge(failure::system(missing, "open c"));
  CHECK(both.message() ==
        "open b: No such file or directory\nand then: open c: No such file or directory");
}

// Whether a throw from its caller would go without the unwinder.
[[gnu::noinline]] bool would_land() {
  void* resume_at = __builtin_return_address(0);
  const weft::detail::landing found = weft::detail::begin_cancelled(resume_at);
  if (found.exception == nullptr) return false;
  abi::__cxa_begin_catch(found.exception);
  abi::__cxa_end_catch();
  return true;
}

[[gnu::noinline]] bool lands_with_handler_for_cancelled(bool (*asked)()) {
  const volatile auto ask = asked;  // which may throw, for all that the compiler knows
  try {
    return ask();
  } catch (const weft::cancelled&) {
    return false;
  }
}

[[gnu::noinline]] bool lands_with_other_handler(bool (*asked)()) {
  const volatile auto ask = asked;
  try {
    return ask();
  } catch (const std::exception&) {
    return true;
  }
}

TEST_CASE("the unwinder is left out just where the function has the handler") {
  CHECK(lands_with_handler_for_cancelled(would_land));
  CHECK(!lands_with_other_handler(would_land));
}

[[gnu::noinline]] bool caller_may_have_pushed() {
  return weft::detail::may_have_pushed_arguments(__builtin_return_address(0));
}

[[gnu::noinline]] bool ask_with_args_size(bool (*asked)()) {
  const volatile auto ask = asked;
  const bool answer = ask();
  asm volatile(".cfi_escape 0x2e, 0" ::: "memory");  // DW_CFA_GNU_args_size
  return answer;
}

TEST_CASE("a function whose unwind table tells of pushed arguments is recognised") {
  CHECK(ask_with_args_size(caller_may_have_pushed));
  CHECK(!lands_with_other_handler(caller_may_have_pushed));
  CHECK(weft::detail::may_have_pushed_arguments(&std::nothrow));
}

}  // namespace
