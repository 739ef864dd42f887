/* The soak runs rounds. A round makes a port and keeps a few actors going on it. An actor is one
 * small random program, such as a connection, that checks its own data and frees itself in the last
 * of its close handlers. Every operation goes through the ledger, which checks the ticket rules.
 *
 * There are no locks here, and the ledger's atomics are relaxed: whatever order an actor relies on
 * must come from berth, so that ThreadSanitizer reports it when it does not. */
#ifndef SOAK_H
#define SOAK_H

#include "footprint.h"
#include "test.h"

#include <berth.h>
#include <stdatomic.h>

#define soak_load(object) atomic_load_explicit(object, memory_order_relaxed)
#define soak_store(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define soak_add(object, value) atomic_fetch_add_explicit(object, value, memory_order_relaxed)
#define soak_swap(object, value) atomic_exchange_explicit(object, value, memory_order_relaxed)

/* chance.c: seeded choices, and the ways in which a handler misbehaves. */

typedef struct soak_random {
    uint64_t state;
} soak_random;

soak_random soak_split(soak_random *random);
uint64_t soak_below(soak_random *random, uint64_t bound);
bool soak_one_in(soak_random *random, uint64_t odds);
/* 1 to `most`, with every order of magnitude equally likely. */
size_t soak_size(soak_random *random, size_t most);
/* 0 to 2 ms. */
berth_time soak_delay(soak_random *random);
/* Divides a buffer into SOAK_PIECES, some of which may be empty. */
#define SOAK_PIECES 4
void soak_divide(soak_random *random, uint8_t *data, size_t size, berth_buffer *pieces);
/* Now and then blocks, with or without telling berth. */
void soak_dawdle(soak_random *random);
/* Wine drops the result of a call that ends just as the thread that made it exits: a socket
 * receive then starts again, and a send or an operation on a pipe fails. It is a race, so no probe
 * can show it to be gone. */
bool soak_threads_may_exit(void);
/* Calls `function`, now and then on a thread that has exited by the time this returns. */
void soak_somewhere(soak_random *random, void (*function)(void *), void *argument);

/* All data is a stretch of this, which the round's pattern file also holds. */
#define SOAK_PATTERN_SIZE ((size_t)1 << 20)
extern uint8_t soak_pattern[SOAK_PATTERN_SIZE];

/* ledger.c */

typedef struct soak_actor soak_actor;
typedef struct soak_handle soak_handle;
typedef struct soak_op soak_op;
typedef void soak_step(soak_op *op, const berth_completion *completion);

struct soak_op {
    berth_ticket ticket;
    soak_actor *actor;
    soak_op *next;
    const char *name;
    void *context;
    soak_step *step;
    soak_handle *on;
    void *key;
    berth_time deadline;
    berth_completion inline_result;
    atomic_bool pending;
    _Atomic berth_id id, cancelled_id;
};

struct soak_handle {
    berth_handle *handle;
    soak_op close;
    atomic_bool *serial; /* set while a handler of its context runs; null if it is in none */
    atomic_int unended;  /* operations whose handlers have not ended */
    atomic_bool closing;
    atomic_bool *broken; /* if set, or in a shutdown, its close may fail for what it has not sent */
};

typedef struct soak_kind {
    const char *name;
    size_t size;
    void (*begin)(soak_actor *actor);
    /* Checks the totals, just before the actor is freed. */
    void (*audit)(soak_actor *actor);
} soak_kind;

/* The first member of each kind's struct. */
struct soak_actor {
    const soak_kind *kind;
    unsigned slot;
    soak_random random;
    soak_op *ops;
    atomic_int holds; /* its handles, and its operations that have neither handle nor owner */
};

extern const soak_kind soak_connection, soak_datagrams, soak_file, soak_chores, soak_crowd;

/* Lists an operation or handle in its actor. Only in `begin`, before anything is started. */
void soak_enrol(soak_actor *actor, soak_op *op, const char *name, void *context);
void soak_enrol_handle(soak_actor *actor, soak_handle *handle, const char *name);
void soak_attach(soak_handle *handle, berth_handle *opened);
void soak_serialize(soak_handle *handle, soak_handle *with, atomic_bool *serial);
void soak_release(soak_actor *actor);

/* Give the ticket for a start on a handle; or for one on the port, with `op` as its key and an
 * owner that may be null. Pass what the starting call returns to soak_started, which gives false
 * if it was rightly refused. */
berth_ticket *soak_on(soak_op *op, soak_handle *handle, soak_step *step);
berth_ticket *soak_owned(soak_op *op, soak_handle *owner, soak_step *step);
void soak_set_deadline(soak_op *op, berth_time timeout);
bool soak_started(soak_op *op, berth_status status);
/* Checks the status of a call that makes a handle. Gives false if a shutdown refused it. */
bool soak_made(berth_status status);

/* One thread at a time cancels an operation. It passes the same `stale` each time. */
void soak_cancel(soak_op *op, berth_id *stale);
/* These do nothing to a handle that is closing already. */
void soak_close(soak_handle *handle);
void soak_close_draining(soak_handle *handle);
/* Whether a close or the shutdown ended the operation. */
bool soak_interrupted(const soak_op *op, const berth_completion *completion);

/* Every ticket's callback. */
void soak_deliver(const berth_completion *completion);

/* failure.c */

/* Prints the message, the round's seed and what every actor waits for, and ends the process. */
_Noreturn void soak_fail(const char *format, ...);
#define SOAK_CHECK(condition)                                                                      \
    ((condition) ? (void)0 : soak_fail("%s:%d: not true: %s", __FILE__, __LINE__, #condition))
void soak_expect(const soak_op *op, const berth_completion *completion, berth_status status);
/* Checks `data` against the pattern at `position`. */
void soak_verify(const soak_op *op, const uint8_t *data, size_t size, size_t position);

/* round.c */

#define SOAK_SLOTS_MAX 24
#define SOAK_CONCURRENCY_MAX 8

typedef struct soak_round {
    uint64_t seed;
    const char *serving, *ending;
    const char *_Atomic stage;
    berth_port *_Atomic port;
    berth_buffer_pool *pool;
    size_t pool_buffer_size;
    berth_handle *pattern_file;
    atomic_bool stopping; /* set before the port is shut down */
    soak_actor *_Atomic actors[SOAK_SLOTS_MAX];
} soak_round;

typedef struct soak_totals {
    _Atomic uint64_t completions, inlined, cancelled, timed_out, resets, bytes, actors, stalls,
        exited_threads;
} soak_totals;

extern soak_round soak;
extern soak_totals soak_total;

void soak_run_round(uint64_t seed);
/* Calls the callback of a completion that a wait returned. */
void soak_dispatch(const berth_completion *completion);
void soak_actor_ended(soak_actor *actor);
void soak_completion_counted(uint64_t count);

/* serving.c */

/* Starts the threads that serve the port. Gives true if they are the pool's. */
bool soak_serve(soak_random *random);
void soak_join_servers(void);

/* scratch.c. The calls that take a port wait on it, so nobody may be serving it. */

/* Each slot has a number, and the pattern file has this one. */
#define SOAK_PATTERN_NUMBER SOAK_SLOTS_MAX

/* `path` has room for BERTH_PATH_MAX bytes and a terminator. */
void soak_scratch_path(unsigned number, char *path);
void soak_scratch_create(berth_port *port);
void soak_scratch_remove(berth_port *port);
berth_handle *soak_pattern_open(berth_port *port);

/* flatness.c */

soak_footprint soak_take_baseline(void);
soak_footprint soak_check_flat(void);
void soak_check_empty_port(void);
void soak_print_footprint(const char *when, soak_footprint footprint);

#endif
