#include <weft/core/task/internal/unwind_table.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace weft::detail {
namespace {

struct entry_bases {
  const void* text;
  const void* data;
  const void* function;
};

// How an entry starts, with the encoding of addresses that compilers use for code under 2 GiB.
struct entry_head {
  std::uint32_t length;  // of what follows this word
  std::uint32_t common_entry;
  std::int32_t function;  // from this word
  std::uint32_t function_size;
};

// By DWARF's call frame instruction: a digit is that many bytes, `n` a LEB128 number, and `b` a
// block that starts with its size. DW_CFA_GNU_args_size is not among them.
constexpr std::array<std::string_view, 0x17> operands{"",   "?",  "1",  "2", "4",  "nn", "n", "n",
                                                      "n",  "nn", "",   "",  "nn", "n",  "n", "b",
                                                      "nb", "nn", "nn", "n", "nn", "nn", "nb"};

std::string_view operands_of(unsigned instruction) noexcept {
  constexpr unsigned sign_return_address = 0x2d;  // on AArch64
  if (instruction >= 0x40) return instruction >> 6U == 2 ? "n" : "";
  if (instruction == sign_return_address) return "";
  return instruction < operands.size() ? operands[instruction] : "?";
}

std::uint64_t read_number(const std::uint8_t*& at) noexcept {
  std::uint64_t number = 0;
  for (unsigned shift = 0;; shift += 7) {
    number |= std::uint64_t{*at & 0x7fU} << (shift % 64);
    if (*at++ < 0x80) return number;
  }
}

void skip_block(const std::uint8_t*& at) noexcept {
  const std::uint64_t size = read_number(at);
  at += size;
}

}  // namespace

// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,*-identifier-naming): the unwinder names it.
extern "C" const void* _Unwind_Find_FDE(const void* address, void* bases);

bool may_have_pushed_arguments(const void* return_address) noexcept {
  entry_bases bases{};
  const auto* const entry = static_cast<const std::uint8_t*>(
      _Unwind_Find_FDE(static_cast<const char*>(return_address) - 1, &bases));
  if (entry == nullptr) return true;
  entry_head head{};
  std::memcpy(&head, entry, sizeof head);
  if (reinterpret_cast<std::intptr_t>(entry + offsetof(entry_head, function)) + head.function !=
      reinterpret_cast<std::intptr_t>(bases.function))
    return true;

  const std::uint8_t* at = entry + sizeof head;
  skip_block(at);  // where its handlers are listed
  while (at < entry + sizeof head.length + head.length) {
    for (const char operand : operands_of(*at++)) {
      if (operand == '?') return true;
      if (operand == 'n')
        read_number(at);
      else if (operand == 'b')
        skip_block(at);
      else
        at += operand - '0';
    }
  }
  return false;
}

}  // namespace weft::detail
