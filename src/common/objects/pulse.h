/* Pulses: how a thread that makes progress keeps the watcher asleep.
 *
 * As it begins handlers or jobs, a thread promises to begin another within two beats, and renews
 * that when less than one is left. Threads share promises, and the port's one alarm is set to the
 * earliest. So it moves once a beat however many there are, and rings only when one has stopped.
 *
 *     OFF <-> a time      by the thread: it stops its pulse when it expects to begin nothing
 *     a time -> LATE      by the watcher, which from then on looks at the thread while it is awake
 *     LATE -> either      by the thread
 *
 * `due` and `link` change under the lock of the port's pulses, which is taken last of all. */
#ifndef BRT_OBJECTS_PULSE_H
#define BRT_OBJECTS_PULSE_H

#include "base/list.h"
#include "base/sys.h"

#define BRT_TIERS (BERTH_TIER_FILE + 1)

/* A blocked handler is noticed within two beats. Moving the alarm costs about 5 µs in a virtual
 * machine, so this is the longest beat that still replaces a handler within 1 ms. */
#define BRT_BEAT (320 * BERTH_MICROSECOND)

/* For work and file threads, whose short waits are normal and must not wake the watcher. */
#define BRT_SLOW_BEAT (3 * BERTH_MILLISECOND)

enum { BRT_PULSE_OFF, BRT_PULSE_LATE };

/* A thread's. The last four are for that thread alone. */
typedef struct brt_pulse {
    _Atomic uint64_t check_turn; /* the turn at which it next reads the clock */
    _Atomic berth_time due;
    brt_link link;
    berth_time checked_at, rested_at;
    uint32_t stride; /* turns between readings of the clock */
    bool rests_briefly;
} brt_pulse;

/* A port's. */
typedef struct brt_pulses {
    brt_lock lock;
    brt_list running[BRT_TIERS]; /* the earliest first */
    _Atomic berth_time alarm;    /* as the backend was last told; 0 for never */
} brt_pulses;

struct brt_worker;

static inline berth_time brt_beat_of(berth_tier tier)
{
    return tier == BERTH_TIER_IO ? BRT_BEAT : BRT_SLOW_BEAT;
}

/* For the thread itself, before a turn, once it has reached `check_turn`. */
void brt_pulse_check(struct brt_worker *worker);

/* Likewise, before it makes that many system calls, or steps in one. `worker` may be null. */
void brt_pulse_allow(struct brt_worker *worker, size_t steps);

/* Likewise, as it goes to sleep or leaves the port, and as it comes back. */
void brt_pulse_rest(struct brt_worker *worker);
void brt_pulse_resume(struct brt_worker *worker);

/* Likewise, before its record is freed. */
void brt_pulse_stop(struct brt_worker *worker);

/* For the watcher, after each sleep: marks the pulses that are late, and says if there were any. */
bool brt_pulses_expire(berth_port *port, berth_time now);
void brt_alarm_again(berth_port *port);

#endif
