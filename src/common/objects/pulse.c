#include "objects/pulse.h"

#include "objects/backend.h"

/* Reading the clock costs half as much as the shortest handler, so it is read once in up to this
 * many. */
#define STRIDE_MAX 64

/* A generous time for a send or a receive. */
#define STEP_TIME (5 * BERTH_MICROSECOND)

#define PULSE_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_pulse, link)

/* With the lock held. An alarm that has rung is set even if its time is the same. */
static void set_alarm(berth_port *port, bool rang)
{
    berth_time earliest = 0;
    for (size_t tier = 0; tier < BRT_TIERS; tier++) {
        brt_link *first = port->pulses.running[tier].first;
        berth_time due = first ? brt_load_relaxed(&PULSE_OF(first)->due) : 0;
        earliest = due && (!earliest || due < earliest) ? due : earliest;
    }
    if (rang || earliest != brt_load_relaxed(&port->pulses.alarm)) {
        brt_store_relaxed(&port->pulses.alarm, earliest);
        port->backend->alarm(port, earliest);
    }
}

/* With the lock held. Gives the latest promise of another thread, if that is at least a beat away.
 */
static berth_time next_promise(const brt_list *list, berth_time beat)
{
    berth_time now = berth_now();
    berth_time latest = list->first ? brt_load_relaxed(&PULSE_OF(list->first->previous)->due) : 0;
    return latest > now + beat ? latest : now + 2 * beat;
}

/* The clock is read under the lock, which keeps each list in order. */
static void set_pulse(brt_worker *worker, bool running)
{
    brt_pulse *pulse = &worker->pulse;
    brt_pulses *pulses = &worker->port->pulses;
    brt_list *list = &pulses->running[worker->tier];
    brt_lock_take(&pulses->lock);
    if (brt_load_relaxed(&pulse->due) > BRT_PULSE_LATE) {
        brt_list_remove(list, &pulse->link);
    }
    berth_time due = running ? next_promise(list, brt_beat_of(worker->tier)) : BRT_PULSE_OFF;
    if (running) {
        brt_list_append(list, &pulse->link);
    }
    brt_store_relaxed(&pulse->due, due);
    set_alarm(worker->port, false);
    brt_lock_drop(&pulses->lock);
}

/* `check_turn` is only a hint from the watcher, which goes on looking until the pulse runs again.
 * `due` is read after the thread has said that it is awake: see brt_worker_wakes. */
void brt_pulse_check(brt_worker *worker)
{
    brt_pulse *pulse = &worker->pulse;
    berth_time now = berth_now();
    bool quick = now - pulse->checked_at < BRT_BEAT / 16;
    pulse->stride = !quick || !pulse->stride     ? 1
                    : pulse->stride < STRIDE_MAX ? 2 * pulse->stride
                                                 : STRIDE_MAX;
    pulse->checked_at = now;
    brt_store_relaxed(&pulse->check_turn, brt_load_relaxed(&worker->turn) + pulse->stride);
    if (now + brt_beat_of(worker->tier) >= atomic_load(&pulse->due)) {
        set_pulse(worker, true);
    }
}

void brt_pulse_stop(brt_worker *worker)
{
    brt_store_relaxed(&worker->pulse.check_turn, 0);
    if (brt_load_relaxed(&worker->pulse.due) != BRT_PULSE_OFF) {
        set_pulse(worker, false);
    }
}

void brt_pulse_allow(brt_worker *worker, size_t steps)
{
    if (!worker || steps < 2 || brt_worker_busy(worker)) {
        return;
    }
    berth_time due = brt_load_relaxed(&worker->pulse.due);
    berth_time needed = steps * STEP_TIME;
    if (due != BRT_PULSE_OFF && berth_now() + needed >= due) {
        brt_store_relaxed(&worker->pulse.check_turn, 0);
        set_pulse(worker, needed < 2 * brt_beat_of(worker->tier));
    }
}

/* The pulse keeps running through a short sleep, which saves a busy connection two system calls for
 * each exchange. If the sleep turns out long, the watcher wakes once. */
void brt_pulse_rest(brt_worker *worker)
{
    worker->pulse.rested_at = berth_now();
    if (!worker->pulse.rests_briefly) {
        brt_pulse_stop(worker);
    }
}

void brt_pulse_resume(brt_worker *worker)
{
    brt_pulse *pulse = &worker->pulse;
    pulse->rests_briefly = berth_now() - pulse->rested_at < brt_beat_of(worker->tier);
    brt_store_relaxed(&pulse->check_turn, 0);
    if (brt_load_relaxed(&pulse->due) == BRT_PULSE_LATE) {
        brt_pulse_stop(worker);
    }
}

bool brt_pulses_expire(berth_port *port, berth_time now)
{
    brt_pulses *pulses = &port->pulses;
    berth_time alarm = brt_load_relaxed(&pulses->alarm);
    if (!alarm || now < alarm) {
        return false;
    }
    bool any = false;
    brt_lock_take(&pulses->lock);
    for (brt_list *list = pulses->running; list < pulses->running + BRT_TIERS; list++) {
        while (list->first && brt_load_relaxed(&PULSE_OF(list->first)->due) <= now) {
            brt_pulse *pulse = PULSE_OF(brt_list_shift(list));
            atomic_store(&pulse->due, BRT_PULSE_LATE);
            brt_store_relaxed(&pulse->check_turn, 0);
            any = true;
        }
    }
    set_alarm(port, false);
    brt_lock_drop(&pulses->lock);
    return any;
}

void brt_alarm_again(berth_port *port)
{
    brt_lock_take(&port->pulses.lock);
    set_alarm(port, true);
    brt_lock_drop(&port->pulses.lock);
}
