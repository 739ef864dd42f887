/* Shutting a port down, and destroying it. */
#include "core/cancel.h"
#include "core/timers.h"
#include "io/layer/open.h"
#include "objects/outstanding.h"
#include "port/create.h"
#include "threads/loop.h"
#include "threads/watcher.h"
#include "threads/workers.h"

/* How often a destroy looks whether the last worker has left it something to deliver. */
#define DRAIN_POLL BERTH_MILLISECOND
#define LAST_STEPS (50 * BERTH_MICROSECOND)

static void cancel_ops(berth_handle *handle)
{
    brt_lock_take(&handle->home.lock);
    brt_handle_stop_ops(handle, 0);
    brt_lock_drop(&handle->home.lock);
}

void berth_port_shutdown(berth_port *port)
{
    if (brt_port_check(port)) {
        return;
    }
    brt_worker *worker = brt_port_ref(port);
    uint8_t running = BRT_RUNNING;
    if (atomic_compare_exchange_strong(&port->state, &running, BRT_SWEEPING)) {
        brt_handles_each(port, cancel_ops);
        brt_wheels_cancel_all(port);
        atomic_store(&port->state, BRT_SHUT);
        brt_release_if_drained(port);
    }
    brt_port_unref(port, worker);
}

berth_status berth_port_join(berth_port *port)
{
    if (brt_port_check(port)) {
        return brt_port_check(port);
    }
    if (brt_inside(port)) {
        return BERTH_IN_HANDLER;
    }
    brt_worker *worker = brt_port_ref(port);
    berth_blocking_begin();
    brt_await_drain(port, BERTH_FOREVER);
    berth_blocking_end();
    brt_port_unref(port, worker);
    return BERTH_OK;
}

/* While the program has workers, the completions are theirs: they may have no callbacks. */
static berth_status drain(berth_port *port)
{
    while (!brt_release_if_drained(port)) {
        brt_worker *worker;
        if (brt_thread_set_count(&port->threads->pool.set) || !brt_workers_all_away(port) ||
            brt_worker_arrive(port, false, &worker)) {
            if (brt_await_drain(port, brt_deadline_after(DRAIN_POLL))) {
                brt_nap(LAST_STEPS);
            }
            continue;
        }
        if (brt_worker_run(worker)) {
            return BERTH_FORKED;
        }
    }
    return BERTH_OK;
}

berth_status berth_port_destroy(berth_port *port)
{
    if (!port) {
        return BERTH_OK;
    }
    if (brt_port_inherited(port)) {
        return BERTH_FORKED;
    }
    if (brt_inside(port)) {
        return BERTH_IN_HANDLER;
    }
    berth_blocking_begin();
    berth_port_shutdown(port);
    if (drain(port)) {
        return BERTH_FORKED;
    }
    brt_layers_close(port);
    if (drain(port)) {
        return BERTH_FORKED;
    }
    brt_watcher_stop(port);
    brt_thread_set_join(&port->threads->pool.set);
    while (!brt_workers_all_away(port) || atomic_load(&port->references)) {
        brt_nap(LAST_STEPS);
    }
    brt_registry_remove(port);
    brt_port_free(port);
    berth_blocking_end();
    return BERTH_OK;
}
