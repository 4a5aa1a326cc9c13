// Totals of a web server's access log, in the Common or Combined Log Format, by a pipeline that
// holds one line at a time. Lines that it cannot read are counted, and the first few named.
//
//   tools/run log_stats [FILE]        without a file, or with -, it reads standard input
#include <weft/weft.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "examples/command_line.h"

namespace {

constexpr std::string_view blanks = " \t\r";
constexpr std::size_t npos = std::string_view::npos;

struct request {
  unsigned status;
  std::uint64_t bytes;
};

std::string_view take_word(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(blanks), rest.size()));
  const std::string_view word = rest.substr(0, rest.find_first_of(blanks));
  rest.remove_prefix(word.size());
  return word;
}

template <std::unsigned_integral Number>
bool parse_number(std::string_view word, Number& number) {
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc() && end == word.end();
}

// HOST IDENT USER [TIME] "REQUEST" STATUS BYTES ...
std::optional<request> parse(std::string_view line) {
  // With bare CRs for line ends, a whole file would pass for its first request.
  if (line.find('\r') < line.find_last_not_of(blanks)) return std::nullopt;
  std::size_t at = line.find('"', line.find(']', line.find('[')));
  if (at == npos) return std::nullopt;
  for (++at; at < line.size() && line[at] != '"';) at += line[at] == '\\' ? 2 : 1;
  if (at >= line.size()) return std::nullopt;
  line.remove_prefix(at + 1);

  request found{};
  if (!parse_number(take_word(line), found.status) || found.status < 100 || found.status > 999)
    return std::nullopt;
  const std::string_view bytes = take_word(line);
  if (bytes != "-" && !parse_number(bytes, found.bytes)) return std::nullopt;
  // Anything but the quoted referrer means that the size is not what it seems, as in "1 024".
  const std::string_view next = take_word(line);
  if (!next.empty() && !next.starts_with('"')) return std::nullopt;
  return found;
}

struct totals {
  void add(const std::optional<request>& read) {
    if (!read) return reject("it is not in the Common or Combined Log Format");
    ++requests;
    ++by_status[read->status];
    if (__builtin_add_overflow(bytes, read->bytes, &bytes))
      throw std::overflow_error("line " + std::to_string(line) + ": the sizes add up past 2^64");
  }

  void reject(const std::string& why) {
    constexpr std::uint64_t most_named = 10;
    if (++unreadable <= most_named)
      complaints += "line " + std::to_string(line) + ": " + why + "\n";
  }

  [[nodiscard]] std::string report() const {
    std::string text = "requests    " + std::to_string(requests) + "\n";
    text += "bytes       " + std::to_string(bytes) + "\n";
    for (const auto& [status, count] : by_status)
      text += "status " + std::to_string(status) + "  " + std::to_string(count) + "\n";
    return text + "unreadable  " + std::to_string(unreadable) + "\n";
  }

  std::uint64_t line = 0;
  std::uint64_t requests = 0;
  std::uint64_t bytes = 0;
  std::uint64_t unreadable = 0;
  std::map<unsigned, std::uint64_t> by_status;
  std::string complaints;
};

weft::task<> summarise(std::string path) {
  weft::file log;
  if (path == "-")
    log = weft::standard_input();
  else
    log = co_await weft::file::open(path);

  totals sum;
  const weft::line_options limits{.on_too_long = [&](std::uint64_t line) {
    sum.line = line;
    sum.reject("it is longer than 1 MiB");
  }};
  const auto has_text = [&](const std::string& line) {
    ++sum.line;
    return line.find_first_not_of(blanks) != npos;
  };
  co_await (weft::lines(log, limits) | weft::filter(has_text) | weft::map(parse) |
            weft::for_each([&](const std::optional<request>& read) { sum.add(read); }));

  weft::file errors = weft::standard_error();
  co_await errors.write_all(sum.complaints);
  if (sum.requests == 0 && sum.unreadable != 0)
    throw std::runtime_error(
        "no line could be read; it must be an uncompressed access log in UTF-8, with LF or CRLF");
  weft::file output = weft::standard_output();
  co_await output.write_all(sum.report());
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(argc, argv, "[FILE]");
  const std::vector<std::string> files = line.operands();
  line.require(files.size() <= 1, "it reads one file");
  return line.run([&] { return summarise(files.empty() ? "-" : files.front()); });
}
