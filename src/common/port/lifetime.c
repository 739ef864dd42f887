/* A port's life: making it, shutting it down, destroying it, and what a fork does to it. */
#include "port/lifetime.h"

#include "core/core.h"
#include "io/buffers.h"
#include "io/handle.h"
#include "io/lookup.h"
#include "io/signal.h"
#include "io/stream.h"
#include "objects/worker.h"
#include "process/process.h"
#include "process/trace_buffer.h"
#include "threads/threads.h"

#include <stdlib.h>
#include <string.h>

/* ---- Making and destroying ---- */

#define DEFAULT_WORK_THREADS 64
#define DEFAULT_IDLE_TIMEOUT (10 * BERTH_SECOND)
#define DEFAULT_STARVATION_TIME (500 * BERTH_MILLISECOND)

static uint32_t at_least(uint32_t value, uint32_t floor)
{
    return value < floor ? floor : value;
}

static berth_status settle_options(const berth_port_options *given, berth_port_options *options)
{
    berth_status status = brt_options_read(given, options, sizeof *options);
    uint32_t cpus = brt_cpu_count();
    cpus = cpus < BERTH_CONCURRENCY_MAX ? cpus : BERTH_CONCURRENCY_MAX;
    if (!options->concurrency) {
        options->concurrency = cpus;
    }
    if (!options->max_work_threads) {
        options->max_work_threads =
            at_least(at_least(cpus, DEFAULT_WORK_THREADS), options->min_work_threads);
    }
    if (!options->idle_timeout) {
        options->idle_timeout = DEFAULT_IDLE_TIMEOUT;
    }
    if (!options->starvation_time) {
        options->starvation_time = DEFAULT_STARVATION_TIME;
    }
    return brt_unless(!status && options->concurrency <= BERTH_CONCURRENCY_MAX &&
                      options->max_work_threads <= BERTH_THREADS_MAX &&
                      options->min_work_threads <= options->max_work_threads);
}

static berth_status try_backend(berth_port *port, const brt_backend *backend, const char **why)
{
    port->backend = backend;
    berth_status status = backend->open(port, why);
    if (status) {
        port->backend = NULL;
    }
    return status;
}

static berth_status open_named_backend(berth_port *port, const char *name, const char *asker)
{
    snprintf(port->reason, sizeof port->reason, "%s asks for %s", asker, name);
    for (const brt_backend *const *backend = brt_backends; *backend; backend++) {
        if (!strcmp(name, (*backend)->name)) {
            const char *why;
            return try_backend(port, *backend, &why);
        }
    }
    bool elsewhere = !strcmp(name, "iocp") || !strcmp(name, "io_uring") || !strcmp(name, "epoll");
    return elsewhere ? BERTH_NOT_SUPPORTED : BERTH_INVALID_ARGUMENT;
}

static berth_status open_backend(berth_port *port)
{
    const char *variable = getenv("BERTH_BACKEND");
    if (port->threads->options.backend) {
        return open_named_backend(port, port->threads->options.backend, "the program");
    }
    if (variable && *variable) {
        return open_named_backend(port, variable, "BERTH_BACKEND");
    }
    snprintf(port->reason, sizeof port->reason, "%s is the best on this system",
             brt_backends[0]->name);
    for (const brt_backend *const *backend = brt_backends; *backend; backend++) {
        const char *why = "";
        berth_status status = try_backend(port, *backend, &why);
        if (status != BERTH_NOT_SUPPORTED) {
            return status;
        }
        snprintf(port->reason, sizeof port->reason, "%s cannot be used: %s", (*backend)->name, why);
    }
    return BERTH_NOT_SUPPORTED;
}

static berth_status assemble(berth_port *port)
{
    berth_status status = brt_trace_open(&port->tracing);
    status = status ? status : open_backend(port);
    status = status ? status : brt_wheels_open(port);
    status = status ? status : brt_own_pool_open(port);
    for (size_t i = 0; i < brt_group_count(port->concurrency) && !status; i++) {
        status = berth_group_open(port, &port->groups[i]);
    }
    status = status ? status : brt_blocking_pools_start(port);
    return status ? status : brt_watcher_start(port);
}

static void discard_if_open(berth_handle *handle)
{
    if (handle->is.kind != BRT_HANDLE_UNUSED) {
        brt_handle_discard(handle);
    }
}

/* Undoes berth_port_create, for a port that nobody uses any more. */
static void port_free(berth_port *port)
{
    brt_cancels_wait();
    brt_lookups_release(port);
    brt_watcher_stop(port);
    brt_blocking_pools_stop(port);
    brt_handles_each(port, discard_if_open);
    if (port->backend) {
        port->backend->close(port);
    }
    brt_handles_free(port);
    brt_parts_free(port);
    brt_wheels_free(port);
    brt_workers_free(port);
    if (port->tracing) {
        brt_trace_close();
    }
    free(port->threads);
    free(port);
}

berth_status berth_port_create(const berth_port_options *options, berth_port **port)
{
    static _Atomic uint64_t serials;
    static atomic_bool exit_hooked;
    if (!port) {
        return BERTH_INVALID_ARGUMENT;
    }
    *port = NULL;
    berth_port_options settled;
    berth_status status = settle_options(options, &settled);
    status = status ? status : brt_forks_watch();
    status = status ? status : brt_exit_hook_once(&exit_hooked);
    if (status) {
        return status;
    }
    size_t groups_size = brt_group_count(settled.concurrency) * sizeof(berth_handle *);
    berth_port *made = calloc(1, sizeof *made + groups_size);
    brt_threads *threads = made ? calloc(1, sizeof *threads) : NULL;
    if (!threads) {
        free(made);
        return BERTH_NO_MEMORY;
    }
    threads->options = settled;
    made->threads = threads;
    made->generation = brt_generation;
    brt_signal_mask_get(&threads->signal_mask);
    made->concurrency = settled.concurrency;
    made->serial = atomic_fetch_add(&serials, 1) + 1;
    status = assemble(made);
    if (status) {
        int32_t native_error = berth_native_error();
        port_free(made);
        return brt_fail(status, native_error);
    }
    brt_registry_add(made);
    *port = made;
    return BERTH_OK;
}

/* ---- Shutdown ---- */

/* How often a destroy checks for completions that the last worker has left behind. */
#define DRAIN_POLL BERTH_MILLISECOND
#define LAST_STEPS (50 * BERTH_MICROSECOND)

static void spare_copies(berth_handle *handle)
{
    brt_lock_take(&handle->home.lock);
    brt_linger_for_shutdown(handle);
    brt_lock_drop(&handle->home.lock);
}

/* Only a slot that has a transfer is known to be in use, and so to have flags. */
static void cancel_ops(berth_handle *handle)
{
    brt_lock_take(&handle->home.lock);
    bool spared = (handle->queues[BRT_INBOUND].first || handle->queues[BRT_OUTBOUND].first) &&
                  (handle->flags & BRT_HANDLE_SPARED);
    brt_handle_stop_ops(handle, spared ? BRT_MAY_INLINE : BRT_OUTLASTS_CLOSE);
    brt_lock_drop(&handle->home.lock);
}

/* The first pass takes every handle's lock, so by its end all that was admitted is counted. */
void berth_port_shutdown(berth_port *port)
{
    if (brt_port_check(port)) {
        return;
    }
    brt_worker *worker = brt_port_ref(port);
    uint8_t running = BRT_RUNNING;
    if (atomic_compare_exchange_strong(&port->state, &running, BRT_SWEEPING)) {
        brt_handles_each(port, spare_copies);
        brt_wheels_cancel_all(port);
        atomic_store(&port->state, BRT_SHUT);
        brt_handles_each(port, cancel_ops);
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

/* Delivers nothing while the program has workers, since it may be waiting for completions that have
 * no callbacks. */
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
    port_free(port);
    berth_blocking_end();
    return BERTH_OK;
}

/* ---- Forks ---- */

void brt_forked(void)
{
    brt_generation++;
    *brt_here() = (brt_local){0};
    brt_registry_forked();
    brt_signals_forked();
    brt_cancels_forked();
    brt_address_locks_forked();
    brt_claims_forked();
    brt_lookups_forked();
    brt_trace_forked();
}
