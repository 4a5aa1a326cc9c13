// The lock of biased_lock.h. Two threads take it three times each, and either may be
// given the bias at any of them. They are never inside together, and each sees all that the other
// wrote.
//
// It leaves out the counting that decides when to bias, and a kernel that refuses membarrier.

#define FAVOURITE 0  // a thread's number plus one, or 0
#define INSIDE 1
#define PLAIN 2
#define CONTENTS 3  // stands for what the lock guards
#define WORDS 4
#define THREADS 2
#include "tso.pml"

byte only_favourite;
byte users, uses;  // the truth about the lock, which no thread can see

inline use_contents() {
  atomic { users++; assert(users == 1 && load(CONTENTS) == uses) }
  store(CONTENTS, uses + 1);
  atomic { uses++; users-- }
}

inline enter_as_favourite() {
  if
  :: load(FAVOURITE) == _pid + 1 ->
    store(INSIDE, true);
#ifndef WITHOUT_SECOND_LOOK
    if
    :: load(FAVOURITE) != 0 -> goto as_favourite
    :: else -> store(INSIDE, false)
    fi
#else
    goto as_favourite
#endif
  :: else
  fi
}

inline revoke() {
  store(FAVOURITE, 0);
  fence();
#ifndef WITHOUT_MEMBARRIER
  drained(1 - _pid);
#endif
#ifndef WITHOUT_WAITING
  !load(INSIDE)
#endif
}

#ifndef WITHOUT_RULE_OF_ONE_FAVOURITE
#define may_be_favourite() (only_favourite == 0 || only_favourite == _pid + 1)
#else
#define may_be_favourite() true
#endif

active [THREADS] proctype thread() {
  byte round;
  for (round : 1 .. 3) {
    enter_as_favourite();
    atomic { fence() && !memory[PLAIN] -> memory[PLAIN] = true }
    if
    :: load(FAVOURITE) != 0 -> revoke()
    :: load(FAVOURITE) == 0 && may_be_favourite() ->
      only_favourite = _pid + 1;
      store(INSIDE, true);
      store(FAVOURITE, _pid + 1);
      store(PLAIN, false);
      goto as_favourite
    :: load(FAVOURITE) == 0
    fi;
    use_contents();
    store(PLAIN, false);
    goto unlocked;
as_favourite:
    use_contents();
    store(INSIDE, false);
unlocked:
    skip
  }
}

active proctype hardware() { drain_buffers() }
