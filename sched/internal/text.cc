#include <weft/sched/internal/text.h>

#include <fmt/format.h>

#include <typeinfo>

#include <weft/core/context/internal/symbols.h>
#include <weft/sched/waiter.h>

namespace weft::detail {
namespace {

void erase_all(std::string& text, std::string_view unwanted) {
  for (std::size_t at = text.find(unwanted); at != std::string::npos; at = text.find(unwanted, at))
    text.erase(at, unwanted.size());
}

// The length of the well-formed UTF-8 sequence at the start of `text`, or 0: RFC 3629, section 4.
std::size_t sequence_length(std::string_view text) {
  const auto byte = [&](std::size_t at) -> unsigned {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
  };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const unsigned lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const unsigned highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (std::size_t at = 2; at < length; ++at)
    if ((byte(at) & 0xc0U) != 0x80) return 0;
  return length;
}

}  // namespace

std::string place_text(std::source_location place) {
  return place_text(place.file_name(), place.line());
}

std::string place_text(std::string_view file, unsigned line) {
  if (line == 0) return "an unknown place";
  // Bazel has a library's headers under a directory of links.
  constexpr std::string_view links = "/_virtual_includes/";
  if (const std::size_t at = file.find(links); at != std::string_view::npos)
    file.remove_prefix(file.find('/', at + links.size()) + 1);
  for (const std::string_view here : {"/proc/self/cwd/", "./"})
    if (file.starts_with(here)) file.remove_prefix(here.size());
  return fmt::format("{}:{}", file, line);
}

std::string function_text(std::string_view signature) {
  std::string text(signature.substr(0, signature.find(" [")));
  erase_all(text, "(anonymous namespace)::");
  erase_all(text, "{anonymous}::");
  erase_all(text, "decltype(auto)");
  std::string name;
  int depth = 0;
  for (const char each : text) {
    if (each == '(' && depth == 0) break;
    depth += each == '<' ? 1 : 0;
    if (depth == 0 && each == ' ')
      name.clear();
    else if (depth == 0 && each != '*' && each != '&')
      name += each;
    depth -= each == '>' && depth > 0 ? 1 : 0;
  }
  if (name.ends_with("::")) name.resize(name.size() - 2);
  // The compilers, and the demangler, each spell a lambda in their own way.
  for (const std::string_view mark : {"::(anonymous class)::", "::<lambda(", "::{lambda(", "::$_"})
    if (text.find(mark) != std::string::npos && !name.starts_with("std::") &&
        !name.starts_with("weft::"))
      return name + "::lambda";
  return name.empty() && !text.empty() ? "lambda" : name;
}

std::string wait_text(const waiter& waiting) {
  return wait_text(waiting.waits_for(), typeid(waiting));
}

std::string wait_text(const char* said, const std::type_info& type) {
  if (said != nullptr) return said;
  std::string name = demangle(type.name());
  erase_all(name, "(anonymous namespace)::");
  return name;
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = sequence_length(text);
    const auto lead = static_cast<unsigned char>(text[0]);
    const bool c1_control =
        lead == 0xc2 && length == 2 && static_cast<unsigned char>(text[1]) < 0xa0;
    if (length == 0 || lead < ' ' || lead == 0x7f || c1_control) {
      safe += fmt::format("\\x{:02x}", lead);
      text.remove_prefix(1);
    } else {
      safe += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return safe;
}

std::string json_text(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::size_t length = sequence_length(text);
    const auto lead = static_cast<unsigned char>(text[0]);
    if (length == 0)
      quoted += "\\ufffd";
    else if (lead < ' ' || lead == 0x7f || lead == '"' || lead == '\\' || lead == '<')
      quoted += fmt::format("\\u{:04x}", lead);
    else
      quoted += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return quoted += '"';
}

}  // namespace weft::detail
