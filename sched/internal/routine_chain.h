// A first-in, first-out list of Gs that allocates nothing: the global queue, and the batches that
// enter and leave it.
#pragma once

#include <cstddef>

#include <weft/sched/internal/routine.h>

namespace weft::detail {

struct routine_chain {
  void append(routine& added) noexcept {
    routine_chain one{&added, &added, 1};
    splice(one);
  }

  // Leaves `other` empty.
  void splice(routine_chain& other) noexcept {
    if (other.size == 0) return;
    (size == 0 ? first : last->next) = other.first;
    last = other.last;
    size += other.size;
    other = {};
  }

  routine* pop() noexcept {
    if (size == 0) return nullptr;
    --size;
    routine* const oldest = first;
    first = oldest->next;
    return oldest;
  }

  routine* first = nullptr;
  routine* last = nullptr;
  std::size_t size = 0;
};

}  // namespace weft::detail
