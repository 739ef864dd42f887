/* Events, mutexes, semaphores and channels, whose waits are operations. */
#include "core/core.h"
#include "objects/op.h"
#include "objects/trace.h"
#include "process/await_stack.h"

#include <stdlib.h>
#include <string.h>

/* ---- Waiters ----
 * What events, mutexes, semaphores and channels share: a lock, and the operations that wait.
 *
 * An object's lock comes after a home's. So a waiter is woken in two steps: under the object's lock
 * it is served and moved to a list of the caller's; with no lock held, it is then concluded. The
 * object is not touched after the first step, so the waiter's handler may free it.
 *
 *     WAITS -> SERVED    (by whoever holds the object's lock; a cancel is then too late)
 *        `---> LEAVES    (by a cancel, which then takes that lock and unlinks it) */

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

static brt_next sync_step(brt_op *op);

static bool sync_withdraw(brt_op *op);

/* The second is for a kind with an item, and is given its entry in `memory`. */
#define BRT_SYNC_PROVIDER(text) BRT_SYNC_PROVIDER_WITH(text, {NULL, 0})
#define BRT_SYNC_PROVIDER_WITH(text, ...)                                                          \
    .provider = {.name = (text),                                                                   \
                 .start = sync_step,                                                               \
                 .withdraw = sync_withdraw,                                                        \
                 .memory = {BRT_IN_PLACE(brt_waiter_args, object), __VA_ARGS__}}

typedef struct brt_sync_request {
    const brt_sync_kind *kind;
    brt_waiters *object;
    void *item;
    size_t bytes; /* of a completion with BERTH_OK */
    berth_status refusal;
} brt_sync_request;

enum { WAITS, SERVED, LEAVES };

BRT_KEYED_ARGS(brt_waiter_args, args_of);

#define WAITER_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_op, wait_link)

/* How many operations this thread has completed inline in a row, in which handler. */
typedef struct inline_run {
    uint64_t turn;
    uint32_t length;
} inline_run;

BRT_THREAD_LOCAL(inline_run, own_run)

static bool leave_waiting_for(brt_op *op, uint8_t state)
{
    uint8_t waits = WAITS;
    return atomic_compare_exchange_strong(&args_of(op)->state, &waits, state);
}

/* With the object locked: if its oldest waiter is of `kind`, moves that to `woken`, to complete
 * with `status`. `*item`, unless null, is set to the waiter's. A forked child passes over the
 * waiters that it has inherited. */
static bool waiters_serve(brt_waiters *object, const brt_sync_kind *kind, berth_status status,
                          brt_list *woken, void **item)
{
    BRT_LIST_EACH (link, &object->ops) {
        brt_op *op = WAITER_OF(link);
        if (atomic_load(&args_of(op)->state) != WAITS || brt_port_inherited(brt_op_port(op))) {
            continue;
        }
        if (brt_op_provider(op) != &kind->provider) {
            return false;
        }
        if (leave_waiting_for(op, SERVED)) {
            args_of(op)->outcome = (uint8_t)status;
            brt_list_remove(&object->ops, link);
            brt_list_append(woken, link);
            if (item) {
                *item = args_of(op)->item;
            }
            return true;
        }
    }
    return false;
}

/* Each is still pending, which keeps its port alive until the reference is taken. */
static void conclude_all(brt_list *woken)
{
    while (woken->first) {
        brt_op *op = WAITER_OF(brt_list_shift(woken));
        brt_home *home = brt_load_relaxed(&op->home);
        berth_port *port = home->port;
        const brt_worker *worker = brt_port_ref(port);
        brt_lock_take(&home->lock);
        op->status = args_of(op)->outcome;
        op->done = op->status ? 0 : op->done;
        brt_op_conclude(op);
        brt_lock_drop(&home->lock);
        brt_port_unref(port, worker);
    }
}

/* Unlocks the object, and concludes the waiters that were served. */
static void waiters_unlock(brt_waiters *object, brt_list *woken)
{
    brt_lock_drop(&object->lock);
    conclude_all(woken);
}

/* A whole call that does not wait. */
static berth_status sync_try(const brt_sync_kind *kind, brt_waiters *object, void *item)
{
    if (!object) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_list woken = {0};
    brt_lock_take(&object->lock);
    berth_status status = kind->attempt(object, item, &woken);
    waiters_unlock(object, &woken);
    return status;
}

static brt_next sync_step(brt_op *op)
{
    const brt_sync_kind *kind = (const brt_sync_kind *)(const void *)brt_op_provider(op);
    const brt_waiter_args *args = args_of(op);
    brt_lock_take(&args->object->lock);
    berth_status status = kind->attempt(args->object, args->item, args->woken);
    bool waits = status == BERTH_TIMED_OUT;
    if (waits) {
        op->phase = BRT_PARKED;
        brt_list_append(&args->object->ops, &op->wait_link);
    } else if (status) {
        op->status = (uint8_t)status;
        op->done = 0;
    }
    brt_lock_drop(&args->object->lock);
    return waits ? BRT_UNDER_WAY : BRT_OVER;
}

static bool sync_withdraw(brt_op *op)
{
    if (!leave_waiting_for(op, LEAVES)) {
        return false;
    }
    brt_waiters *object = args_of(op)->object;
    brt_lock_take(&object->lock);
    brt_list_remove(&object->ops, &op->wait_link);
    brt_lock_drop(&object->lock);
    op->done = 0;
    return true;
}

/* The limit on inline completions is counted for each thread. Counted for each mutex, it would send
 * a locked mutex through the queue now and then, and others would pile up behind it. */
static bool within_budget(inline_run *run)
{
    const brt_worker *worker = brt_here()->serving;
    uint64_t turn = worker ? brt_load_relaxed(&worker->turn) : 0;
    if (run->turn != turn) {
        *run = (inline_run){turn, 0};
    }
    return run->length < BERTH_INLINE_BUDGET;
}

static bool would_be_admitted(berth_port *port, const brt_op *op)
{
    if (brt_port_check(port) || brt_port_refuses(port)) {
        return false;
    }
    if (!(op->flags & BRT_HAS_OWNER)) {
        return true;
    }
    return op->owner->home.port == port && !brt_handle_lock(op->owner, BRT_ON_ANY) &&
           !brt_handle_unlock_with(op->owner, BERTH_OK);
}

static bool complete_inline(berth_port *port, brt_op *op, void *key,
                            const brt_sync_request *request)
{
    inline_run *run = own_run();
    berth_status status = within_budget(run) && would_be_admitted(port, op)
                              ? sync_try(request->kind, request->object, request->item)
                              : BERTH_TIMED_OUT;
    if (status == BERTH_TIMED_OUT) {
        run->length = 0;
        return false;
    }
    run->length++;
    op->status = (uint8_t)status;
    op->done = status ? 0 : request->bytes;
    *op->inline_result = (berth_completion){
        .ticket = (berth_ticket *)(void *)op,
        .key = key,
        .bytes = op->done,
        .status = status,
        .handle = op->flags & BRT_HAS_OWNER ? op->owner : NULL,
    };
    brt_trace_op(port, op, true);
    brt_trace_op(port, op, false);
    op->provider = 0;
    brt_op_free(op);
    return true;
}

/* A `keep` that copies the item, which has the request's `bytes`. */
static berth_status sync_keep_item(void *args)
{
    brt_op *op = BERTH_CONTAINER_OF(args, brt_op, keyed_args);
    berth_buffer item = {args_of(op)->item, (size_t)op->done};
    berth_status status = brt_keep_copy(&item);
    args_of(op)->item = item.data;
    return status;
}

/* A whole starting call. */
static berth_status sync_start(berth_port *port, berth_ticket *ticket, void *key,
                               const brt_sync_request *request)
{
    berth_status status = brt_op_claim(ticket, &request->kind->provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_waiter_args *args = args_of(op);
    args->object = request->object;
    args->item = request->item;
    status = request->object ? request->refusal : BERTH_INVALID_ARGUMENT;
    if (!status && brt_op_may_skip_start(op) && complete_inline(port, op, key, request)) {
        return BERTH_DONE;
    }
    brt_list woken = {0};
    args->woken = &woken;
    brt_store_relaxed(&args->state, WAITS);
    op->done = request->bytes;
    status = brt_start_on_port(port, op, key, status);
    conclude_all(&woken);
    return status;
}

/* ---- Events ---- */

typedef struct event_state {
    brt_waiters waiters;
    bool set;
} event_state;

_Static_assert(sizeof(event_state) <= sizeof(berth_event), "an event must fit its public type");

static brt_waiters *event_waiters_of(const berth_event *event)
{
    return (brt_waiters *)(void *)event;
}

static event_state *event_state_of(brt_waiters *object)
{
    return BERTH_CONTAINER_OF(object, event_state, waiters);
}

static berth_status look(brt_waiters *object, void *item, brt_list *woken)
{
    (void)item, (void)woken;
    return event_state_of(object)->set ? BERTH_OK : BERTH_TIMED_OUT;
}

static const brt_sync_kind waiting = {BRT_SYNC_PROVIDER("event_wait"), .attempt = look};

berth_status berth_event_wait(berth_port *port, berth_ticket *ticket, void *key, berth_event *event)
{
    return sync_start(port, ticket, key,
                      &(brt_sync_request){.kind = &waiting, .object = event_waiters_of(event)});
}

bool berth_event_is_set(const berth_event *event)
{
    return sync_try(&waiting, event_waiters_of(event), NULL) == BERTH_OK;
}

static berth_status change(brt_waiters *object, bool set)
{
    if (!object) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_list woken = {0};
    brt_lock_take(&object->lock);
    event_state_of(object)->set = set;
    while (set && waiters_serve(object, &waiting, BERTH_OK, &woken, NULL)) {
    }
    waiters_unlock(object, &woken);
    return BERTH_OK;
}

berth_status berth_event_set(berth_event *event)
{
    return change(event_waiters_of(event), true);
}

berth_status berth_event_reset(berth_event *event)
{
    return change(event_waiters_of(event), false);
}

/* ---- Mutexes ----
 * Mutexes and plain locks. A mutex stays locked as it passes to a waiter, so no newcomer can
 * overtake that. */

typedef struct mutex_state {
    brt_waiters waiters;
    bool locked;
} mutex_state;

_Static_assert(sizeof(mutex_state) <= sizeof(berth_mutex), "a mutex must fit its public type");

static brt_waiters *mutex_waiters_of(berth_mutex *mutex)
{
    return (brt_waiters *)(void *)mutex;
}

static mutex_state *mutex_state_of(brt_waiters *object)
{
    return BERTH_CONTAINER_OF(object, mutex_state, waiters);
}

static berth_status mutex_take(brt_waiters *object, void *item, brt_list *woken)
{
    (void)item, (void)woken;
    bool was_locked = mutex_state_of(object)->locked;
    mutex_state_of(object)->locked = true;
    return was_locked ? BERTH_TIMED_OUT : BERTH_OK;
}

static const brt_sync_kind locking = {BRT_SYNC_PROVIDER("mutex_lock"), .attempt = mutex_take};

berth_status berth_mutex_lock(berth_port *port, berth_ticket *ticket, void *key, berth_mutex *mutex)
{
    return sync_start(port, ticket, key,
                      &(brt_sync_request){.kind = &locking, .object = mutex_waiters_of(mutex)});
}

berth_status berth_mutex_try_lock(berth_mutex *mutex)
{
    return sync_try(&locking, mutex_waiters_of(mutex), NULL);
}

berth_status berth_mutex_unlock(berth_mutex *mutex)
{
    brt_waiters *object = mutex_waiters_of(mutex);
    if (!object) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_list woken = {0};
    brt_lock_take(&object->lock);
    bool was_locked = mutex_state_of(object)->locked;
    mutex_state_of(object)->locked = waiters_serve(object, &locking, BERTH_OK, &woken, NULL);
    waiters_unlock(object, &woken);
    return brt_unless(was_locked);
}

_Static_assert(sizeof(brt_lock) <= sizeof(berth_lock), "a lock must fit its public type");

void berth_lock_acquire(berth_lock *lock)
{
    brt_lock_take((brt_lock *)(void *)lock);
}

berth_status berth_lock_try_acquire(berth_lock *lock)
{
    return brt_lock_try((brt_lock *)(void *)lock) ? BERTH_OK : BERTH_TIMED_OUT;
}

void berth_lock_release(berth_lock *lock)
{
    brt_lock_drop((brt_lock *)(void *)lock);
}

/* ---- Semaphores ----
 * A semaphore keeps a permit only while nobody waits, so no newcomer can overtake a waiter. */

typedef struct semaphore_state {
    brt_waiters waiters;
    uint32_t permits;
} semaphore_state;

_Static_assert(sizeof(semaphore_state) <= sizeof(berth_semaphore),
               "a semaphore must fit its public type");

static brt_waiters *semaphore_waiters_of(berth_semaphore *semaphore)
{
    return (brt_waiters *)(void *)semaphore;
}

static semaphore_state *semaphore_state_of(brt_waiters *object)
{
    return BERTH_CONTAINER_OF(object, semaphore_state, waiters);
}

static berth_status semaphore_take(brt_waiters *object, void *item, brt_list *woken)
{
    (void)item, (void)woken;
    if (!semaphore_state_of(object)->permits) {
        return BERTH_TIMED_OUT;
    }
    semaphore_state_of(object)->permits--;
    return BERTH_OK;
}

static const brt_sync_kind acquiring = {BRT_SYNC_PROVIDER("semaphore_acquire"),
                                        .attempt = semaphore_take};

berth_status berth_semaphore_acquire(berth_port *port, berth_ticket *ticket, void *key,
                                     berth_semaphore *semaphore)
{
    return sync_start(
        port, ticket, key,
        &(brt_sync_request){.kind = &acquiring, .object = semaphore_waiters_of(semaphore)});
}

berth_status berth_semaphore_try_acquire(berth_semaphore *semaphore)
{
    return sync_try(&acquiring, semaphore_waiters_of(semaphore), NULL);
}

berth_status berth_semaphore_release(berth_semaphore *semaphore, uint32_t permits)
{
    brt_waiters *object = semaphore_waiters_of(semaphore);
    if (!object) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_list woken = {0};
    brt_lock_take(&object->lock);
    bool fits = permits <= UINT32_MAX - semaphore_state_of(object)->permits;
    if (fits) {
        while (permits && waiters_serve(object, &acquiring, BERTH_OK, &woken, NULL)) {
            permits--;
        }
        semaphore_state_of(object)->permits += permits;
    }
    waiters_unlock(object, &woken);
    return fits ? BERTH_OK : BERTH_TOO_LARGE;
}

/* ---- Channels ----
 * A channel is a ring of items. Receivers wait only while it is empty and senders only while it is
 * full, and never both at once, so one list holds whichever do. */

struct berth_channel {
    brt_waiters waiters;
    size_t item_size, capacity;
    size_t oldest, count;
    bool closed;
    unsigned char items[];
};

static brt_attempt put, channel_take;

static const brt_sync_kind sending = {BRT_SYNC_PROVIDER_WITH("channel_send", {sync_keep_item, 0}),
                                      .attempt = put};
static const brt_sync_kind receiving = {
    BRT_SYNC_PROVIDER_WITH("channel_recv", BRT_IN_PLACE(brt_waiter_args, item)),
    .attempt = channel_take};

static berth_channel *channel_of(brt_waiters *object)
{
    return BERTH_CONTAINER_OF(object, berth_channel, waiters);
}

/* Most items are pointers, which need no call. */
static void copy_item(const berth_channel *channel, void *to, const void *from)
{
    if (channel->item_size == sizeof(void *)) {
        memcpy(to, from, sizeof(void *));
    } else {
        memcpy(to, from, channel->item_size);
    }
}

static void push(berth_channel *channel, const void *item)
{
    size_t slot = channel->oldest + channel->count++;
    slot -= slot < channel->capacity ? 0 : channel->capacity;
    copy_item(channel, channel->items + slot * channel->item_size, item);
}

static void shift(berth_channel *channel, void *item)
{
    copy_item(channel, item, channel->items + channel->oldest * channel->item_size);
    channel->count--;
    channel->oldest = channel->oldest + 1 < channel->capacity ? channel->oldest + 1 : 0;
}

static berth_status put(brt_waiters *object, void *item, brt_list *woken)
{
    berth_channel *channel = channel_of(object);
    void *wanted;
    if (channel->closed) {
        return BERTH_CLOSING;
    }
    if (object->ops.first && waiters_serve(object, &receiving, BERTH_OK, woken, &wanted)) {
        copy_item(channel, wanted, item);
    } else if (channel->count < channel->capacity) {
        push(channel, item);
    } else {
        return BERTH_TIMED_OUT;
    }
    return BERTH_OK;
}

static berth_status channel_take(brt_waiters *object, void *item, brt_list *woken)
{
    berth_channel *channel = channel_of(object);
    void *offered = NULL;
    bool served = object->ops.first && waiters_serve(object, &sending, BERTH_OK, woken, &offered);
    if (channel->count) {
        shift(channel, item);
        if (served) {
            push(channel, offered);
        }
    } else if (served) {
        copy_item(channel, item, offered);
    } else {
        return channel->closed ? BERTH_END_OF_STREAM : BERTH_TIMED_OUT;
    }
    return BERTH_OK;
}

static brt_sync_request request_for(const brt_sync_kind *kind, berth_channel *channel,
                                    const void *item)
{
    return (brt_sync_request){kind, channel ? &channel->waiters : NULL, (void *)item,
                              channel ? channel->item_size : 0, brt_unless(item)};
}

berth_status berth_channel_send(berth_port *port, berth_ticket *ticket, void *key,
                                berth_channel *channel, const void *item)
{
    brt_sync_request request = request_for(&sending, channel, item);
    return sync_start(port, ticket, key, &request);
}

berth_status berth_channel_recv(berth_port *port, berth_ticket *ticket, void *key,
                                berth_channel *channel, void *item)
{
    brt_sync_request request = request_for(&receiving, channel, item);
    return sync_start(port, ticket, key, &request);
}

berth_status berth_channel_try_send(berth_channel *channel, const void *item)
{
    return channel && item ? sync_try(&sending, &channel->waiters, (void *)item)
                           : BERTH_INVALID_ARGUMENT;
}

berth_status berth_channel_try_recv(berth_channel *channel, void *item)
{
    return channel && item ? sync_try(&receiving, &channel->waiters, item) : BERTH_INVALID_ARGUMENT;
}

berth_status berth_channel_close(berth_channel *channel)
{
    if (!channel) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_waiters *object = &channel->waiters;
    brt_list woken = {0};
    brt_lock_take(&object->lock);
    bool was_closed = channel->closed;
    channel->closed = true;
    while (waiters_serve(object, &sending, BERTH_CLOSING, &woken, NULL) ||
           waiters_serve(object, &receiving, BERTH_END_OF_STREAM, &woken, NULL)) {
    }
    waiters_unlock(object, &woken);
    return was_closed ? BERTH_CLOSING : BERTH_OK;
}

berth_status berth_channel_create(size_t item_size, size_t capacity, berth_channel **channel)
{
    if (channel) {
        *channel = NULL;
    }
    if (!channel || !item_size) {
        return BERTH_INVALID_ARGUMENT;
    }
    berth_channel *made =
        capacity <= SIZE_MAX / 4 / item_size ? malloc(sizeof *made + capacity * item_size) : NULL;
    if (!made) {
        return BERTH_NO_MEMORY;
    }
    memset(made, 0, sizeof *made);
    made->item_size = item_size;
    made->capacity = capacity;
    *channel = made;
    return BERTH_OK;
}

berth_status berth_channel_destroy(berth_channel *channel)
{
    if (!channel) {
        return BERTH_OK;
    }
    brt_lock_take(&channel->waiters.lock);
    bool in_use = channel->waiters.ops.first;
    brt_lock_drop(&channel->waiters.lock);
    if (!in_use) {
        free(channel);
    }
    return in_use ? BERTH_IN_USE : BERTH_OK;
}
