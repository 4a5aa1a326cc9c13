// Generators: taking turns on one thread, pipelines, a visitor as a range, and stages that overlap.
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;

weft::generator<int> count() {
  for (int c = 1; c <= 5; ++c) {
    std::printf("%d\n", c);
    co_yield c;
  }
}

weft::generator<char> chars() {
  for (char c = 'a'; c <= 'z'; ++c) {
    std::printf("%c\n", c);
    co_yield c;
  }
}

void take_turns() {
  std::puts("Calling count() runs none of it:");
  auto t1 = count();
  auto t2 = chars();
  std::puts("###");

  std::puts("Each next() runs one generator to its next yield:");
  t1.next();
  t2.next();
  t1.next();
  t2.next();
  std::puts("###");
}

weft::generator<int> naturals() {
  for (int i = 1;; ++i) co_yield i;
}

void sum_odd_squares() {
  const int sum = naturals() | weft::map([](int i) { return i * i; }) |
                  weft::filter([](int square) { return square % 2 == 1; }) | weft::take(5) |
                  weft::reduce(0, std::plus());
  std::printf("The first five odd squares add up to %d.\n", sum);
}

// An ordinary recursive function, which knows nothing of generators.
void hanoi(int discs, char from, char to, char spare,
           const std::function<void(std::string)>& move) {
  if (discs == 0) return;
  hanoi(discs - 1, from, spare, to, move);
  move({from, '>', to});
  hanoi(discs - 1, spare, to, from, move);
}

void move_discs() {
  auto moves = weft::greenlet_generator<std::string>(
      [](auto& yield) { hanoi(64, 'A', 'C', 'B', std::ref(yield)); });
  std::printf("A tower of 64 discs begins:");
  for (const std::string& move : moves | weft::take(4)) std::printf(" %s", move.c_str());
  std::puts("");
}

weft::task<int> slow_square(int i) {
  co_await weft::sleep(10ms);
  co_return i* i;
}

weft::task<> overlap() {
  std::puts("Slow squares, eight at a time and still in order:");
  co_await (naturals() | weft::parallel_map(8, slow_square) | weft::take(12) | weft::chunk(4) |
            weft::for_each([](const std::vector<int>& row) {
              for (const int square : row) std::printf("%4d", square);
              std::puts("");
            }));
}

}  // namespace

int main() {
  take_turns();
  sum_odd_squares();
  move_discs();
  weft::run(overlap);
}
