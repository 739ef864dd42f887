/* What all of a process's ports share. */
#ifndef BRT_PROCESS_PROCESS_H
#define BRT_PROCESS_PROCESS_H

#include "base/sys.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Forks ----
 * A forked child has none of a port's threads, and shares its kernel objects with the parent. So
 * what it inherits refuses every call before it takes a lock, which a vanished thread may hold. */

/* How many forks lie between the first process and this one. It changes only while there is one
 * thread. */
extern uint32_t brt_generation;

/* ---- Exit ---- */

/* Calls brt_exit_hook unless `*hooked`, and sets that. Threads that race here each add a handler,
 * which does no harm. */
static inline berth_status brt_exit_hook_once(atomic_bool *hooked)
{
    bool done = atomic_load(hooked) || brt_exit_hook();
    atomic_store(hooked, done); /* every time, so that a simulation's first run is like the rest */
    return done ? BERTH_OK : BERTH_NO_MEMORY;
}

/* ---- Switches ----
 * BERTH_DISABLE: a list of the fast paths to do without. */

/* Sets bit i unless the list has names[i]. Gives false if it has an unknown name. */
bool brt_features_read(const char *const *names, size_t count, unsigned *allowed);

/* ---- Locks by address ----
 * Locks for objects that cannot hold their own, because they may be freed while a thread still
 * waits for it. Many addresses share one lock, so never hold two. */

brt_lock *brt_lock_for(const void *address);

/* In a forked child, where one may be held by a thread that is not there. */
void brt_address_locks_forked(void);

/* ---- Claimed native values ----
 * Which native values berth owns, in the whole process, so that none is adopted twice. A value is
 * claimed while it is open, and given up before it is closed, since its number may be reused at
 * once. A foreign socket is never claimed: its library may close it without notice. */

/* The table lasts from the first port's `join` to the last one's `leave`. */
void brt_claims_join(void);
void brt_claims_leave(void);

/* Gives BERTH_NO_MEMORY; or, if the value is `adopted` and claimed already, BERTH_IN_USE. */
berth_status brt_claim(berth_native native, bool adopted);
void brt_unclaim(berth_native native);
bool brt_is_claimed(berth_native native);

/* In a forked child, which has one thread: the parent's values become free to adopt. The parent's
 * ports stay joined. */
void brt_claims_forked(void);

/* ---- Contexts ----
 * What every context has, and which one a thread is in. Handlers and tasks share both:
 * core/serial.h has the serial kind, and the folder task the others. */

/* It is the start of an allocation, which goes with its last reference. */
struct berth_context {
    _Atomic size_t references;
    bool exclusive;
    berth_schedule_callback *schedule; /* of every kind but the serial one */
    void *key;

    /* A serial context's; else null. `resume` queues a free ticket's completion there, for a caller
     * that has retained the port. */
    berth_port *port;
    void (*resume)(berth_context *context, berth_ticket *ticket, void *key);
};

static inline void brt_context_retain(berth_context *context)
{
    atomic_fetch_add(&context->references, 1);
}

void brt_context_release(berth_context *context);

typedef berth_context *brt_context_pointer;
BRT_THREAD_LOCAL_DECLARE(brt_context_pointer, brt_current_context)

#endif
