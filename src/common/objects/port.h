/* What every layer needs of a port. A subsystem keeps its own state in a part. */
#ifndef BRT_OBJECTS_PORT_H
#define BRT_OBJECTS_PORT_H

#include "base/list.h"
#include "base/sys.h"
#include "objects/pulse.h"
#include "process/process.h"

/*     RUNNING -> SWEEPING (starts are refused, and what is in flight is being cancelled) -> SHUT */
typedef enum brt_port_state { BRT_RUNNING, BRT_SWEEPING, BRT_SHUT } brt_port_state;

/* Homes for the operations that have no other. Workers use different ones, and so share no lock;
 * and only every second one, since neighbours can share a cache line. */
static inline uint32_t brt_group_count(uint32_t concurrency)
{
    return 2 * (concurrency + 7);
}

typedef struct brt_handle_table {
    brt_lock lock;
    _Atomic(struct brt_slab *) slabs; /* only grows, so it is read without the lock */
    berth_handle *unused;
    berth_handle *oldest_resting, *newest_resting; /* with assertions, a freed slot rests first */
    size_t resting;
    _Atomic uint64_t open;
} brt_handle_table;

/* The head of a subsystem's state for one port. */
typedef struct brt_part {
    const struct brt_part_type *type;
    struct brt_part *next;
} brt_part;

typedef struct brt_part_type {
    size_t size;
    /* Runs as the port is freed, after its handles have been closed. The part is freed next. */
    void (*close)(brt_part *part);
} brt_part_type;

struct berth_port {
    /* Read by every operation, and seldom written. */
    const struct brt_backend *backend;
    void *backend_state;
    uint32_t concurrency;
    uint32_t wheel_count; /* set by the backend's `open`: 1 to `concurrency` */
    uint32_t traits;      /* likewise: 1 << berth_trait */
    uint32_t generation;  /* of the process that made it */
    _Atomic uint8_t state;
    atomic_bool holds_sends; /* set by the backend's `open`, until an exit: see core/held.h */
    bool batches;            /* likewise */
    bool tracing;
    uint64_t serial; /* never given to another port */
    _Atomic(struct brt_wheel *) *wheels;
    struct brt_threads *threads;
    _Atomic(brt_part *) parts;
    berth_buffer_pool *own_pool; /* see io/buffers.h */
    struct brt_spares *spares;   /* likewise */
    char reason[160];

    /* See "Outstanding operations" in objects/worker.h. */
    _Atomic uint64_t started, ended;
    _Atomic uint32_t references;
    brt_lock workers_lock; /* guards the next three */
    brt_list workers;
    brt_list joiners;
    bool has_drained; /* at least once: a close may be started afterwards */

    brt_pulses pulses;
    brt_handle_table handles;
    brt_link registry_link;
    berth_handle *groups[];
};

static inline bool brt_port_refuses(const berth_port *port)
{
    return atomic_load(&port->state) != BRT_RUNNING;
}

static inline bool brt_port_inherited(const berth_port *port)
{
    return port->generation != brt_generation;
}

/* The first check of a call on a port. */
static inline berth_status brt_port_check(const berth_port *port)
{
    return !port ? BERTH_INVALID_ARGUMENT : brt_port_inherited(port) ? BERTH_FORKED : BERTH_OK;
}

/* The port's part of that type, or null. `need` makes a zeroed one, if memory allows. Any thread.
 */
void *brt_part_find(const berth_port *port, const brt_part_type *type);
void *brt_part_need(berth_port *port, const brt_part_type *type);
void brt_parts_free(berth_port *port);

/* Every port of the process. `visit` runs under the registry's lock. */
void brt_registry_add(berth_port *port);
void brt_registry_remove(berth_port *port);
void brt_registry_each(void (*visit)(berth_port *port, void *argument), void *argument);
void brt_registry_forked(void);

#endif
