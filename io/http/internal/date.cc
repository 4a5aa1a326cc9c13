#include <weft/io/http/internal/date.h>

#include <array>
#include <chrono>
#include <clocale>
#include <ctime>

namespace weft::http::detail {
namespace {

constexpr const char* preferred_form = "%a, %d %b %Y %H:%M:%S GMT";
constexpr const char* short_year_form = "%A, %d-%b-%y %H:%M:%S GMT";

// The names of days and months are English, whatever the program's locale.
locale_t c_locale() {
  static const locale_t made = newlocale(LC_ALL_MASK, "C", nullptr);  // NOLINT(*-misplaced-const)
  return made;
}

// A year of two digits is the latest that is at most 50 years ahead (RFC 9110, section 5.6.7).
int in_nearest_century(int year) noexcept {
  const std::time_t present = present_date();
  std::tm today{};
  gmtime_r(&present, &today);
  const int latest = today.tm_year + 50;
  return latest - (latest + 100 - year % 100) % 100;
}

}  // namespace

// time() lags by up to a tick, so a file that has just been written could seem to be from the
// future.
std::int64_t present_date() noexcept {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

std::string format_date(std::int64_t seconds) {
  const std::time_t moment = seconds;
  std::tm parts{};
  gmtime_r(&moment, &parts);
  std::array<char, 64> text{};
  return {text.data(), strftime_l(text.data(), text.size(), preferred_form, &parts, c_locale())};
}

std::optional<std::int64_t> parse_date(std::string_view text) {
  const std::string terminated(text);
  for (const char* form : {preferred_form, short_year_form, "%a %b %e %H:%M:%S %Y"}) {
    std::tm parts{};
    const char* const end = strptime_l(terminated.c_str(), form, &parts, c_locale());
    if (end == nullptr || *end != '\0') continue;
    if (form == short_year_form) parts.tm_year = in_nearest_century(parts.tm_year);
    return timegm(&parts);
  }
  return std::nullopt;
}

// Not inlined, so that no coroutine keeps the address of another thread's cache.
[[gnu::noinline]] std::string_view present_date_text() {
  struct cache {
    std::time_t second = -1;
    std::array<char, 64> text{};
    std::size_t size = 0;
  };
  thread_local cache last;
  if (const std::time_t second = present_date(); second != last.second) [[unlikely]] {
    last.second = second;
    last.size = format_date(second).copy(last.text.data(), last.text.size());
  }
  return {last.text.data(), last.size};
}

}  // namespace weft::http::detail
