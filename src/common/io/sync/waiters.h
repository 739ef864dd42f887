/* What events, mutexes, semaphores and channels share: a lock, and the operations that wait.
 *
 * An object's lock comes after a home's. So a waiter is woken in two steps: under the object's lock
 * it is served and moved to a list of the caller's; with no lock held, it is then concluded. The
 * object is not touched after the first step, so the waiter's handler may free it.
 *
 *     WAITS -> SERVED    (by whoever holds the object's lock; a cancel is then too late)
 *        `---> LEAVES    (by a cancel, which then takes that lock and unlinks it) */
#ifndef BRT_IO_SYNC_WAITERS_H
#define BRT_IO_SYNC_WAITERS_H

#include "objects/op.h"

/* The head of every object. The lock guards the rest of the object too. */
typedef struct brt_waiters {
    brt_lock lock;
    brt_list ops;
} brt_waiters;

/* With the object locked: does what the operation asks, and gives its result, or BERTH_TIMED_OUT if
 * it has to wait. Waiters that this serves go to `woken`. */
typedef berth_status brt_attempt(brt_waiters *object, void *item, brt_list *woken);

typedef struct brt_waiter_args {
    brt_waiters *object;
    void *item;
    brt_list *woken; /* the starting call's, and only used inside it */
    _Atomic uint8_t state;
    uint8_t outcome; /* once SERVED */
} brt_waiter_args;

/* One kind of operation on an object. */
typedef struct brt_sync_kind {
    brt_provider provider;
    brt_attempt *attempt;
} brt_sync_kind;

brt_next brt_sync_step(brt_op *op);
bool brt_sync_withdraw(brt_op *op);

/* A `keep` that copies the item, which has the request's `bytes`. */
berth_status brt_sync_keep_item(void *args);

/* The second is for a kind with an item, and is given its entry in `memory`. */
#define BRT_SYNC_PROVIDER(text) BRT_SYNC_PROVIDER_WITH(text, {NULL, 0})
#define BRT_SYNC_PROVIDER_WITH(text, ...)                                                          \
    .provider = {.name = (text),                                                                   \
                 .start = brt_sync_step,                                                           \
                 .withdraw = brt_sync_withdraw,                                                    \
                 .memory = {BRT_IN_PLACE(brt_waiter_args, object), __VA_ARGS__}}

typedef struct brt_sync_request {
    const brt_sync_kind *kind;
    brt_waiters *object;
    void *item;
    size_t bytes; /* of a completion with BERTH_OK */
    berth_status refusal;
} brt_sync_request;

/* A whole starting call, and a whole call that does not wait. */
berth_status brt_sync_start(berth_port *port, berth_ticket *ticket, void *key,
                            const brt_sync_request *request);
berth_status brt_sync_try(const brt_sync_kind *kind, brt_waiters *object, void *item);

/* With the object locked: if its oldest waiter is of `kind`, moves that to `woken`, to complete
 * with `status`. `*item`, unless null, is set to the waiter's. */
bool brt_waiters_serve(brt_waiters *object, const brt_sync_kind *kind, berth_status status,
                       brt_list *woken, void **item);

/* Unlocks the object, and concludes the waiters that were served. */
void brt_waiters_unlock(brt_waiters *object, brt_list *woken);

#endif
