// What the runtime needs to know about its process: whether it forked.
#pragma once

#include <cstdint>

namespace weft::detail {

inline constexpr const char* forked_message =
    "weft: this runtime belongs to the parent process; after fork(), exec or start a new one";

// Tells whether the process is still the one that made this object.
class process_mark {
 public:
  process_mark() noexcept;
  [[nodiscard]] bool forked() const noexcept;

 private:
  std::uint32_t generation_;
};

// For states that no exception can leave.
[[noreturn]] void die(const char* why) noexcept;

}  // namespace weft::detail
