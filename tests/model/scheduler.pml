/* The Linux scheduler's sleep, wake and hand-over protocol: src/linux/scheduler and step/batch.c.
 *
 * A section under the scheduler's lock is one step, together with the kick or alert that follows
 * it. Going to sleep, reaping and the watcher's round take several, so others come between them.
 *
 * There are up to STIMULI posts, events, timers and deferred steps, at any moment. Up to SURPRISES
 * times a handler blocks, wakes and computes, or gives the blocking hints, or a thread leaves.
 *
 * The watcher here looks only at a stuck handler, which pulse.pml shows that it comes to do, and no
 * wait has a timeout that could hide a lost wake-up.
 * When nothing can move, no completion may be left that an idle thread is allowed to run, and
 * every deferred step must have been made once. No thread may keep a lane to begin a handler while
 * as many as there are lanes are known to run. */

#include "faults.pml"
#include "lanes.pml"

#define RUNS 0
#define BLOCKED 1
#define COMPUTES 2

byte stuck[WORKERS];
byte stimuli = STIMULI;
byte surprises = SURPRISES;
bit drained;

/* For the checks only. */
bit running[WORKERS]; /* in a handler, and not known to be blocked */
byte unmade;          /* deferred steps */

hidden byte chosen, giver, unserved, computing;

#define IF(condition, action) if :: condition -> action :: else fi
#define SETTLED(section) d_step { giver = NONE; section; settle(giver) }
#define OWN (lane[me % WORKERS] % LANES)
#define HAS_LANE (me != NONE && lane[me % WORKERS] != NONE)
#define HAS_NEWS(number) (reports[number] || timer_due[number])

inline share()
{
    IF(wakeable, unload(OWN, (depth[OWN] + 1) / 2))
}

inline enqueue(reaping)
{
    if
    :: HAS_LANE && !inbox ->
        depth[OWN]++;
        IF(depth[OWN] > 1 && !reaping, share())
    :: else ->
        inbox++;
        IF(HAS_LANE, inbox_move_to(OWN))
    fi
}

inline report_one()
{
    if
    :: reports[at] -> reports[at]--
    :: else -> timer_due[at] = 0
    fi;
    enqueue(true)
}

/* With poll_lock held, which it drops. */
#define REAP(then)                                                                                 \
    do                                                                                             \
    :: atomic { HAS_NEWS(at) -> SETTLED(report_one()) }                                            \
    :: atomic { !HAS_NEWS(at) -> poll_lock[at] = 0; then; break }                                  \
    od

inline take_deferred()
{
    if
    :: d_step { !FAULT(FLUSHES_UNLOCKED) -> batch = deferred[at]; deferred[at] = 0 }
    :: d_step { FAULT(FLUSHES_UNLOCKED) -> batch = deferred[at] };
        deferred[at] = 0
    fi
}

/* Flushes lane `at`. Each step completes: readiness.pml has those that must wait. */
#define FLUSH                                                                                      \
    take_deferred();                                                                               \
    do                                                                                             \
    :: atomic { batch -> SETTLED(assert(unmade); unmade--; batch--; enqueue(true)) }               \
    :: atomic { !batch -> break }                                                                  \
    od

inline look_before_sleeping()
{
    wanted = !idle[me] || lane[me] != at || timer_due[at] || (poked[me] && !FAULT(IGNORES_POKE))
}

inline listen_on()
{
    if
    :: atomic {
            !poll_lock[at] && FAULT(LOOKS_BEFORE_ASLEEP) ->
            poll_lock[at] = 1; look_before_sleeping()
        };
        asleep[at] = 1
    :: atomic {
            !poll_lock[at] && !FAULT(LOOKS_BEFORE_ASLEEP) ->
            poll_lock[at] = 1; asleep[at] = 1
        };
        d_step { look_before_sleeping() }
    :: atomic {
            poll_lock[at] && lane[me] != at && !FAULT(WAITS_FOR_FORMER_LANE) ->
            at = NONE; goto idling
        }
    fi;
    atomic { wanted || kicked[at] || reports[at] -> wanted = 0; asleep[at] = 0; kicked[at] = 0 };
    REAP(wanted = (FAULT(LOOKS_AT_FORMER_LANE) -> depth[at] > 0 : HAS_LANE && depth[OWN]);
         at = NONE)
}

inline run_or_pass_on()
{
    if
    :: idle[me] && HAS_LANE && depth[OWN] ->
        top = stack[height - 1];
        if
        :: top == me || (depth[OWN] > 1 && lane[top] != NONE) -> idle_remove(me)
        :: else -> unload(OWN, depth[OWN]); giver = me
        fi
    :: else
    fi
}

inline become_idle()
{
    idle_push(me);
    for (i : 0 .. lane_count - 1) {
        IF(!inbox && (listening || lane_count < LANES), unload(i, (depth[i] + 1) / 2))
    }
    skip
}

/* Leaves the lane that is to be flushed in `at`. */
inline claim_lane()
{
    present_count = present_count + !present[me];
    present[me] = 1;
    running[me] = 0;
    woken_remove(me);
    IF(!HAS_LANE, acquire(me, inbox));
    at = lane[me];
    IF(HAS_LANE && woken_count && !FAULT(KEEPS_LANE_FROM_WOKEN), release(me));
    IF(FAULT(FETCH_SKIPS_FLUSH), at = NONE);
    IF(HAS_LANE, inbox_move_to(OWN));
    assert(!HAS_LANE || running[0] + running[1] + (WORKERS > 2 && running[WORKERS - 1]) < LANES)
}

inline take()
{
    running[me] = 1;
    depth[OWN]--;
    IF(depth[OWN], share())
}

inline leave(returning)
{
    at = (FAULT(LEAVING_SKIPS_FLUSH) -> NONE : lane[me]);
    running[me] = 0;
    IF(HAS_LANE, release(me));
    woken_remove(me);
    IF(!returning, present_count = present_count - present[me]; present[me] = 0)
}

inline rejoin(seat)
{
    running[seat] = 1;
    IF(!FAULT(WOKEN_IS_NOT_COUNTED), woken_add(seat))
}

#define TO_FLUSH (at != NONE && deferred[at % LANES])

proctype worker(byte me)
{
    byte at = NONE, batch;
    bit wanted;

fetch:
    atomic { skip; SETTLED(claim_lane()); IF(!TO_FLUSH, at = NONE; goto flushed) };
    FLUSH;
    at = NONE;
flushed:
    if
    :: atomic { HAS_LANE && HAS_NEWS(OWN) && !poll_lock[OWN] -> at = OWN; poll_lock[at] = 1 };
        REAP(kicked[at] = 0; at = NONE);
        goto fetch
    :: atomic { HAS_LANE && depth[OWN] -> SETTLED(take()); goto handle }
    :: atomic { !(HAS_LANE && depth[OWN]) -> SETTLED(become_idle()) }
    fi;

idling:
    do
    :: atomic { !idle[me] -> goto fetch }
    :: atomic { idle[me] && drained -> goto give_up }
    :: atomic { idle[me] && surprises -> surprises--; goto give_up } /* its timeout */
    :: atomic { idle[me] && !drained && !HAS_LANE -> poked[me] = 0 };
        atomic { event[me] -> event[me] = 0 }
    :: atomic { idle[me] && !drained && HAS_LANE -> poked[me] = 0; at = OWN };
        listen_on();
        atomic { skip; SETTLED(IF(wanted, run_or_pass_on()); wanted = 0) }
    od;

handle:
    do
    :: atomic { skip; goto fetch }
    :: atomic { stimuli -> stimuli--; SETTLED(enqueue(false)) }
    :: d_step { stimuli && HAS_LANE -> stimuli--; deferred[OWN]++; unmade++ }
    :: atomic { surprises -> surprises--; stuck[me] = COMPUTES; goto computes }
    :: atomic { surprises -> surprises--; stuck[me] = BLOCKED; goto ended }
    :: atomic { surprises -> surprises--; stuck[me] = BLOCKED };
        stuck[me] = COMPUTES;
        goto computes
    :: atomic { surprises -> surprises--; SETTLED(leave(true)); goto left }
    :: atomic { surprises -> surprises--; goto depart }
    od;

computes:
    if
    :: atomic { stuck[me] = RUNS; goto fetch }
    :: atomic { skip; goto ended }
    fi;

give_up:
    atomic { skip; SETTLED(IF(idle[me], idle_remove(me)); poked[me] = 0; event[me] = 0) };
depart:
    atomic { skip; SETTLED(leave(false)) };
left:
    if
    :: TO_FLUSH -> FLUSH
    :: else
    fi;
    if
    :: atomic { present[me] -> at = NONE; SETTLED(rejoin(me)); goto handle }
    :: at = NONE
    fi;
ended:
    false
}

#define LAST (LANES - 1)
#define ADOPTED(number) (adopted >> (number) & 1)
#define ADOPTED_HAS(what) ((ADOPTED(0) && what[0]) || (ADOPTED(LAST) && what[LAST]))
#define WATCHER_FLUSHES(number) (deferred[number] && !FAULT(WATCHER_SKIPS_FLUSH))
#define HAS_WORK(number) (depth[number] || HAS_NEWS(number) || WATCHER_FLUSHES(number))

/* Whether a look at the thread would change anything. */
#define STALLS(seat)                                                                               \
    ((stuck[seat] == BLOCKED && running[seat]) ||                                                  \
     (stuck[seat] == COMPUTES &&                                                                   \
      (!running[seat] || (lane[seat] != NONE && HAS_WORK(lane[seat] % LANES)))))

inline adopt_free_lanes()
{
    for (i : 0 .. lane_count - 1) {
        watched[i] = present_count && holder[i] == NONE;
        adopted = adopted | (watched[i] << i)
    }
    skip
}

inline stalled()
{
    at = lane[victim];
    polls = stuck[victim] == COMPUTES;
    if
    :: !polls -> running[victim] = 0; woken_remove(victim); IF(at != NONE, release(victim))
    :: polls && at != NONE -> unload(at, depth[at])
    :: else -> rejoin(victim)
    fi;
    victim = 0
}

proctype watcher()
{
    byte me = NONE, at = NONE, adopted, victim, batch;
    bit due, polls;

    do
    :: atomic { skip; SETTLED(adopt_free_lanes(); due = ADOPTED_HAS(timer_due)) };
        atomic {
            if
            :: due || alert || ADOPTED_HAS(reports) -> alert = 0
            :: STALLS(0) || STALLS(1) || STALLS(WORKERS - 1) ->
                if
                :: STALLS(0) -> victim = 0
                :: STALLS(1) -> victim = 1
                :: STALLS(WORKERS - 1) -> victim = WORKERS - 1
                fi;
                SETTLED(stalled())
            fi;
            due = 0;
            IF(at == NONE || !WATCHER_FLUSHES(at % LANES), goto flushed)
        };
        FLUSH;
flushed:
        atomic { at = (polls -> at : NONE); polls = 0 };
        do
        :: atomic { at == NONE && !adopted -> break }
        :: atomic {
                at != NONE || adopted ->
                if
                :: at == NONE ->
                    at = (ADOPTED(0) -> 0 : LAST);
                    adopted = adopted & ~(1 << at);
                    at = (watched[at] -> at : NONE)
                :: else
                fi;
                if
                :: at != NONE && !poll_lock[at % LANES] -> poll_lock[at] = 1; kicked[at] = 0
                :: else -> at = NONE; goto polled
                fi
            };
            REAP(at = NONE);
polled:
            skip
        od
    od
}

inline wake_all()
{
    for (i : 0 .. WORKERS - 1) {
        poked[i] = poked[i] || idle[i];
        event[i] = event[i] || (idle[i] && lane[i] == NONE);
        IF(idle[i] && lane[i] != NONE, lane_wake(lane[i]))
    }
    skip
}

inline timers_changed(number)
{
    timer_due[number] = 1;
    lane_wake(number);
    alert = alert || (watched[number] && !FAULT(TIMER_SKIPS_WATCHER))
}

inline check_nothing_is_lost()
{
    unserved = inbox;
    computing = 0;
    for (i : 0 .. LANES - 1) {
        unserved = unserved + depth[i] + reports[i] + timer_due[i];
        computing = computing + (holder[i] != NONE && stuck[holder[i] % WORKERS] == COMPUTES)
    }
    assert(!unmade);
    assert(!height || (!drained && (!unserved || computing == LANES)))
}

/* When brt_sched_enqueue_for uses the lane and not the inbox. */
#define IS_BUSY(number) (holder[number] != NONE && !idle[holder[number] % WORKERS] && !wakeable)

/* The world. */
init
{
    atomic {
        c_code { chosen = atoi(getenv("FAULT")); };
        run worker(0);
        run worker(1);
        IF(WORKERS > 2, run worker(2));
        run watcher()
    };
    do
    :: atomic { stimuli -> stimuli--; SETTLED(inbox++) }
    :: d_step { stimuli && IS_BUSY(0) -> stimuli--; depth[0]++ }
    :: d_step { stimuli -> stimuli--; reports[0]++ }
    :: d_step { stimuli -> stimuli--; reports[lane_count - 1]++ }
    :: d_step { stimuli -> stimuli--; timers_changed(0) }
    :: d_step { stimuli -> stimuli--; timers_changed(lane_count - 1) }
    :: d_step { stimuli == STIMULI -> stimuli = 0; surprises = 0; drained = 1; wake_all() }
    :: d_step { stimuli || surprises -> stimuli = 0; surprises = 0 }
    :: atomic { timeout -> d_step { check_nothing_is_lost() } }; break
    od
}
