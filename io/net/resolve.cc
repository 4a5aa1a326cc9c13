#include <weft/io/net/resolve.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/net/internal/host_name.h>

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

// RFC 8305, section 4. The family of the best address leads.
std::vector<address> alternate_families(const std::vector<address>& best_first) {
  std::array<std::vector<address>, 2> families;
  for (const address& each : best_first)
    families[each.is_v6() == best_first.front().is_v6() ? 0 : 1].push_back(each);
  std::vector<address> all;
  for (std::size_t rank = 0; all.size() < best_first.size(); ++rank)
    for (const std::vector<address>& family : families)
      if (rank < family.size()) all.push_back(family[rank]);
  return all;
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

task<std::vector<address>> detail::host_name::look_up() const {
  const std::vector<address> found = co_await current_system().look_up(host, port);
  if (found.empty())
    co_return failing{failure::system(io_errc::no_such_host, fmt::format("look up {:?}", host))};
  co_return alternate_families(found);
}

task<std::vector<address>> resolve(std::string host_and_port) {
  const std::optional<detail::host_name> name = detail::host_name::parse(host_and_port);
  if (name) co_return co_await name->look_up();
  co_return std::vector<address>(1, address(host_and_port));
}

}  // namespace weft
