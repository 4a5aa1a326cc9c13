#include <weft/io/http/internal/h1/mending.h>

#include <algorithm>
#include <optional>
#include <utility>

#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/text.h>

namespace weft::http::detail {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

parser::step refusal(const char* why) noexcept { return {.problem = errc::malformed, .why = why}; }

bool is_odd_in_value(char c) noexcept { return is_control(c) && c != '\t'; }

// What the fields say of where the body ends.
struct stated_framing {
  void note(field each) {
    const bool is_length = equal_ignoring_case(each.name, "Content-Length");
    if (equal_ignoring_case(each.name, "Connection")) {
      closes = closes || lists(each.value, "close");
      stays = stays || lists(each.value, "keep-alive");
    } else if (is_length || equal_ignoring_case(each.name, "Transfer-Encoding")) {
      std::string_view list = each.value;
      do {
        const std::string_view item = trimmed(take_until(list, ','));
        is_length ? note_length(item) : note_coding(item);
      } while (!list.empty());
    }
  }

  void note_length(std::string_view digits) noexcept {
    const std::optional<std::uint64_t> number = to_number(digits);
    conflicts = conflicts || (lengths++ != 0 && number != length);
    length = number;
  }

  void note_coding(std::string_view coding) {
    ++all_codings;
    if (equal_ignoring_case(coding, "chunked"))
      chunked = true;
    else if (!coding.empty() && !equal_ignoring_case(coding, "identity"))
      other_codings.append(other_codings.empty() ? "" : ",").append(coding);
  }

  std::optional<std::uint64_t> length;
  int lengths = 0;
  int all_codings = 0;
  std::string other_codings;
  bool conflicts = false, chunked = false, closes = false, stays = false;
};

}  // namespace

std::size_t response_mender::find_blank_line(std::string_view input, std::size_t from) noexcept {
  for (std::size_t at = std::max(from, searched_); (at = input.find('\n', at)) != nowhere; ++at) {
    const std::string_view before = input.substr(0, at);
    if (before.ends_with('\n') || before.ends_with("\n\r") || before.ends_with("\n\r\r")) {
      searched_ = 0;
      return at + 1;
    }
  }
  searched_ = input.size();
  return 0;
}

std::string_view response_mender::take_line(std::string_view& lines) noexcept {
  std::string_view line = take_until(lines, '\n');
  const std::size_t with_returns = line.size();
  line = line.substr(0, line.find_last_not_of('\r') + 1);
  if (with_returns != line.size() + 1) into_.is_in_doubt = true;
  return line;
}

parser::step response_mender::mend_head(std::string_view input) {
  constexpr std::string_view name = "HTTP";
  const std::size_t start = std::min(input.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), input.size());
  if (start != 0) {
    into_.is_in_doubt = true;
    return {.used = start};
  }
  const std::string_view first = input.substr(0, name.size());
  if (!equal_ignoring_case(first, name.substr(0, first.size())))
    return refusal("it does not start with HTTP");
  const std::size_t size = find_blank_line(input, 0);
  if (size == 0) return {};

  std::string_view lines = input.substr(0, size);
  if (!read_status_line(take_line(lines).substr(name.size()))) return refusal("bad status");
  header_access::reserve(into_.head.fields, lines.size());
  read_fields(lines, into_.head.fields);
  if (!state_framing()) return refusal("its Content-Lengths differ");
  return {.used = size, .content = framing_};
}

// From after "HTTP".
bool response_mender::read_status_line(std::string_view line) {
  const std::string_view version = line.substr(0, line.find_first_of(" \t"));
  line = trimmed(line.substr(version.size()));
  const std::string_view digits = line.substr(0, line.find_first_not_of("0123456789"));
  if (digits.size() != 3 || digits.starts_with('0')) return false;
  message_head& head = into_.head;
  head.status = static_cast<int>(*to_number(digits));
  head.http11 = version == "/1.1";
  if (!head.http11 && version != "/1.0") into_.is_in_doubt = true;
  framing_.assign(head.http11 ? "HTTP/1.1 " : "HTTP/1.0 ").append(digits).append(" \r\n");
  return true;
}

void response_mender::read_fields(std::string_view lines, headers& into) {
  std::string mended;
  for (std::string_view line; !(line = take_line(lines)).empty();) {
    if (lines.starts_with(' ') || lines.starts_with('\t') ||
        std::ranges::any_of(line, is_odd_in_value)) [[unlikely]] {
      mended = line;
      while (lines.starts_with(' ') || lines.starts_with('\t'))
        mended.append(" ").append(trimmed(take_line(lines)));
      std::ranges::replace_if(mended, is_odd_in_value, ' ');
      line = mended;
      into_.is_in_doubt = true;
    }
    const std::size_t colon = line.find(':');
    const std::string_view name = trimmed(line.substr(0, colon));
    const bool is_field = colon != nowhere && is_token(name);
    if (!is_field || name.size() != colon) into_.is_in_doubt = true;
    if (is_field) header_access::add_unchecked(into, name, trimmed(line.substr(colon + 1)));
  }
}

bool response_mender::state_framing() {
  message_head& head = into_.head;
  stated_framing stated;
  for (const field each : head.fields) stated.note(each);
  const bool is_coded = stated.chunked || !stated.other_codings.empty();
  if (stated.conflicts && !is_coded) return false;

  const bool has_length = stated.length && !is_coded;
  if (stated.lengths > (has_length ? 1 : 0)) {
    // A proxy must not pass these on (RFC 9112, section 6.3).
    head.fields.remove("Content-Length");
    if (has_length) head.fields.add("Content-Length", std::to_string(*stated.length));
    into_.is_in_doubt = true;
  }
  const bool must_be_empty = head.status == 204 || head.status < 200;
  if (stated.all_codings > (stated.chunked && head.http11 ? 1 : 0) ||
      (must_be_empty && (is_coded || stated.length.value_or(0) != 0)))
    into_.is_in_doubt = true;
  head.codings = std::move(stated.other_codings);

  if (stated.chunked) framing_ += "Transfer-Encoding: chunked\r\n";
  if (has_length) append_field(framing_, "Content-Length", std::to_string(*stated.length));
  if (stated.closes || stated.stays)
    append_field(framing_, "Connection", stated.closes ? "close" : "keep-alive");
  framing_ += "\r\n";
  return true;
}

parser::step response_mender::mend_chunk_line(std::string_view input, bool follows_chunk) {
  const std::size_t start = follows_chunk ? input.find_first_not_of('\r') : 0;
  if (start == nowhere) return {};
  if (follows_chunk && input[start] != '\n') return refusal("a chunk is longer than it says");
  const std::size_t line_end = input.find('\n', start + (follows_chunk ? 1 : 0));
  if (line_end == nowhere) return {};

  std::string_view lines = input;
  if (follows_chunk) take_line(lines);
  const std::string_view line = take_line(lines);
  std::string_view digits = trimmed(line.substr(0, line.find(';')));
  if (digits.size() != std::min(line.find(';'), line.size())) into_.is_in_doubt = true;
  if (digits.empty() || digits.find_first_not_of("0123456789abcdefABCDEF") != nowhere)
    return refusal("bad chunk size");
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size() - 1));
  framing_.assign(follows_chunk ? "\r\n" : "").append(digits).append("\r\n");
  if (digits != "0") return {.used = line_end + 1, .content = framing_};

  const std::size_t size = find_blank_line(input, line_end + 1);
  if (size == 0) return {};
  read_fields(input.substr(line_end + 1, size - line_end - 1), into_.trailers);
  framing_ += "\r\n";
  return {.used = size, .content = framing_};
}

}  // namespace weft::http::detail
