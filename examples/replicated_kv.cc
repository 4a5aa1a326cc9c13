// A key-value service that works while a majority of its replicas does. It is the subject of
// test/integration/replicated_kv, which runs it in the simulator.
//
//   tools/run replicated_kv --log a.log --listen 127.0.0.1:7001     (and so on, three times)
//   tools/run replicated_kv --key colour --value blue
//   tools/run replicated_kv --key colour
#include <unistd.h>
#include <weft/weft.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "examples/command_line.h"
#include "examples/kv/client.h"
#include "examples/kv/replica.h"

namespace {

using namespace std::chrono_literals;

std::vector<std::string> split(std::istream&& text, char separator) {
  std::vector<std::string> parts;
  for (std::string part; std::getline(text, part, separator);) parts.push_back(part);
  return parts;
}

kv::disk log_file(const std::string& path) {
  std::FILE* const opened = std::fopen(path.c_str(), "ae");
  if (opened == nullptr) throw std::system_error(errno, std::system_category(), "open " + path);
  const std::shared_ptr<std::FILE> file(opened, [](std::FILE* each) { (void)std::fclose(each); });
  const auto append = [file, path](const std::string& line) {
    if (std::fputs(line.c_str(), file.get()) < 0 || std::fflush(file.get()) != 0 ||
        fdatasync(fileno(file.get())) != 0)
      throw std::system_error(errno, std::system_category(), "write to " + path);
  };
  // Ends a line that a crash may have cut short.
  append("\n");
  return {[path] { return split(std::ifstream(path), '\n'); }, append};
}

}  // namespace

int main(int argc, char** argv) {
  constexpr const char* usage =
      "--log FILE [--listen HOST:PORT] | --key KEY [--value VALUE] [--replicas HOST:PORT,...]";
  example::command_line line(argc, argv, usage);
  const auto log = line.option("--log");
  const std::string listen = line.option("--listen", "127.0.0.1:7001");
  const auto key = line.option("--key");
  const auto value = line.option("--value");
  const std::string replicas =
      line.option("--replicas", "127.0.0.1:7001,127.0.0.1:7002,127.0.0.1:7003");

  line.require(log.has_value() != key.has_value(), "give either --log or --key");
  line.require(!replicas.empty(), "--replicas needs an address");
  return line.run([&]() -> weft::task<> {
    if (log) {
      kv::replica mine(log_file(*log));
      co_await mine.serve(example::listen(listen, "nc"));
      co_return;
    }
    const kv::client service(split(std::istringstream(replicas), ','));
    try {
      if (value) {
        co_await weft::timeout(5s, service.put(*key, *value));
        co_return;
      }
      const auto found = co_await weft::timeout(5s, service.get(*key));
      if (!found) throw std::runtime_error("there is no such key");
      std::puts(found->c_str());
    } catch (const weft::timed_out&) {
      throw std::runtime_error("no majority of " + replicas + " has answered in 5 s");
    }
  });
}
