#include "io/child/passed.h"

#include "io/handover/move.h"
#include "io/net/offload.h"

#include <stdlib.h>

#define MOVABLE                                                                                    \
    (BRT_ON(PIPE) | BRT_ON(FILE) | BRT_ON(LOCAL) | BRT_ON(TCP) | BRT_ON(TCP_LISTENER) | BRT_ON(UDP))

const brt_passed *brt_passing_find(const brt_passing *self, uint32_t number)
{
    for (size_t i = 0; i < self->count; i++) {
        if (self->each[i].number == number) {
            return &self->each[i];
        }
    }
    return NULL;
}

static bool has_reserved(const brt_passing *self, const berth_handle *handle)
{
    for (size_t i = 0; i < self->count; i++) {
        if (self->each[i].handle == handle) {
            return true;
        }
    }
    return false;
}

/* The child could not read the datagrams that berth has already taken from a socket. */
static berth_status check_idle(berth_handle *handle)
{
    if (brt_move_is_blocked(handle)) {
        return BERTH_IN_USE;
    }
    if (handle->is.kind != BRT_HANDLE_UDP) {
        return BERTH_OK;
    }
    berth_status status = brt_unread_pack(handle);
    const brt_unread *unread = brt_unread_of(handle);
    return status ? status : unread->at == unread->end ? BERTH_OK : BERTH_IN_USE;
}

static berth_status copy_handle(brt_passing *self, brt_passed *passed, berth_handle *handle)
{
    berth_status status = brt_handle_lock(handle, MOVABLE | BRT_ON(LAYER));
    if (status) {
        return status;
    }
    passed->is = handle->is;
    if (handle->is.kind == BRT_HANDLE_LAYER || (handle->is.file_flags & BERTH_FILE_UNBUFFERED)) {
        return brt_handle_unlock_with(handle, BERTH_NOT_SUPPORTED);
    }
    bool is_first = !has_reserved(self, handle);
    status = is_first ? check_idle(handle) : BERTH_OK;
    if (!status) {
        status = brt_passed_copy(passed, brt_load_relaxed(&handle->native), self->highest);
    }
    if (!status && is_first) {
        brt_move_reserve(handle);
        passed->handle = handle;
    }
    return brt_handle_unlock_with(handle, status);
}

static berth_status add(brt_passing *self, const berth_port *port, const berth_passed *given)
{
    if (brt_passing_find(self, given->number) ||
        (given->handle && berth_handle_port(given->handle) != port)) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_passed *passed = &self->each[self->count];
    passed->number = given->number;
    berth_status status = given->handle ? copy_handle(self, passed, given->handle)
                                        : brt_passed_copy(passed, given->native, self->highest);
    self->count += !status;
    return status;
}

berth_status brt_passing_begin(brt_passing *self, berth_port *port, const berth_passed *given,
                               size_t count)
{
    self->highest = BERTH_STANDARD_ERROR;
    for (size_t i = 0; i < count; i++) {
        self->highest = given[i].number > self->highest ? given[i].number : self->highest;
    }
    if (self->highest >= BERTH_PASSED_MAX) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (count && !(self->each = calloc(count, sizeof *self->each))) {
        return BERTH_NO_MEMORY;
    }
    berth_status status = BERTH_OK;
    for (size_t i = 0; !status && i < count; i++) {
        status = add(self, port, &given[i]);
    }
    return status;
}

size_t brt_passing_take_handles(brt_passing *self, berth_handle **handles)
{
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->each[i].handle) {
            handles[count++] = self->each[i].handle;
            self->each[i].handle = NULL;
        }
    }
    return count;
}

/* The copies keep the objects open, so no reference has to. */
void brt_passing_conclude(berth_handle *const *handles, size_t count, bool started)
{
    for (size_t i = 0; i < count; i++) {
        brt_move_conclude(handles[i], started);
        if (started) {
            brt_handle_drop(handles[i]);
        }
    }
}

void brt_passing_free(brt_passing *self)
{
    for (size_t i = 0; i < self->count; i++) {
        brt_passed_close(&self->each[i]);
    }
    free(self->each);
    *self = (brt_passing){0};
}
