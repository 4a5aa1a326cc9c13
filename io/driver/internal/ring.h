// An M's io_uring.
//
// It has SINGLE_ISSUER and DEFER_TASKRUN, so the kernel does its work only when that thread asks,
// and never interrupts the thread's other calls. While the thread is away the ring is frozen. Only
// polls are ever left in flight, so the kernel then holds none of the users' buffers.
//
// A ring is opened when it is first needed, and closed as its thread ends: closing one does
// interrupt the thread. It takes no descriptor.
#pragma once

#include <liburing.h>

#include <atomic>
#include <concepts>
#include <vector>

#include <weft/io/driver/internal/io_poller.h>

namespace weft::detail {

// What the rings of a runtime share.
struct ring_settings {
  unsigned entries;
  // False with single_thread, whose M may be any thread. Its ring only moves bytes.
  bool has_own_thread;
  // How many more may be opened at their first request. Past that, an M must have held a P for a
  // while: so a crowd of Gs that block one after another gets no crowd of rings.
  std::atomic<int> allowance = 0;
};

class ring final : public thread_io {
 public:
  explicit ring(ring_settings& settings) noexcept : settings_(settings) {}
  ~ring() override { close(); }

  // Throws a std::system_error that says why the kernel gives none.
  static void probe(const ring_settings& settings);

  [[nodiscard]] bool has_work() noexcept override;
  // Cancels its polls, and drops what they bring.
  void leave_poller() noexcept override;
  void close() noexcept override;

  [[nodiscard]] bool is_open() const noexcept { return is_open_; }
  bool try_open() noexcept;
  [[nodiscard]] bool can_wait() const noexcept { return settings_.has_own_thread; }

  // These queue a request, whose completion comes with `key`. Keys are small, and each has one
  // request at a time.
  void add_transfer(std::uint32_t key, const request& wanted) noexcept;
  void add_poll(std::uint32_t key, int descriptor, unsigned events) noexcept;
  void cancel_poll(std::uint32_t key) noexcept;
  [[nodiscard]] bool is_polling(std::uint32_t key) const noexcept {
    return key < polling_.size() && polling_[key];
  }

  // Submits, and gives `finish` each completion that there is. Every transfer has ended by then.
  void flush(std::invocable<std::uint32_t, int> auto finish) noexcept {
    for (int rounds = 0;; ++rounds) {
      for (io_uring_cqe* entry = next_completion(); entry != nullptr; entry = next_completion()) {
        const std::uint64_t key = entry->user_data;
        const int outcome = entry->res;
        io_uring_cqe_seen(&ring_, entry);
        if (key == of_a_cancel) continue;
        if (is_polling(key)) {
          polling_[key] = false;
          --polls_;
        } else {
          --transfers_;
        }
        finish(static_cast<std::uint32_t>(key), outcome);
      }
      // The kernel gives a few at a time, and more may keep coming.
      constexpr int most_rounds = 16;
      if (transfers_ == 0 && io_uring_sq_ready(&ring_) == 0 &&
          (rounds >= most_rounds || !kernel_has_more()))
        return;
      enter(0);
    }
  }
  // Submits, and waits for a completion or the time.
  void wait(time_point until) noexcept;

  // The poller whose polls it holds.
  const poller* user = nullptr;

 private:
  static constexpr std::uint64_t of_a_cancel = ~std::uint64_t{0};

  io_uring_sqe* next_entry() noexcept;
  io_uring_cqe* next_completion() noexcept;
  void enter(unsigned awaited) noexcept;
  [[nodiscard]] bool kernel_has_more() const noexcept;

  ring_settings& settings_;
  io_uring ring_{};
  spinlock open_lock_;  // for has_work()
  bool is_open_ = false;
  int attempts_ = 0;
  std::size_t polls_ = 0;
  std::size_t transfers_ = 0;
  std::vector<bool> polling_;  // by key
};

}  // namespace weft::detail
