// The concurrent prime sieve: a chain of Gs, each of which strikes out the multiples of one prime.
//
//   tools/run prime_sieve --count 100
#include <weft/weft.h>

#include <charconv>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "examples/command_line.h"

namespace {

using numbers = weft::channel<int>;

weft::task<> count_up(numbers out) {
  for (int n = 2;; ++n) co_await out.send(n);
}

weft::task<> strike_out(int prime, numbers in, numbers out) {
  while (const auto n = co_await in.recv())
    if (*n % prime != 0) co_await out.send(*n);
}

weft::task<> print_primes(int count) {
  co_await weft::with_scope([count](weft::scope& chain) -> weft::task<> {
    numbers last;
    chain.go(count_up, last);
    for (int i = 0; i < count; ++i) {
      const int prime = (co_await last.recv()).value();
      std::printf("%d\n", prime);
      const numbers next;
      chain.go(strike_out, prime, last, next);
      last = next;
    }
    chain.cancel();
  });
}

int parse_count(const std::string& text) {
  constexpr int most = 100'000;  // the work grows with the square
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || *end != '\0' || count < 0 || count > most)
    throw std::invalid_argument("--count takes 0 to " + std::to_string(most) + ", not " + text);
  return count;
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line arguments(argc, argv, "[--count 25]");
  const std::string count = arguments.option("--count", "25");
  return arguments.run([&] { return print_primes(parse_count(count)); });
}
