/* The readiness of objects whose I/O the program does itself. */
#include "core/core.h"
#include "io/handle.h"

#include <stdlib.h>

/* ---- Waiting for readiness ---- */

#define WAIT(wait_name, direction)                                                                 \
    {                                                                                              \
        .name = (wait_name), .handles = BRT_ON(FOREIGN), .queue = (direction),                     \
        BRT_SYSTEM_STEPS(brt_system_readiness), .start = brt_step_start,                           \
        .advance = brt_step_advance                                                                \
    }

static const brt_provider readable_provider = WAIT("wait_readable", BRT_INBOUND);
static const brt_provider writable_provider = WAIT("wait_writable", BRT_OUTBOUND);

berth_status berth_wait_readable(berth_handle *foreign, berth_ticket *ticket)
{
    return brt_start_plain(foreign, ticket, &readable_provider);
}

berth_status berth_wait_writable(berth_handle *foreign, berth_ticket *ticket)
{
    return brt_start_plain(foreign, ticket, &writable_provider);
}

/* ---- Watching readiness ----
 * Level-triggered readiness, made of one wait after another. Its serial context guards a readiness,
 * but for the port's list of them, whose lock is the part's. Nothing is taken under that. */

typedef struct open_ones {
    brt_part part;
    brt_lock lock;
    brt_list list;
} open_ones;

struct berth_readiness {
    open_ones *all;
    brt_link link;
    berth_handle *handle;
    berth_native native;
    berth_readiness_callback *callback;
    void *key;
    uint32_t events;
    bool withdrawn;    /* the wait to read has been cancelled, which is no failure */
    bool holds_signal; /* it took one that was not wanted then */
    berth_ticket readable, writable, closed;
};

static void close_part(brt_part *part)
{
    for (brt_link *link; (link = brt_list_shift(&((open_ones *)(void *)part)->list));) {
        free(BERTH_CONTAINER_OF(link, berth_readiness, link));
    }
}

static const brt_part_type part_type = {sizeof(open_ones), close_part};

/* A wait that is no longer wanted is left to complete, and ignored, unless it would take a signal.
 */
static void withdraw_wait(berth_readiness *self)
{
    berth_id id = berth_ticket_id(&self->readable);
    if (id && brt_wait_takes_signal(self->handle)) {
        self->withdrawn = true;
        berth_cancel(&self->readable, id);
    }
}

static berth_status start_waits(berth_readiness *self, uint32_t events)
{
    berth_status status = BERTH_OK;
    if ((events & BERTH_READABLE) && !berth_ticket_id(&self->readable)) {
        status = self->holds_signal
                     ? berth_post(self->handle->home.port,
                                  berth_with_owner(&self->readable, self->handle), self, 0)
                     : berth_wait_readable(self->handle, &self->readable);
    }
    if (!status && (events & BERTH_WRITABLE) && !berth_ticket_id(&self->writable)) {
        status = berth_wait_writable(self->handle, &self->writable);
    }
    return status;
}

/* Even if the callback closes it, `self` outlives this handler. */
static void on_ready(const berth_completion *done)
{
    berth_readiness *self = done->key;
    uint32_t event = done->ticket == &self->readable ? BERTH_READABLE : BERTH_WRITABLE;
    berth_status status = done->status;
    bool withdrawn = false;
    if (event == BERTH_READABLE && brt_wait_takes_signal(self->handle)) {
        withdrawn = self->withdrawn && status == BERTH_CANCELLED;
        self->withdrawn = false;
        self->holds_signal = status ? self->holds_signal : !(self->events & event);
    }
    if (withdrawn) {
        status = start_waits(self, self->events & event);
    } else if (!status && (self->events & event)) {
        self->callback(self->key, self->native, event, BERTH_OK);
        status = start_waits(self, self->events & event);
    }
    if (status && (self->events & event)) {
        self->events &= ~event;
        self->callback(self->key, self->native, event, status);
    }
}

static void on_closed(const berth_completion *done)
{
    berth_readiness *self = done->key;
    brt_lock_take(&self->all->lock);
    brt_list_remove(&self->all->list, &self->link);
    brt_lock_drop(&self->all->lock);
    free(self);
}

static berth_status open_handle(berth_readiness *self, berth_handle *with)
{
    berth_status status = berth_foreign_open(with->home.port, self->native, &self->handle);
    if (status) {
        return status;
    }
    berth_handle_set_key(self->handle, self);
    status = berth_handle_serialize(self->handle, with);
    if (status) {
        brt_handle_discard(self->handle);
    }
    return status;
}

berth_status berth_readiness_open(berth_handle *with, berth_native native,
                                  berth_readiness_callback *callback, void *key,
                                  berth_readiness **opened)
{
    if (opened) {
        *opened = NULL;
    }
    berth_status status = opened && callback ? brt_handle_check(with) : BERTH_INVALID_ARGUMENT;
    if (status) {
        return status;
    }
    open_ones *all = brt_part_need(with->home.port, &part_type);
    berth_readiness *self = all ? malloc(sizeof *self) : NULL;
    if (!self) {
        return BERTH_NO_MEMORY;
    }
    *self = (berth_readiness){.all = all, .native = native, .callback = callback, .key = key};
    berth_ticket_init_private(&self->readable, on_ready);
    berth_ticket_init_private(&self->writable, on_ready);
    berth_ticket_init_private(&self->closed, on_closed);
    status = open_handle(self, with);
    if (status) {
        free(self);
        return status;
    }
    brt_lock_take(&all->lock);
    brt_list_append(&all->list, &self->link);
    brt_lock_drop(&all->lock);
    *opened = self;
    return BERTH_OK;
}

berth_status berth_readiness_set(berth_readiness *readiness, uint32_t events)
{
    if (!readiness || (events & ~(uint32_t)(BERTH_READABLE | BERTH_WRITABLE))) {
        return BERTH_INVALID_ARGUMENT;
    }
    readiness->events = events;
    if (!(events & BERTH_READABLE)) {
        withdraw_wait(readiness);
    }
    return start_waits(readiness, events);
}

void berth_readiness_close(berth_readiness *readiness)
{
    if (readiness) {
        readiness->events = 0;
        berth_close(readiness->handle, &readiness->closed);
    }
}
