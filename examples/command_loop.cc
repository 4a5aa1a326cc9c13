// A command reader written in blocking style, driven by a callback that gets one key at a time.
//
//   printf 'hello\nquit\nn\nquit\ny' | tools/run command_loop
#include <weft/core/greenlet.h>

#include <cstdio>
#include <functional>
#include <string>

namespace {

// Looks as if it blocked. It really pauses the reader until the next key is pressed.
char read_next_char() { return weft::greenlet::current().parent().switch_to().as<char>(); }

std::string read_line() {
  std::string line;
  for (char key = read_next_char(); key != '\n'; key = read_next_char())
    if (key != '\r') line += key;
  if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);  // a byte order mark
  return line;
}

void process_commands() {
  for (;;) {
    const std::string line = read_line();
    if (line == "quit") {
      std::puts("are you sure?");
      const char answer = read_next_char();
      if (answer == 'y') return;
      if (answer != '\n') read_line();
    } else if (!line.empty()) {
      std::printf("command: %s\n", line.c_str());
    }
  }
}

// Stands for a GUI toolkit, which owns the loop. It runs until the callback returns false.
void main_loop(const std::function<bool(char)>& on_key_down) {
  int last = '\n';
  for (int key = std::getchar(); key != EOF; last = key, key = std::getchar())
    if (!on_key_down(static_cast<char>(key))) return;
  if (last != '\n') on_key_down('\n');
}

}  // namespace

int main() {
  const weft::greenlet processor(process_commands);
  processor.switch_to();  // runs until it wants the first key
  main_loop([&](char key) {
    processor.switch_to(key);
    return !processor.dead();
  });
  std::puts("bye");
}
