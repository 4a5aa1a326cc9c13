#include <weft/core/task/internal/promise.h>

#include <memory>
#include <vector>

namespace weft::detail {
namespace {

// Kept with the G and not the thread: a destructor may wait, in a fiber, and change threads.
struct demolition final : local {
  static constexpr char key = 0;
  static constexpr int deepest = 64;
  demolition() : local(&key) {}

  int depth = 0;
  std::vector<std::coroutine_handle<>> postponed;
};

constexpr char hidden_frames_key = 0;

}  // namespace

void throw_spent_task() { throw_misuse("weft::task: awaited twice, or after it was moved from"); }

failure spent_task_failure() noexcept {
  try {
    throw_spent_task();
  } catch (...) {
    return failure::current();
  }
}

void hide_frames(strand& self) {
  if (!hides_frames(self)) self.locals.add(std::make_unique<local>(&hidden_frames_key));
}

bool hides_frames(const strand& self) noexcept {
  return self.locals.find(&hidden_frames_key) != nullptr;
}

void destroy_frame(std::coroutine_handle<> frame) noexcept {
  WEFT_THIS_THREAD();
  demolition& work = current_locals().find_or_add<demolition>();
  if (work.depth == demolition::deepest) {
    work.postponed.push_back(frame);
    return;
  }
  ++work.depth;
  frame.destroy();
  while (!work.postponed.empty()) {
    const std::coroutine_handle<> next = work.postponed.back();
    work.postponed.pop_back();
    next.destroy();
  }
  --work.depth;
}

}  // namespace weft::detail
