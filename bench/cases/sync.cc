// Locks, signals and channels.
#include <array>
#include <atomic>
#include <functional>
#include <string>

#include "bench/cases/case.h"

namespace everyday {
namespace {

template <form F>
F mutex_alone(int64_t count) {
  weft::mutex lock;
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto guard = co_await lock.lock();
    ++total;
  }
  co_return total;
}

template <bool waits_inside>
task mutex_shared(int64_t count) {
  weft::mutex lock;
  int64_t total = 0;
  co_await sum_of(4, [&]() -> task {
    for (int64_t i = 0; i < count / 4; ++i) {
      const auto guard = co_await lock.lock();
      if constexpr (waits_inside) co_await weft::yield();
      ++total;
    }
    co_return 0;
  });
  co_return total;
}

template <form F>
F read_lock_alone(int64_t count) {
  weft::shared_mutex lock;
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto guard = co_await lock.lock_shared();
    ++total;
  }
  co_return total;
}

task read_mostly(int64_t count) {
  weft::shared_mutex lock;
  int64_t version = 1;
  co_return co_await sum_of(4, [&]() -> task {
    int64_t done = 0;
    for (int64_t i = 0; i < count / 4; ++i) {
      if (i % 100 == 0) {
        const auto guard = co_await lock.lock();
        done += ++version > 0;
      } else {
        const auto guard = co_await lock.lock_shared();
        done += version > 0;
      }
    }
    co_return done;
  });
}

task semaphore_alone(int64_t count) {
  weft::semaphore permits(4);
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto held = co_await permits.hold();
    ++total;
  }
  co_return total;
}

task semaphore_shared(int64_t count) {
  weft::semaphore permits(4);
  co_return co_await sum_of(20, [&]() -> task {
    int64_t done = 0;
    for (; done < count / 20; ++done) {
      const auto held = co_await permits.hold();
      co_await weft::yield();
    }
    co_return done;
  });
}

task wait_group_alone(int64_t count) {
  weft::wait_group group;
  int64_t done = 0;
  for (; done < count; ++done) {
    group.add();
    group.done();
    co_await group.wait();
  }
  co_return done;
}

task wait_group_of_ten(int64_t count) {
  std::atomic<int64_t> ran = 0;
  for (int64_t i = 0; i < count / 10; ++i) {
    weft::wait_group group(10);
    for (int j = 0; j < 10; ++j) {
      weft::go([&]() -> weft::task<> {
        ++ran;
        group.done();
        co_return;
      });
    }
    co_await group.wait();
  }
  co_return ran;
}

task event_already_set(int64_t count) {
  weft::event ready;
  ready.set();
  int64_t done = 0;
  for (; done < count; ++done) co_await ready.wait();
  co_return done;
}

task event_turns(int64_t count) {
  weft::event ping;
  weft::event pong;
  auto other = weft::go([&]() -> task {
    int64_t turns = 0;
    for (; turns < count; ++turns) {
      co_await ping.wait();
      ping.reset();
      pong.set();
    }
    co_return turns;
  });
  for (int64_t i = 0; i < count; ++i) {
    ping.set();
    co_await pong.wait();
    pong.reset();
  }
  co_return co_await other;
}

task condition_turns(int64_t count) {
  weft::mutex lock;
  weft::condition_variable changed;
  int64_t turn = 0;
  const auto play = [&](int64_t side) -> weft::task<> {
    for (int64_t i = 0; i < count / 2; ++i) {
      auto guard = co_await lock.lock();
      co_await changed.wait(guard, [&] { return turn % 2 == side; });
      ++turn;
      changed.notify_one();
    }
  };
  auto other = weft::go(play, 1);
  co_await play(0);
  co_await other;
  co_return turn;
}

using numbers = weft::channel<int64_t>;

template <form F>
F add_one(numbers from, numbers to) {
  while (const auto value = co_await from.recv()) co_await to.send(*value + 1);
  co_return 0;
}

// With `limited`, each reply has a minute in which to come.
template <form F, bool limited = false>
F channel_round_trip(int64_t count) {
  const numbers ping;
  const numbers pong;
  auto other = start(add_one<F>, ping, pong);
  int64_t value = 0;
  for (int64_t i = 0; i < count; ++i) {
    co_await ping.send(value);
    if constexpr (limited)
      value = *co_await weft::timeout(1min, pong.recv());
    else
      value = *co_await pong.recv();
  }
  ping.close();
  co_await other;
  co_return value;
}

template <form F>
F add_up(numbers from) {
  int64_t sum = 0;
  while (const auto value = co_await from.recv()) sum += *value;
  co_return sum;
}

template <form F>
F send_numbers(numbers to, int64_t first, int64_t end) {
  for (int64_t i = first; i < end; ++i) co_await to.send(i);
  co_return 0;
}

template <form F>
F channel_of_numbers(int64_t count) {
  const numbers queue(64);
  auto consumer = start(add_up<F>, queue);
  co_await send_numbers<F>(queue, 0, count);
  queue.close();
  co_return co_await consumer;
}

task channel_of_strings(int64_t count) {
  const weft::channel<std::string> queue(64);
  auto consumer = weft::go([queue]() -> task {
    int64_t bytes = 0;
    while (const auto text = co_await queue.recv()) bytes += std::ssize(*text);
    co_return bytes;
  });
  for (int64_t i = 0; i < count; ++i) co_await queue.send(std::string(100, 'x'));
  queue.close();
  co_return co_await consumer;
}

task channel_without_waiting(int64_t count) {
  const numbers queue(64);
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i)
    if (queue.try_send(i)) sum += *queue.try_recv();
  co_return sum;
}

task new_channels(int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const numbers queue(16);
    co_await queue.send(i);
    queue.close();
    sum += *co_await queue.recv();
  }
  co_return sum;
}

task worker_pool(int64_t count) {
  struct job {
    int64_t value;
    numbers reply;
  };
  const weft::channel<job> jobs(64);
  auto workers = weft::go(sum_of(4, [jobs]() -> task {
    while (const auto next = co_await jobs.recv()) co_await next->reply.send(next->value + 1);
    co_return 0;
  }));
  const int64_t total = co_await sum_of(20, [&]() -> task {
    int64_t value = 0;
    for (int64_t i = 0; i < count / 20; ++i) {
      const numbers reply(1);
      co_await jobs.send(job{value, reply});
      value = *co_await reply.recv();
    }
    co_return value;
  });
  jobs.close();
  co_await workers;
  co_return total;
}

template <form F>
F select_of_three(int64_t count) {
  const numbers low(16);
  const numbers high(16);
  weft::event stop;
  auto first = start(send_numbers<F>, low, 0, count / 2);
  auto second = start(send_numbers<F>, high, count / 2, count);
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto got = co_await weft::select(low.recv(), high.recv(), stop.wait());
    sum += got.index() == 0 ? *std::get<0>(got) : *std::get<1>(got);
  }
  co_await first;
  co_await second;
  co_return sum;
}

const auto sync_cases = std::to_array<timed_case>({
    {"mutex", mutex_alone<task>, mutex_alone<plain>},
    {"mutex_contended/brief", mutex_shared<false>},
    {"mutex_contended/yielding", mutex_shared<true>},
    {"shared_mutex/alone", read_lock_alone<task>, read_lock_alone<plain>},
    {"shared_mutex/contended", read_mostly},
    {"semaphore/alone", semaphore_alone},
    {"semaphore/contended", semaphore_shared},
    {"wait_group/alone", wait_group_alone},
    {"wait_group/ten", wait_group_of_ten},
    {"event/set", event_already_set},
    {"event/turns", event_turns},
    {"condition_variable", condition_turns},
    {"channel_round_trip", channel_round_trip<task>, channel_round_trip<plain>},
    {"timeout_unused/waits", channel_round_trip<task, true>, channel_round_trip<plain, true>},
    {"channel_buffered/numbers", channel_of_numbers<task>, channel_of_numbers<plain>},
    {"channel_buffered/strings", channel_of_strings},
    {"channel_buffered/try", channel_without_waiting},
    {"channel_new", new_channels},
    {"worker_pool", worker_pool},
    {"select", select_of_three<task>, select_of_three<plain>},
});

}  // namespace
}  // namespace everyday
