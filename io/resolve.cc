#include <weft/io/resolve.h>

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>

#include <weft/core/attempt.h>
#include <weft/io/internal/host_name.h>
#include <weft/io/internal/io_system.h>
#include <weft/sched/when_all.h>

namespace weft {
namespace {

bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }

bool belongs_in_a_name(char c) noexcept {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '_' ||
         c == '.';
}

// No name ends in a number, and getaddrinfo would read "127.1" or "0x7f000001" as an address.
bool ends_in_a_number(std::string_view host) noexcept {
  if (host.ends_with('.')) host.remove_suffix(1);
  const std::string_view last = host.substr(host.rfind('.') + 1);
  if (last.starts_with("0x") || last.starts_with("0X"))
    return last.find_first_not_of("0123456789abcdefABCDEF", 2) == std::string_view::npos;
  return std::ranges::all_of(last, is_digit);
}

}  // namespace

std::optional<detail::host_name> detail::host_name::parse(std::string_view text) {
  if (text.find("://") != std::string_view::npos)
    refuse_address(text, "it is a URL; write HOST:PORT");
  const std::size_t colon = text.rfind(':');
  const std::string_view host = text.substr(0, colon);
  if (colon == std::string_view::npos || host.find_first_of("[:") != std::string_view::npos ||
      ends_in_a_number(host))
    return std::nullopt;
  if (host.size() - (host.ends_with('.') ? 1 : 0) > 253)
    refuse_address(text, "a host name has at most 253 characters");
  if (!std::ranges::all_of(host, belongs_in_a_name))
    refuse_address(text, "a host name has only ASCII letters, digits, '-', '_' and '.'");
  return host_name{std::string(host), port_after(colon, text)};
}

task<std::vector<address>> detail::host_name::look_up(int family) const {
  return current_system().look_up(host, port, family);
}

failure detail::host_name::not_found() const {
  return failure::system(io_errc::no_such_host, fmt::format("look up {:?}", host));
}

task<std::vector<address>> resolve(std::string host_and_port) {
  const std::optional<detail::host_name> name = detail::host_name::parse(host_and_port);
  std::vector<address> all;
  if (!name) {
    all.emplace_back(host_and_port);
    co_return all;
  }
  const auto answers =
      co_await when_all(attempt(name->look_up(AF_INET6)), attempt(name->look_up(AF_INET)));
  const auto& v6 = std::get<0>(answers);
  const auto& v4 = std::get<1>(answers);
  const std::size_t v6_count = v6 ? v6.value().size() : 0;
  const std::size_t v4_count = v4 ? v4.value().size() : 0;
  for (std::size_t rank = 0; rank < std::max(v6_count, v4_count); ++rank) {
    if (rank < v6_count) all.push_back(v6.value()[rank]);
    if (rank < v4_count) all.push_back(v4.value()[rank]);
  }
  if (!all.empty()) co_return all;
  if (!v4) v4.failure().raise();
  if (!v6) v6.failure().raise();
  name->not_found().raise();
}

}  // namespace weft
