/* One direction's readiness word: src/linux/step/epoll.c, and its part in step/batch.c.
 *
 * A program receives from an edge-triggered socket, one receive after another, and each attempt may
 * be deferred. Meanwhile the peer sends and closes, a thread cancels, a thread flushes, and two
 * threads serve events, as they do when a socket has just moved between lanes.
 *
 * A receive must have one owner and one completion. When nothing can move, none may be waiting that
 * has been cancelled, or that has bytes or the end of the stream to report. */

#include "faults.pml"

#define RECEIVES 4
#define BYTES 3
#define ROOM 2

#define IF(condition, action) if :: condition -> action :: else fi

mtype = { NOT_READY, READY, WAITING };
mtype word = READY;
bit irregular, enrolled, home_lock, deferred;

/* The kernel's. */
byte bytes;
bit closed, edge;

/* The receive's. */
bit pending, cancelled;

/* What an attempt gives. */
#define NOTHING 0
#define SHORT 1
#define FULL_OR_END 2

inline lock_home()
{
    atomic { !home_lock -> home_lock = 1 }
}

inline complete()
{
    d_step { assert(pending && word != WAITING && !deferred); pending = 0; cancelled = 0; got = 0 }
}

inline attempt()
{
    d_step {
        assert(pending);
        got = (bytes >= ROOM || (!bytes && closed) -> FULL_OR_END : (bytes -> SHORT : NOTHING));
        bytes = (bytes > ROOM -> bytes - ROOM : 0)
    }
}

inline attempted()
{
    IF(got != SHORT || irregular, word = READY)
}

/* brt_epoll_start, with the home locked. */
inline start()
{
    do
    :: word == READY ->
        word = NOT_READY;
        if
        :: deferred = 1; break
        :: attempt();
            IF(got, attempted(); complete(); break)
        fi;
        IF(!enrolled, d_step { enrolled = 1; edge = bytes || closed })
    :: word != READY ->
        IF(!enrolled, d_step { enrolled = 1; edge = bytes || closed });
        atomic { IF(word == NOT_READY || FAULT(WAITS_WITHOUT_COMPARING), word = WAITING; break) }
    od
}

inline report()
{
    lock_home();
    if
    :: got || cancelled -> complete()
    :: else -> assert(pending); start()
    fi;
    home_lock = 0
}

/* No lock is held until the report. */
inline run_batch()
{
    attempt();
    IF(FAULT(MARKS_AFTER_THE_BATCH), word = NOT_READY);
    IF(got && !FAULT(BATCH_RESULT_IS_NOT_NOTED), attempted());
    report()
}

active proctype program()
{
    byte got, left = RECEIVES;

    do
    :: atomic { left && !pending && !home_lock -> left--; home_lock = 1; pending = 1 };
        start();
        home_lock = 0
    od
}

active proctype flusher()
{
    byte got;

    do
    :: atomic { deferred -> deferred = 0 };
        run_batch()
    od
}

/* epoll drops an edge if the socket has nothing by the time that it is asked. */
active [2] proctype reaper()
{
    byte got;
    bit ends, waited;

    do
    :: atomic { edge && !bytes && !closed -> edge = 0 }
    :: atomic { edge && (bytes || closed) -> edge = 0; ends = closed };
        d_step { irregular = irregular || (ends && !FAULT(FORGETS_THE_END)); ends = 0 };
        d_step { waited = word == WAITING; word = READY };
        if
        :: atomic { waited -> waited = 0; word = NOT_READY };
            run_batch()
        :: atomic { waited -> waited = 0 };
            report()
        :: else
        fi
    od
}

active proctype canceller()
{
    byte got;

    atomic { pending && !home_lock -> home_lock = 1; cancelled = 1 };
    if
    :: word == WAITING && FAULT(CANCELS_WITHOUT_COMPARING) ->
        word = READY;
        complete()
    :: atomic { word == WAITING -> word = READY };
        complete()
    :: word != WAITING
    fi;
    home_lock = 0;
    false
}

active proctype peer()
{
    byte left = BYTES;

    do
    :: d_step { left -> left--; bytes++; edge = enrolled }
    :: d_step { !closed -> left = 0; closed = 1; edge = enrolled }
    :: break
    od;
    timeout;
    assert(!home_lock && !(pending && (word != WAITING || cancelled || bytes || closed)))
}
