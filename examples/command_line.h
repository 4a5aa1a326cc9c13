// What the examples share: reading options, and turning an error into a message and a status.
#pragma once

#include <sys/resource.h>
#include <weft/weft.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace example {

class command_line {
 public:
  command_line(int argc, char** argv, const char* usage)
      : name_(argv[0]), usage_(usage), left_(argv + 1, argv + argc) {
    name_.erase(0, name_.rfind('/') + 1);
  }

  // The value of `--name VALUE` or `--name=VALUE`.
  std::string option(const std::string& name, std::string fallback) {
    for (auto word = left_.begin(); word != left_.end(); ++word) {
      const bool joined = word->starts_with(name + "=");
      if (!joined && (*word != name || word + 1 == left_.end())) continue;
      fallback = joined ? word->substr(name.size() + 1) : word[1];
      left_.erase(word, word + (joined ? 1 : 2));
      break;
    }
    return fallback;
  }

  // Runs `main` on a runtime, unless an argument was not understood. Gives the exit status.
  template <std::invocable Main>
  int run(Main main) {
    if (!left_.empty()) {
      const bool asked = left_.front() == "--help";
      if (!asked) std::fprintf(stderr, "%s: cannot use %s\n", name_.c_str(), left_[0].c_str());
      std::fprintf(asked ? stdout : stderr, "usage: %s %s\n", name_.c_str(), usage_);
      return asked ? 0 : 2;
    }
    try {
      weft::run(std::move(main));
      return 0;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s: %s\n", name_.c_str(), error.what());
      return 1;
    }
  }

 private:
  std::string name_;
  const char* usage_;
  std::vector<std::string> left_;
};

// Binds, and says where and how to try it with `client`.
inline weft::tcp_listener listen(std::string_view where, const char* client) {
  // The usual soft limit of 1,024 descriptors is for programs that use select().
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  auto listener = weft::tcp_listener::bind(where);
  const weft::address local = listener.local_address();
  std::printf("listening on %s\ntry: %s %s %d\n", local.to_string().c_str(), client,
              local.host().c_str(), local.port());
  std::fflush(stdout);
  return listener;
}

}  // namespace example
