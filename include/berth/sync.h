/* Events, mutexes, semaphores and channels: waiting that holds no thread. See docs/tasks.md.
 *
 * Any thread may call these. A call with a ticket is a starting call on `port`, and its completion
 * carries `key`. The objects belong to no port, so one may be shared by several.
 *
 * Waiters are served in starting order, and waiting allocates nothing. An operation either takes
 * effect and completes with BERTH_OK, or has no effect: a cancel, a deadline, the closing of its
 * owner or a shutdown loses no permit and no item. One that need not wait can complete inline, up
 * to BERTH_INLINE_BUDGET times in a row on one thread.
 *
 * An object stays valid, and in place, while an operation waits on it. Whoever is woken may free it
 * even before the call that woke it returns. A null object gives BERTH_INVALID_ARGUMENT. The calls
 * named `try` give BERTH_TIMED_OUT where the operation would have had to wait. */
#ifndef BERTH_SYNC_H
#define BERTH_SYNC_H

#include "ticket.h"

/* Events. */

/* Opaque. An all-zero event is ready for use, and not set. */
typedef struct berth_event {
    BERTH_ALIGNED_ uint64_t opaque[4];
} berth_event;

/* Completes once the event is set. */
BERTH_API berth_status berth_event_wait(berth_port *port, berth_ticket *ticket, void *key,
                                        berth_event *event);

/* Setting wakes every waiter, even if a reset follows at once. It stays set until the reset. */
BERTH_API berth_status berth_event_set(berth_event *event);
BERTH_API berth_status berth_event_reset(berth_event *event);
BERTH_API bool berth_event_is_set(const berth_event *event);

/* Mutexes. One may be held across awaits, and unlocked on any thread. It is not recursive. */

/* Opaque. An all-zero mutex is ready for use, and unlocked. */
typedef struct berth_mutex {
    BERTH_ALIGNED_ uint64_t opaque[4];
} berth_mutex;

/* Completes with the mutex locked. */
BERTH_API berth_status berth_mutex_lock(berth_port *port, berth_ticket *ticket, void *key,
                                        berth_mutex *mutex);
BERTH_API berth_status berth_mutex_try_lock(berth_mutex *mutex);

/* Hands it to the oldest waiter, if any. Gives BERTH_INVALID_ARGUMENT if it is not locked. */
BERTH_API berth_status berth_mutex_unlock(berth_mutex *mutex);

/* Plain locks, for short sections. Unlike all else here, one blocks the thread that waits for it,
 * is not fair, and must not be null. It is not recursive, and the thread that acquired it releases
 * it: so do not hold it across an await. */

/* Opaque. An all-zero lock is ready for use, and needs no clean-up. */
typedef struct berth_lock {
    BERTH_ALIGNED_ uint64_t opaque[1];
} berth_lock;

/* Acquiring waits for the lock. Trying gives BERTH_OK, or BERTH_TIMED_OUT if it is held. */
BERTH_API void berth_lock_acquire(berth_lock *lock);
BERTH_API berth_status berth_lock_try_acquire(berth_lock *lock);
BERTH_API void berth_lock_release(berth_lock *lock);

/* Semaphores. */

/* Opaque. An all-zero semaphore is ready for use, and has no permit: release the first ones. */
typedef struct berth_semaphore {
    BERTH_ALIGNED_ uint64_t opaque[4];
} berth_semaphore;

/* Completes with one permit taken. */
BERTH_API berth_status berth_semaphore_acquire(berth_port *port, berth_ticket *ticket, void *key,
                                               berth_semaphore *semaphore);
BERTH_API berth_status berth_semaphore_try_acquire(berth_semaphore *semaphore);

/* Adds permits. Gives BERTH_TOO_LARGE, and adds none, if that would make more than UINT32_MAX. */
BERTH_API berth_status berth_semaphore_release(berth_semaphore *semaphore, uint32_t permits);

/* Channels: bounded queues of items of one size, for any number of senders and receivers. */

/* Opaque, and made by berth_channel_create. */
typedef struct berth_channel berth_channel;

/* Makes a channel with room for `capacity` items of `item_size` bytes. With a capacity of 0, a send
 * waits for a receive. Gives BERTH_INVALID_ARGUMENT (an `item_size` of 0) or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_channel_create(size_t item_size, size_t capacity,
                                            berth_channel **channel);

/* Frees it, with the items that are left. A null channel is ignored. Gives BERTH_IN_USE, and does
 * nothing, while an operation waits on it. */
BERTH_API berth_status berth_channel_destroy(berth_channel *channel);

/* Copies `*item` into the channel, and waits while that is full. `item` belongs to berth until the
 * completion, whose `bytes` is the item's size if it was copied. On a closed channel it completes
 * with BERTH_CLOSING, which is also what the `try` gives. */
BERTH_API berth_status berth_channel_send(berth_port *port, berth_ticket *ticket, void *key,
                                          berth_channel *channel, const void *item);
BERTH_API berth_status berth_channel_try_send(berth_channel *channel, const void *item);

/* Moves the oldest item to `*item`, and waits while there is none. `item` and `bytes` are as for a
 * send. Once the channel is closed and empty, the status is BERTH_END_OF_STREAM. */
BERTH_API berth_status berth_channel_recv(berth_port *port, berth_ticket *ticket, void *key,
                                          berth_channel *channel, void *item);
BERTH_API berth_status berth_channel_try_recv(berth_channel *channel, void *item);

/* Ends the sends that wait, and all later ones. What the channel holds can still be received. A
 * second close gives BERTH_CLOSING. */
BERTH_API berth_status berth_channel_close(berth_channel *channel);

#endif
