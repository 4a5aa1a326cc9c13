// Helpers for tests of I/O.
#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include <weft/io/driver/runtime.h>
#include <weft/sched/executor/go.h>

namespace weft::test {

// Runs `main` on io_uring, where there is one, and on epoll.
template <std::invocable Main>
void on_each_poller(Main main, options settings = {}) {
  for (const io_kind each : {io_kind::automatic, io_kind::epoll}) {
    settings.io = each;
    run(main, settings);
  }
}

// So that a test reads from top to bottom, and every call is also seen to work from a fiber.
template <std::invocable Body>
void in_a_fiber(Body body, options settings = {}) {
  on_each_poller([&] { return go_fiber(body); }, std::move(settings));
}

template <returnable T>
std::string message_of(const result<T>& outcome) {
  try {
    if (!outcome) outcome.failure().raise();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

// An empty directory that goes with this object.
class scratch_directory {
 public:
  scratch_directory() { REQUIRE(mkdtemp(path_.data()) != nullptr); }
  scratch_directory(const scratch_directory&) = delete;
  scratch_directory& operator=(const scratch_directory&) = delete;
  ~scratch_directory() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  // Short enough for a Unix socket, which Bazel's own temporary directory is not.
  std::string path_ = "/tmp/weft-test-XXXXXX";
};

inline void append_to(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::app | std::ios::binary) << bytes;
}

}  // namespace weft::test
