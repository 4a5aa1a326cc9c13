#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/task/task.h>
#include <weft/io/net/address.h>

namespace weft::detail {

// Throws the std::invalid_argument for text that is no "HOST:PORT".
[[noreturn]] void refuse_address(std::string_view text, std::string_view why);
// The PORT of "HOST:PORT", or that refusal.
std::uint16_t port_after(std::size_t colon, std::string_view text);

// "HOST:PORT" with a name for its host.
struct host_name {
  // Nothing if the text is meant as an IP address, which address's constructor then judges. Other
  // text that is no name and port throws std::invalid_argument.
  static std::optional<host_name> parse(std::string_view text);

  // As weft::resolve, through the calling G's io_system.
  [[nodiscard]] task<std::vector<address>> look_up() const;

  std::string host;
  std::uint16_t port;
};

}  // namespace weft::detail
