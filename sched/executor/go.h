// go(task), go(callable, args...): starts a G, and returns its join_handle.
//
//   auto answer = weft::go(fetch, url);
//   weft::go([peer = std::move(peer)]() mutable -> weft::task<> { ... });
//
// The G owns the callable and its arguments, moved or copied as for std::thread, so a lambda's
// captures stay alive; use std::ref to lend. The callable runs in the new G. If it returns an
// awaitable, the G awaits that. In place of a task, any awaitable will do.
//
// The G is not cancelled with the one that started it, but by its handle or when the runtime ends.
// One that is cancelled before it begins still runs, up to its first wait. For Gs that must end
// before their creator does, use with_scope().
//
// Outside a runtime it throws std::logic_error; other threads use runtime::go.
//
// go_fiber([stack_options,] callable, args...) is the same for a fiber: the callable runs on a
// stack of its own, and may call wait(). The stack is taken when it first runs; if the kernel
// refuses, the G fails with a std::system_error.
#pragma once

#include <weft/sched/executor/internal/spawner.h>
#include <weft/sched/executor/join_handle.h>
#include <weft/sched/fiber/internal/fiber.h>

namespace weft {

inline constexpr detail::spawner<detail::task_kind> go;
inline constexpr detail::spawner<detail::fiber_kind> go_fiber;

}  // namespace weft
