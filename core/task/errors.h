// The exceptions that weft defines. I/O errors are plain std::system_errors, and misuse is a
// std::logic_error.
#pragma once

#include <exception>
#include <system_error>
#include <vector>

namespace weft {

namespace detail {

// Throws std::logic_error.
[[noreturn]] void throw_misuse(const char* what);

// For a time limit of weft's own. It equals std::errc::timed_out, but not a socket's ETIMEDOUT.
std::error_code timeout_code() noexcept;

}  // namespace detail

// What a cancelled G gets at each wait. It is no std::exception, so that a retry loop cannot
// swallow it. Let it pass: whoever cancelled absorbs it.
struct cancelled final {};

// What timeout() throws. Its code equals std::errc::timed_out.
class timed_out : public std::system_error {
 public:
  timed_out() : std::system_error(detail::timeout_code(), "weft::timeout") {}
};

// When several Gs of a scope or a when_all fail, the first error is thrown. Called in the catch
// block that has it, this gives the others, oldest first and each once. It is empty if there were
// none. failure::current().message() has the messages of all.
std::vector<std::exception_ptr> later_errors();

}  // namespace weft
