#include "port/create.h"

#include "core/cancel.h"
#include "core/close.h"
#include "core/timers.h"
#include "io/name/lookup.h"
#include "io/stream/buffer_pool.h"
#include "port/fork.h"
#include "threads/blocking_pool.h"
#include "threads/watcher.h"
#include "threads/workers.h"

#include <stdlib.h>
#include <string.h>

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

berth_status berth_port_create(const berth_port_options *options, berth_port **port)
{
    static _Atomic uint64_t serials;
    if (!port) {
        return BERTH_INVALID_ARGUMENT;
    }
    *port = NULL;
    berth_port_options settled;
    berth_status status = settle_options(options, &settled);
    status = status ? status : brt_forks_watch();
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
        brt_port_free(made);
        return brt_fail(status, native_error);
    }
    brt_registry_add(made);
    *port = made;
    return BERTH_OK;
}

static void discard_if_open(berth_handle *handle)
{
    if (handle->is.kind != BRT_HANDLE_UNUSED) {
        brt_handle_discard(handle);
    }
}

void brt_port_free(berth_port *port)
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
