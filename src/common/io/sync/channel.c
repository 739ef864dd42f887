/* A channel is a ring of items. Receivers wait only while it is empty and senders only while it is
 * full, and never both at once, so one list holds whichever do. */
#include "io/sync/waiters.h"

#include <stdlib.h>
#include <string.h>

struct berth_channel {
    brt_waiters waiters;
    size_t item_size, capacity;
    size_t oldest, count;
    bool closed;
    unsigned char items[];
};

static brt_attempt put, take;

static const brt_sync_kind sending = {
    BRT_SYNC_PROVIDER_WITH("channel_send", {brt_sync_keep_item, 0}), .attempt = put};
static const brt_sync_kind receiving = {
    BRT_SYNC_PROVIDER_WITH("channel_recv", BRT_IN_PLACE(brt_waiter_args, item)), .attempt = take};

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
    if (object->ops.first && brt_waiters_serve(object, &receiving, BERTH_OK, woken, &wanted)) {
        copy_item(channel, wanted, item);
    } else if (channel->count < channel->capacity) {
        push(channel, item);
    } else {
        return BERTH_TIMED_OUT;
    }
    return BERTH_OK;
}

static berth_status take(brt_waiters *object, void *item, brt_list *woken)
{
    berth_channel *channel = channel_of(object);
    void *offered = NULL;
    bool served =
        object->ops.first && brt_waiters_serve(object, &sending, BERTH_OK, woken, &offered);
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
    return brt_sync_start(port, ticket, key, &request);
}

berth_status berth_channel_recv(berth_port *port, berth_ticket *ticket, void *key,
                                berth_channel *channel, void *item)
{
    brt_sync_request request = request_for(&receiving, channel, item);
    return brt_sync_start(port, ticket, key, &request);
}

berth_status berth_channel_try_send(berth_channel *channel, const void *item)
{
    return channel && item ? brt_sync_try(&sending, &channel->waiters, (void *)item)
                           : BERTH_INVALID_ARGUMENT;
}

berth_status berth_channel_try_recv(berth_channel *channel, void *item)
{
    return channel && item ? brt_sync_try(&receiving, &channel->waiters, item)
                           : BERTH_INVALID_ARGUMENT;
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
    while (brt_waiters_serve(object, &sending, BERTH_CLOSING, &woken, NULL) ||
           brt_waiters_serve(object, &receiving, BERTH_END_OF_STREAM, &woken, NULL)) {
    }
    brt_waiters_unlock(object, &woken);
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
