// How a G parks: wake(), interrupt(), settle() and recall() of park_state.h, with
// waiter::begin() and the part of machine::execute() that calls them.
//
// A G waits twice, on either of two Ms, while a source wakes it and a third thread may cancel it.
// It is never queued twice or while it runs, each wait ends by one wake or one withdrawal, it sees
// its frame and the value that it was given, and it always ends.
//
// It leaves out the cancellation tree (one flag here), the source's lock (its sections are single
// steps), select, and yields. A compare-and-swap loop is the one step in which it succeeds.

#define FRAME 0  // how many waits the G has begun
#define VALUE 1  // which of them the source served last
#define WORDS 2
#define THREADS 4
#include "tso.pml"

#define PARKED 1
#define WOKEN 2
#define INTERRUPTED 4
#define RECALLED 8

byte state;
bool queued = true, cancelled, waiting;
bool listed, hastened;  // the source's
bool cancel_is_coming, ended;
// The truth, which no thread can see.
byte waits, endings, withdrawals;
bool running, woken;

inline ready() { locked(assert(!queued && !running); queued = true) }

// Whoever clears PARKED queues the G.
inline signal(if_parked, otherwise) {
  locked(seen = state; state = (seen == PARKED -> if_parked : seen | otherwise));
  if
  :: seen == PARKED -> ready()
  :: else
  fi
}
#define wake() signal(0, WOKEN)
#define interrupt() signal(RECALLED | INTERRUPTED, INTERRUPTED)

inline park_if(quiet) {
  locked(if :: quiet -> state = PARKED; goto next :: else fi)
}

active [2] proctype machine() {
  byte seen;
next:
  atomic {
    seen = 0;
    if
    :: queued && fence() -> queued = false
    :: ended -> goto done
    fi
  }
  if
  :: state & RECALLED -> goto settle
  :: else
  fi;

resume:
  atomic {
    assert(!running && endings == waits && load(FRAME) == waits);
    assert(!woken || load(VALUE) == waits);
    running = true; woken = false; waiting = false; withdrawals = 0
  }
  if
  :: waits == 2 -> ended = true; goto done
  :: else
  fi;
#ifndef WITHOUT_CHECK_BEFORE_WAIT
  if
  :: cancelled -> ended = true; goto done
  :: else
  fi;
#endif
  locked(listed = true; waits++);
  store(FRAME, waits);
  atomic { waiting = true; running = false }
  if
  :: locked(state = state | RECALLED); ready(); goto next  // the monitor has taken the M's P
  :: skip
  fi;

settle:
#ifndef WITHOUT_CHECK_IN_SETTLE
  park_if(state == 0);
#else
  park_if(true);
#endif
  do
  :: locked(seen = state; state = 0);
    if
    :: seen & WOKEN -> goto resume
    :: else
    fi;
    if
    :: waiting && cancelled ->
#ifndef WITHOUT_FORGETTING_WAITER
      waiting = false;
#endif
      atomic {
        fence();
        withdrawals++;
        assert(withdrawals == 1);
        if
        :: listed -> listed = false; endings++; goto resume
        :: listed -> hastened = true  // the kernel has its buffer
        :: else
        fi
      }
    :: else
    fi;
#ifndef WITHOUT_RECHECK_IN_SETTLE
    park_if(state == 0)
#else
    park_if(true)
#endif
  od;
done:
}

// It may fall silent if a cancel is coming, so that neither covers for the loss of the other.
active proctype source() {
  byte seen;
  bool silent;
end:
  do
  :: atomic { listed && (!silent || hastened) && fence() -> listed = false; hastened = false }
    store(VALUE, waits);
    atomic { endings++; woken = true }
    wake()
  :: cancel_is_coming && !silent -> silent = true
  od
}

// An outer node is marked first, which interrupts the G before its own node says why.
active proctype canceller() {
  byte seen;
  if
  :: cancel_is_coming = true; interrupt(); cancelled = true; interrupt()
  :: interrupt()  // under a shield
  :: skip
  fi
}

active proctype hardware() { drain_buffers() }
