/* One worker's pulse, and the watcher: src/common/objects/pulse.c and threads/watcher.c.
 *
 * The alarm may ring whenever the pulse runs, and a reading of the clock may put the next one off.
 * The worker runs handlers, makes long batches and sleeps, until it sticks in a handler. By the time
 * that nothing can move, the watcher must have found it there. */

#include "faults.pml"

#define OFF 0
#define RUNNING 1
#define LATE 2

byte due = OFF;
bit must_check = 1; /* its turn has reached `check_turn` */
bit awake = 1;
bit in_turn, stuck, found;

#define IF(condition, action) skip; if :: condition -> action :: else fi
#define MAYBE(action) if :: action :: skip fi

inline stop()
{
    IF(!FAULT(STOPS_WITHOUT_CHECKING), must_check = 1);
    due = OFF
}

active proctype worker()
{
    do
    :: IF(must_check, MAYBE(must_check = 0); IF(due != RUNNING, due = RUNNING));
        in_turn = 1;
        if
        :: stuck = 1; break
        :: in_turn = 0
        fi
    :: stop() /* for a long batch */
    :: MAYBE(stop());
        awake = 0;
        awake = 1;
        IF(!FAULT(WAKES_WITHOUT_CHECKING), must_check = 1; IF(due == LATE, stop()))
    od
}

active proctype watcher()
{
    bit follows, busy, late;

    do
    :: if
        :: atomic { due == RUNNING -> due = LATE }; MAYBE(must_check = 1) /* it can be overwritten */
        :: follows
        :: timeout -> break
        fi;
        busy = in_turn;
        late = due == LATE;
        IF(busy && late && stuck, found = 1; break);
        follows = late && awake && (busy || !FAULT(FORGETS_THREAD_BETWEEN_TURNS))
    od;
    assert(found)
}
