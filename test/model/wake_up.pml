// How Ms sleep and are woken: the protocol of sched/executor/internal/scheduler.h, and machine::find_work().
//
// There are as many Gs as Ps. Each is started by another G or from outside, at any moment, and
// keeps its M until all have begun. So one lost wake-up is a deadlock.
//
// It leaves out the monitor, timers and I/O, which must not be needed; blocking calls; and the lack
// of threads: each P has its M, for which polling and sleeping are alike. The run-next slot and the
// fork deque are announced as the queue is. The fence in look_once_more() follows a locked
// instruction, so only a weaker processor than this one would miss it.

#define PROCS 2
#define GLOBAL PROCS  // the size of the global queue; word p before it is the tail of P p's queue
#define WORDS (PROCS + 1)
#define THREADS (PROCS + 1)
#include "tso.pml"

byte head[PROCS];
byte idle_count, searching_count;
bool mutex, idle[PROCS];
byte unborn = PROCS, begun;

#define queued(p) (load(p) > head[p])
#define lock() atomic { fence() && !mutex -> mutex = true }
#define unlock() locked(mutex = false)
#define when(condition, steps) if :: condition -> steps :: else fi
#define each_processor(steps) for (p : 0 .. PROCS - 1) { steps }; p = 0

// Any idle P, where the code takes the latest.
inline wake_searcher_locked() {
  if
  :: searching_count == 0 && idle_count != 0 ->
    locked(searching_count++);
    atomic {
      idle_count--;
      if
      :: idle[0] -> idle[0] = false
      :: idle[1] -> idle[1] = false
      :: idle[PROCS - 1] -> idle[PROCS - 1] = false
      fi
    }
  :: else
  fi
}

inline wake_searcher() {
  when(idle_count != 0, when(searching_count == 0, lock(); wake_searcher_locked(); unlock()))
}

inline announce_work() {
#ifndef WITHOUT_FENCE_IN_ANNOUNCE
  fence();
#endif
  wake_searcher()
}

inline look_once_more() {
  fence();
  if
  :: idle_count != 0 ->
    work = load(GLOBAL) != 0;
    each_processor(work = work || queued(p));
    when(work, work = false; wake_searcher())
  :: else
  fi
}

inline push() { atomic { p = load(_pid) + 1; store(_pid, p); p = 0 } }

inline take_from(victim) {
  when(queued(victim), locked(when(queued(victim), head[victim]++; goto found)))
}

active [PROCS] proctype machine() {
  byte p, share;
  bool searching, work;
look_nearby:
  if
  :: load(GLOBAL) != 0 ->
    lock();
    // Nobody acts on a size that is too large, so this store may as well be seen at once.
    atomic {
      share = (load(GLOBAL) == 0 -> 0 : load(GLOBAL) / PROCS + 1);
      memory[GLOBAL] = load(GLOBAL) - share
    }
    unlock();
    do
    :: share > 0 -> push(); share--
    :: else -> break
    od
  :: else
  fi;
  take_from(_pid);

  when(!searching && 2 * searching_count + idle_count < PROCS,
       locked(searching_count++; searching = true));
  when(searching, each_processor(when(p != _pid, take_from(p))));

  // scheduler::idle()
  lock();
  when(load(GLOBAL) != 0, unlock(); goto look_nearby);
  locked(idle[_pid] = true; idle_count++);
  when(searching, locked(searching_count--; searching = false));
  unlock();
#ifndef WITHOUT_LOOK_BEFORE_SLEEP
  look_once_more();
#endif
  atomic { !idle[_pid] -> searching = true }
  goto look_nearby;

found:
  p = 0;
  if
  :: searching ->
    locked(searching_count--; work = searching_count == 0);
#ifndef WITHOUT_LOOK_BY_LAST_SEARCHER
    when(work, work = false; look_once_more())
#endif
  :: else ->
#ifndef WITHOUT_ANNOUNCING_THE_REST
    when(queued(_pid), announce_work())
#else
    skip
#endif
  fi;

  // The G.
  begun++;
  do
  :: atomic { unborn > 0 -> unborn-- }; push(); announce_work()
  :: break
  od;
  begun == PROCS
}

// scheduler::inject()
active proctype outsider() {
  byte size;
  do
  :: atomic { unborn > 0 -> unborn-- }
    lock();
    atomic { size = load(GLOBAL) + 1; store(GLOBAL, size); size = 0 }
    if
    :: idle_count != 0 ->
#ifndef WITHOUT_FENCE_IN_INJECT
      fence();
#endif
      wake_searcher_locked()
    :: else
    fi;
    unlock()
  :: unborn == 0 -> break
  od
}

active proctype hardware() { drain_buffers() }
