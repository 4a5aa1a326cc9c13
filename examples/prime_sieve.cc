// The concurrent prime sieve: a chain of Gs, each of which strikes out the multiples of one prime.
//
//   tools/run prime_sieve --count 100
#include <weft/weft.h>

#include <cstdio>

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

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(argc, argv, "[--count 25]");
  // The work grows with the square.
  const int count = line.number("--count", 25, 0, 100'000);
  return line.run([&] { return print_primes(count); });
}
