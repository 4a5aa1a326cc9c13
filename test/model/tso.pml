// Memory as x86 has it (total store order), for the models beside this file.
//
// A plain store waits in its thread's buffer, where only that thread sees it, and reaches memory
// later, in order. A fence, or a locked instruction, waits until the buffer is empty. A variable
// that only locked instructions write needs no buffer, and is an ordinary Promela variable.
//
// It leaves out the further reorderings of AArch64, and buffers of more than three stores.
//
// Define WORDS and THREADS first. The threads are the first THREADS processes, and the model ends
// with `active proctype hardware() { drain_buffers() }`.

byte memory[WORDS];
chan buffer[THREADS] = [3] of { byte, byte };
typedef view { byte buffered[WORDS]; byte newest[WORDS] };
view own[THREADS];

#define load(word) (own[_pid].buffered[word] > 0 -> own[_pid].newest[word] : memory[word])
#define drained(thread) (len(buffer[thread]) == 0)
#define fence() drained(_pid)
#define locked(steps) atomic { fence(); steps }

inline store(word, value) {
  d_step {
    len(buffer[_pid]) < 3;
    buffer[_pid] ! word, value;
    own[_pid].newest[word] = value;
    own[_pid].buffered[word]++
  }
}

inline drain(thread) {
  d_step {
    thread < THREADS && !drained(thread % THREADS);
    buffer[thread] ? at, written;
    memory[at] = written;
    own[thread].buffered[at]--;
    // Forgetting what is no longer needed keeps equal states equal.
    own[thread].newest[at] = (own[thread].buffered[at] > 0 -> own[thread].newest[at] : 0);
    at = 0;
    written = 0
  }
}

inline drain_buffers() {
  byte at, written;
end:
  do
  :: drain(0)
  :: drain(1)
  :: drain(2)
  :: drain(3)
  od
}
