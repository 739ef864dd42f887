/* A port's timer wheels. */
#include "core/core.h"

#include "objects/backend.h"
#include "objects/trace.h"
#include "objects/worker.h"

#include <stdlib.h>

typedef struct brt_wheel {
    brt_home home;
    uint16_t number;
    _Atomic berth_time next; /* may be too early, after a cancel */
    brt_timer_wheel timers;
} brt_wheel;

static brt_wheel *make_wheel(berth_port *port, uint32_t number)
{
    brt_wheel *wheel = calloc(1, sizeof *wheel);
    if (!wheel) {
        return NULL;
    }
    wheel->home.port = port;
    wheel->number = (uint16_t)number;
    brt_store_relaxed(&wheel->next, BERTH_FOREVER);
    brt_wheel_advance(&wheel->timers, berth_now());
    brt_wheel *other = NULL;
    if (!atomic_compare_exchange_strong(&port->wheels[number], &other, wheel)) {
        free(wheel);
        return other;
    }
    return wheel;
}

berth_status brt_wheels_open(berth_port *port)
{
    port->wheels = calloc(port->wheel_count, sizeof *port->wheels);
    return port->wheels && make_wheel(port, 0) ? BERTH_OK : BERTH_NO_MEMORY;
}

void brt_wheels_free(berth_port *port)
{
    for (uint32_t i = 0; port->wheels && i < port->wheel_count; i++) {
        free(brt_load_relaxed(&port->wheels[i]));
    }
    free((void *)port->wheels);
}

static brt_wheel *wheel_for(berth_port *port, const brt_worker *worker)
{
    uint32_t number = worker ? brt_load_relaxed(&worker->wheel) : 0;
    brt_wheel *wheel = atomic_load(&port->wheels[number]);
    wheel = wheel ? wheel : make_wheel(port, number);
    return wheel ? wheel : atomic_load(&port->wheels[0]);
}

static void add(brt_wheel *wheel, brt_op *op)
{
    berth_port *port = wheel->home.port;
    BRT_ASSERT(!op->wheel);
    op->wheel = wheel->number + 1;
    berth_time due = brt_wheel_add(&wheel->timers, &op->timer);
    if (due < brt_load_relaxed(&wheel->next)) {
        atomic_store(&wheel->next, due);
        port->backend->timers_changed(port, wheel->number);
    }
}

static void take_off(brt_wheel *wheel, brt_op *op)
{
    brt_wheel_remove(&wheel->timers, &op->timer.link, &op->timer);
    op->wheel = 0;
}

void brt_op_arm(brt_op *op)
{
    berth_port *port = brt_op_port(op);
    brt_wheel *wheel = wheel_for(port, brt_serving(port));
    brt_lock_take(&wheel->home.lock);
    add(wheel, op);
    brt_lock_drop(&wheel->home.lock);
}

void brt_op_take_off_wheel(brt_op *op)
{
    brt_wheel *wheel = atomic_load(&brt_op_port(op)->wheels[op->wheel - 1]);
    brt_lock_take(&wheel->home.lock);
    take_off(wheel, op);
    brt_lock_drop(&wheel->home.lock);
}

static void move_on(brt_wheel *wheel, brt_op *op, berth_time when)
{
    take_off(wheel, op);
    op->timer.when = when;
    add(wheel, op);
}

void brt_op_rearm(brt_op *op, berth_time when)
{
    BRT_ASSERT(brt_op_home_is_locked(op) && op->wheel);
    brt_wheel *wheel = atomic_load(&brt_op_port(op)->wheels[op->wheel - 1]);
    if (brt_load_relaxed(&op->home) == &wheel->home) {
        move_on(wheel, op, when);
        return;
    }
    brt_lock_take(&wheel->home.lock);
    move_on(wheel, op, when);
    brt_lock_drop(&wheel->home.lock);
}

/* The timer's neighbours in the wheel are seldom cached, and taking a lock waits for earlier
 * stores. So they are unlinked last, from a copy of the link, since the program may have the ticket
 * back by then. */
void brt_conclude_on_wheel(brt_op *op)
{
    brt_wheel *wheel = BERTH_CONTAINER_OF(brt_load_relaxed(&op->home), brt_wheel, home);
    const brt_link *link = &op->timer.link;
    brt_timer copy = op->timer;
    op->wheel = 0;
    brt_op_finish(op);
    brt_wheel_remove(&wheel->timers, link, &copy);
}

static void fire(brt_op *op)
{
    const brt_provider *provider = brt_op_provider(op);
    if (provider->expired) {
        op->status = (uint8_t)provider->expired(op);
        brt_op_conclude(op);
    } else if (op->phase != BRT_PAUSED) {
        brt_op_stop(op, BERTH_TIMED_OUT);
    } else if (brt_op_unpause(op)) {
        brt_op_conclude(op);
    }
}

/* With the wheel and the home locked: puts the operation back if its time has become later. */
static bool postpone(brt_wheel *wheel, brt_op *op)
{
    const brt_provider *provider = brt_op_provider(op);
    berth_time when = provider->due ? provider->due(op) : op->timer.when;
    bool later = when > op->timer.when;
    if (later) {
        move_on(wheel, op, when);
    }
    return later;
}

/* With the wheel locked. It may let go of that lock meanwhile. */
static void fire_due(brt_wheel *wheel)
{
    while (wheel->timers.due.first) {
        brt_op *op = BERTH_CONTAINER_OF(wheel->timers.due.first, brt_op, timer.link);
        brt_home *home = brt_load_relaxed(&op->home);
        if (home == &wheel->home) {
            if (!postpone(wheel, op)) {
                fire(op);
            }
        } else if (brt_lock_home_under(op, &wheel->home.lock)) {
            if (postpone(wheel, op)) {
                brt_lock_drop(&home->lock);
                continue;
            }
            take_off(wheel, op);
            brt_lock_drop(&wheel->home.lock);
            fire(op);
            brt_lock_drop(&home->lock);
            brt_lock_take(&wheel->home.lock);
        }
    }
}

berth_time brt_timers_next(berth_port *port, uint32_t wheel)
{
    brt_wheel *made = atomic_load(&port->wheels[wheel]);
    return made ? atomic_load(&made->next) : BERTH_FOREVER;
}

void brt_timers_expire(berth_port *port, uint32_t wheel)
{
    brt_wheel *made = atomic_load(&port->wheels[wheel]);
    if (made) {
        brt_lock_take(&made->home.lock);
        /* A tick at a time, so that a timer which is put back fires in its order. */
        for (berth_time now = berth_now(); brt_wheel_advance(&made->timers, now);) {
            fire_due(made);
        }
        atomic_store(&made->next, brt_wheel_next(&made->timers));
        brt_lock_drop(&made->home.lock);
    }
}

static void cancel_own_timers(brt_wheel *wheel, const brt_list *list)
{
    for (brt_link *link = list->first, *next; link; link = next) {
        next = brt_list_next(list, link);
        brt_op *op = BERTH_CONTAINER_OF(link, brt_op, timer.link);
        if (brt_load_relaxed(&op->home) == &wheel->home) {
            brt_op_stop(op, BERTH_CANCELLED);
        }
    }
}

void brt_wheels_cancel_all(berth_port *port)
{
    for (uint32_t i = 0; i < port->wheel_count; i++) {
        brt_wheel *wheel = atomic_load(&port->wheels[i]);
        if (!wheel) {
            continue;
        }
        brt_lock_take(&wheel->home.lock);
        cancel_own_timers(wheel, &wheel->timers.due);
        for (unsigned slot = 0; slot < BRT_WHEEL_LEVELS * BRT_WHEEL_SLOTS; slot++) {
            cancel_own_timers(wheel,
                              &wheel->timers.slots[slot / BRT_WHEEL_SLOTS][slot % BRT_WHEEL_SLOTS]);
        }
        brt_lock_drop(&wheel->home.lock);
    }
}

/* A shutdown sets the port's state and then locks each wheel, so it misses no timer. */
berth_status brt_start_on_wheel(berth_port *port, brt_op *op)
{
    brt_worker *worker = brt_port_ref(port);
    brt_wheel *wheel = wheel_for(port, worker);
    brt_lock_take(&wheel->home.lock);
    bool refused = brt_port_refuses(port);
    if (!refused) {
        brt_outstanding_add(port, worker);
        brt_store_relaxed(&op->home, &wheel->home);
        brt_trace_op(port, op, true);
        add(wheel, op);
        brt_op_enter(op, BRT_PENDING);
    }
    brt_lock_drop(&wheel->home.lock);
    brt_port_unref(port, worker);
    return refused ? BERTH_SHUT_DOWN : BERTH_OK;
}
