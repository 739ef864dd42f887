/* A worker's record, and the counts of operations that it keeps for shutdown. */
#include "objects/worker.h"

#include "objects/backend.h"

/* ---- Workers ---- */

BRT_THREAD_LOCAL_DEFINE(brt_local, brt_here)

brt_worker *brt_worker_present(const berth_port *port)
{
    brt_worker *worker = brt_here()->serving;
    while (worker && worker->port != port) {
        worker = worker->outer;
    }
    return worker;
}

bool brt_inside(const berth_port *port)
{
    const brt_worker *job = brt_here()->job;
    return brt_worker_present(port) || (job && job->port == port);
}

/* The release pairs with the watcher's read of the name. */
void berth_name_handler(const char *name)
{
    const brt_local *local = brt_here();
    brt_worker *worker = local->serving ? local->serving : local->job;
    if (worker) {
        atomic_store_explicit(&worker->name, name, memory_order_release);
    }
}

/* ---- Outstanding operations ---- */

typedef struct joiner {
    brt_link link;
    brt_event drained;
} joiner;

uint64_t brt_outstanding(berth_port *port)
{
    uint64_t ended = atomic_load(&port->ended);
    BRT_LIST_EACH (link, &port->workers) {
        ended += atomic_load(&BRT_WORKER_OF(link)->ended);
    }
    uint64_t started = atomic_load(&port->started);
    BRT_LIST_EACH (link, &port->workers) {
        started += atomic_load(&BRT_WORKER_OF(link)->started);
    }
    BRT_ASSERT_THAT(started >= ended, "a port is released once too often");
    return started - ended;
}

/* Counts the callbacks that are waiting on the port, and so cannot end before their waits do. */
static uint64_t nested_waits(berth_port *port)
{
    uint64_t count = 0;
    BRT_LIST_EACH (link, &port->workers) {
        count += atomic_load(&BRT_WORKER_OF(link)->nested);
    }
    return count;
}

static bool is_shut(const berth_port *port)
{
    return atomic_load(&port->state) == BRT_SHUT;
}

bool brt_port_drained(brt_worker *worker)
{
    berth_port *port = worker->port;
    if (!is_shut(port)) {
        return false;
    }
    bool nested = brt_load_relaxed(&worker->nested);
    brt_lock_take(&port->workers_lock);
    uint64_t outstanding = brt_outstanding(port);
    port->has_drained |= !outstanding;
    bool only_nested = outstanding && outstanding == nested_waits(port);
    brt_lock_drop(&port->workers_lock);
    if (only_nested && !nested) {
        port->backend->wake_all(port);
    }
    return !outstanding || (only_nested && nested);
}

bool brt_release_if_drained(berth_port *port)
{
    if (!is_shut(port)) {
        return false;
    }
    brt_lock_take(&port->workers_lock);
    uint64_t outstanding = brt_outstanding(port);
    bool releases = outstanding == nested_waits(port);
    port->has_drained |= !outstanding;
    if (port->has_drained) {
        BRT_LIST_EACH (link, &port->joiners) {
            brt_event_set(&BERTH_CONTAINER_OF(link, joiner, link)->drained);
        }
    }
    brt_lock_drop(&port->workers_lock);
    if (releases) {
        port->backend->wake_all(port);
    }
    return !outstanding;
}

void brt_outstanding_remove(berth_port *port, brt_worker *worker)
{
    if (worker) {
        brt_count_up(&worker->ended);
    } else {
        atomic_fetch_add(&port->ended, 1);
        brt_release_if_drained(port);
    }
}

bool brt_await_drain(berth_port *port, berth_time deadline)
{
    joiner self = {0};
    brt_lock_take(&port->workers_lock);
    brt_list_append(&port->joiners, &self.link);
    brt_lock_drop(&port->workers_lock);
    bool drained = brt_release_if_drained(port) || brt_event_wait(&self.drained, deadline);
    brt_lock_take(&port->workers_lock);
    brt_list_remove(&port->joiners, &self.link);
    brt_lock_drop(&port->workers_lock);
    return drained;
}

/* It is counted before the state is read, so that a shutdown either refuses it or waits for it. */
berth_status berth_port_retain(berth_port *port)
{
    if (brt_port_check(port)) {
        return brt_port_check(port);
    }
    brt_worker *worker = brt_port_ref(port);
    brt_outstanding_add(port, worker);
    bool refused = brt_port_refuses(port) && !brt_inside(port);
    if (refused) {
        brt_outstanding_remove(port, worker);
    }
    brt_port_unref(port, worker);
    return refused ? BERTH_SHUT_DOWN : BERTH_OK;
}

void berth_port_release(berth_port *port)
{
    if (!brt_port_check(port)) {
        brt_worker *worker = brt_port_ref(port);
        brt_outstanding_remove(port, worker);
        brt_port_unref(port, worker);
    }
}
