// Taking a P from an M that did not announce itself: enter(), leave(), dispute() and seize() of
// machine.h, with membarrier and without.
//
// An M enters the runtime three times, perhaps with a nested guard, and may give its P up, while the
// monitor tries twice to take it. Two threads never use the P at once, and its next owner sees all that the M wrote.
//
// It leaves out how the monitor picks its moment (here: any), and which P an M finds again.

#define INSIDE 0
#define TENURE 1
#define CONTENTS 2  // stands for the P's queues and poller
#define WORDS 3
#define THREADS 2
#include "tso.pml"

#define HELD 0
#define FENCED 1
#define CONTESTED 2
#define LOST 3

bool started;
byte when_held;
byte users, uses, owners;  // the truth about the P and its next owners, which no thread can see

inline use_processor() {
  atomic { users++; assert(users == 1 && load(CONTENTS) == uses) }
  store(CONTENTS, uses + 1);
  atomic { uses++; users-- }
}

inline swap_tenure(replacement) {
  locked(seen = memory[TENURE]; memory[TENURE] = (seen == CONTESTED -> replacement : seen))
}

inline dispute() {
#ifndef WITHOUT_FENCE_IN_DISPUTE
  fence();
#endif
  seen = load(TENURE);
#ifndef WITHOUT_SWAP_IN_DISPUTE
  if
  :: seen == CONTESTED -> swap_tenure(when_held)
  :: else
  fi
#endif
}

// The M has its P unless `seen` is LOST.
inline enter() {
#ifndef WITHOUT_COMPILER_FENCE
  store(INSIDE, true);
  seen = load(TENURE);
#else
  seen = load(TENURE);
  store(INSIDE, true);
#endif
  if
  :: seen != HELD -> dispute()
  :: else
  fi
}

active proctype machine() {
  byte seen, round;
  atomic {
    if
    :: when_held = HELD
    :: when_held = FENCED
    fi;
    memory[TENURE] = when_held;
    started = true
  }
  for (round : 1 .. 3) {
    enter();
    if
    :: seen != LOST ->
      use_processor();
      if
      :: enter(); assert(seen != LOST); use_processor()
      :: store(TENURE, LOST); locked(owners++; assert(owners == 1))  // release(), and the idle set
      :: skip
      fi
    :: else
    fi;
    store(INSIDE, false)
  }
}

active proctype monitor() {
  byte seen, round;
  bool outside;
  started;
  for (round : 1 .. 2) {
#ifndef WITHOUT_SWAP_TO_CONTEST
    locked(seen = memory[TENURE]; memory[TENURE] = (seen == LOST -> LOST : CONTESTED));
#else
    locked(seen = when_held; memory[TENURE] = CONTESTED);
#endif
    if
    :: seen == LOST -> break
    :: else
    fi;
#ifndef WITHOUT_MEMBARRIER
    when_held == FENCED || (fence() && drained(0));
#endif
    outside = !load(INSIDE);
#ifndef WITHOUT_SWAP_IN_SEIZE
    swap_tenure((outside -> LOST : when_held));
#else
    locked(seen = CONTESTED; memory[TENURE] = (outside -> LOST : when_held));
#endif
    if
    :: seen == CONTESTED && outside -> atomic { owners++; assert(owners == 1) }; use_processor(); break
    :: else
    fi
  }
}

active proctype hardware() { drain_buffers() }
