// address: an IPv4 or IPv6 address with a port. A plain value, which refers to nothing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

struct sockaddr;

namespace weft {

class address {
 public:
  // No address. Nothing can be bound or connected to it.
  address() = default;

  // From "127.0.0.1:80", "[::1]:80" or "[fe80::1%eth0]:80". Anything else throws
  // std::invalid_argument, which says what is wrong with it.
  explicit address(std::string_view text);

  // From what the kernel gave. A family other than IPv4 and IPv6 makes no address.
  address(const sockaddr* native, std::size_t size) noexcept;

  [[nodiscard]] bool is_v4() const noexcept;
  [[nodiscard]] bool is_v6() const noexcept;
  // Without brackets.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] std::uint16_t port() const noexcept;
  // In the form that the constructor takes.
  [[nodiscard]] std::string to_string() const;

  [[nodiscard]] const sockaddr* native() const noexcept {
    return reinterpret_cast<const sockaddr*>(bytes_.data());
  }
  [[nodiscard]] std::size_t native_size() const noexcept;

  friend bool operator==(const address&, const address&) = default;
  friend std::ostream& operator<<(std::ostream& out, const address& shown);

 private:
  alignas(4) std::array<unsigned char, 28> bytes_{};
};

}  // namespace weft
