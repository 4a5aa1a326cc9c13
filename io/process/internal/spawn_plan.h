// Starts a program. It is not posix_spawn, which cannot give the child a limit: see process_tree.h.
#pragma once

#include <sys/types.h>

#include <array>
#include <string>
#include <vector>

#include <weft/io/driver/internal/endpoint.h>
#include <weft/io/process/internal/process_tree.h>
#include <weft/io/process/subprocess.h>

namespace weft::detail {

class spawn_plan {
 public:
  // Borrows both. Throws std::invalid_argument if a text holds a NUL.
  spawn_plan(const std::vector<std::string>& arguments, const process_options& settings);

  // Opens what the child's descriptor 0, 1 or 2 is to be. Gives our end, if there is one.
  endpoint_owner connect(int number, stdio how);

  // The calling thread becomes the child's parent. Gives its id, or a negated errno and no child.
  [[nodiscard]] pid_t spawn(const tree_mark& mark) const noexcept;

  [[noreturn]] void fail(int error) const;

  const process_options& settings;
  const std::string program;  // as errors name it

 private:
  [[nodiscard]] int execute(const tree_mark& mark) const noexcept;

  std::string label_;
  std::vector<std::string> candidates_;  // the paths to try
  std::vector<char*> arguments_;
  std::vector<char*> variables_;
  std::array<int, 3> sources_{-1, -1, -1};  // of the child's standard descriptors
  std::array<endpoint_owner, 3> childs_ends_;
};

}  // namespace weft::detail
