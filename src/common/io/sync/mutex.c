/* Mutexes and plain locks. A mutex stays locked as it passes to a waiter, so no newcomer can
 * overtake that. */
#include "io/sync/waiters.h"

typedef struct mutex_state {
    brt_waiters waiters;
    bool locked;
} mutex_state;

_Static_assert(sizeof(mutex_state) <= sizeof(berth_mutex), "a mutex must fit its public type");

static brt_waiters *waiters_of(berth_mutex *mutex)
{
    return (brt_waiters *)(void *)mutex;
}

static mutex_state *state_of(brt_waiters *object)
{
    return BERTH_CONTAINER_OF(object, mutex_state, waiters);
}

static berth_status take(brt_waiters *object, void *item, brt_list *woken)
{
    (void)item, (void)woken;
    bool was_locked = state_of(object)->locked;
    state_of(object)->locked = true;
    return was_locked ? BERTH_TIMED_OUT : BERTH_OK;
}

static const brt_sync_kind locking = {BRT_SYNC_PROVIDER("mutex_lock"), .attempt = take};

berth_status berth_mutex_lock(berth_port *port, berth_ticket *ticket, void *key, berth_mutex *mutex)
{
    return brt_sync_start(port, ticket, key,
                          &(brt_sync_request){.kind = &locking, .object = waiters_of(mutex)});
}

berth_status berth_mutex_try_lock(berth_mutex *mutex)
{
    return brt_sync_try(&locking, waiters_of(mutex), NULL);
}

berth_status berth_mutex_unlock(berth_mutex *mutex)
{
    brt_waiters *object = waiters_of(mutex);
    if (!object) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_list woken = {0};
    brt_lock_take(&object->lock);
    bool was_locked = state_of(object)->locked;
    state_of(object)->locked = brt_waiters_serve(object, &locking, BERTH_OK, &woken, NULL);
    brt_waiters_unlock(object, &woken);
    return brt_unless(was_locked);
}

_Static_assert(sizeof(brt_lock) <= sizeof(berth_lock), "a lock must fit its public type");

void berth_lock_acquire(berth_lock *lock)
{
    brt_lock_take((brt_lock *)(void *)lock);
}

bool berth_lock_try_acquire(berth_lock *lock)
{
    return brt_lock_try((brt_lock *)(void *)lock);
}

void berth_lock_release(berth_lock *lock)
{
    brt_lock_drop((brt_lock *)(void *)lock);
}
