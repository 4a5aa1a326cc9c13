// One line of a backtrace.
#pragma once

#include <string>

namespace weft {

struct stack_frame {
  const void* address = nullptr;
  // Demangled. Empty if the program was stripped of its symbols.
  std::string function;
  // Empty and 0 unless the program has debugging information (-g).
  std::string file;
  int line = 0;
};

}  // namespace weft
