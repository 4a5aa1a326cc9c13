// How Ms sleep and are woken: the protocol of idle_set.h, and machine::find_work().
//
// There are as many Gs as Ps. Each is started by another G or from outside, at any moment, and
// keeps its M until all have begun. So one lost wake-up is a deadlock. A polling M may also wake by
// itself, and race a claim for its P's bit. An M may leave out its search, and may hand a G that it
// has found over to the global queue and go idle.
//
// It leaves out the monitor, timers and I/O, which must not be needed; blocking calls; and the lack
// of threads: each P has its M, for which polling and sleeping are alike. The run-next slot and the
// children are announced as the queue is. The fence in second_look() follows a locked instruction,
// so only a weaker processor would miss it: memory_model_test.cc checks that one.

#define PROCS 2
#define GLOBAL PROCS  // the size of the global queue; word p before it is the tail of P p's queue
#define WORDS (PROCS + 1)
#define THREADS (PROCS + 1)
#include "tso.pml"

byte head[PROCS];
short global_taken;
byte searching_count;
bool idle[PROCS], signalled[PROCS];
byte unborn = PROCS, begun, early_wakes = 1, hand_overs = 1;

#define queued(p) (load(p) > head[p])
#define in_global() (load(GLOBAL) > global_taken)
#define any_idle() (idle[0] || idle[1])
#define when(condition, steps) if :: condition -> steps :: else fi
#define each_processor(steps) for (p : 0 .. PROCS - 1) { steps }; p = 0

// Sets `work` if there is a G to take, and nobody to take it. Idle Ps are skipped.
inline second_look() {
  fence();
  when(any_idle() && searching_count == 0,
       work = in_global(); each_processor(work = work || (!idle[p] && queued(p))))
}

inline claim() {
  do
  :: any_idle() ->
    locked(work = searching_count == 0; searching_count = (work -> 1 : searching_count));
    when(!work, break);
    work = false;
    each_processor(when(!work, locked(work = idle[p]; idle[p] = false); when(work, signalled[p] = true)));
    when(work, work = false; break);
    locked(searching_count--);
#ifndef WITHOUT_LOOK_AFTER_MISSED_CLAIM
    second_look();
#endif
    when(!work, break)
  :: else -> break
  od;
  work = false
}

inline announce_work() {
#ifndef WITHOUT_FENCE_IN_ANNOUNCE
  fence();
#endif
  when(searching_count == 0, claim())
}

inline look_and_wake() { second_look(); when(work, claim()) }

inline push() { atomic { p = load(_pid) + 1; store(_pid, p); p = 0 } }

inline take_from(victim) {
  when(queued(victim), locked(when(queued(victim), head[victim]++; goto found)))
}

active [PROCS] proctype machine() {
  byte p, share;
  bool searching, work;
look_nearby:
  locked(share = (in_global() -> (load(GLOBAL) - global_taken) / PROCS + 1 : 0);
         global_taken = global_taken + share);
  do
  :: share > 0 -> push(); share--
  :: else -> break
  od;
  take_from(_pid);

  if
  :: !searching && 2 * searching_count + idle[0] + idle[1] < PROCS ->
    locked(searching_count++; searching = true)
  :: true
  fi;
  when(searching, each_processor(when(p != _pid && !idle[p], take_from(p))));

go_idle:
  locked(idle[_pid] = true);
  when(searching, locked(searching_count--; searching = false));
#ifndef WITHOUT_LOOK_BEFORE_SLEEP
  look_and_wake();
#endif
  // A wake that comes by itself is a choice made here, so that it never covers for a lost one.
  if
  :: atomic { early_wakes > 0 -> early_wakes-- }
  :: true -> atomic { signalled[_pid] -> signalled[_pid] = false }
  fi;
  locked(searching = !idle[_pid]; idle[_pid] = false);
  goto look_nearby;

found:
  p = 0;
  // machine::hands_over()
  if
  :: atomic { _pid != 0 && !searching && !queued(_pid) && hand_overs > 0 -> hand_overs-- };
    locked(global_taken--);
    announce_work();
    goto go_idle
  :: true
  fi;
  if
  :: searching ->
    locked(searching_count--);
#ifndef WITHOUT_LOOK_BY_LAST_SEARCHER
    look_and_wake()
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
  byte p;
  bool work;
  do
  :: atomic { unborn > 0 -> unborn-- }
    atomic { p = load(GLOBAL) + 1; store(GLOBAL, p); p = 0 }
    announce_work()
  :: unborn == 0 -> break
  od
}

active proctype hardware() { drain_buffers() }
