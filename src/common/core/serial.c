#include "core/serial.h"

#include "core/core.h"
#include "objects/backend.h"

#include <stdlib.h>

/* It has a reference to each, so a close waits for it. The handle's lock guards `to`. */
typedef struct move {
    brt_link link;
    berth_handle *handle;
    brt_serial *to;
} move;

#define MOVE_OF(pointer) BERTH_CONTAINER_OF(pointer, move, link)

/* With the context locked. Gives false if it was busy already. */
static bool occupy(brt_serial *serial)
{
    if (serial->busy) {
        return false;
    }
    serial->busy = true;
    brt_context_retain(&serial->context);
    return true;
}

bool brt_serial_enter(brt_serial *serial, brt_op *op)
{
    op->flags |= BRT_SERIAL;
    op->serial = serial;
    brt_lock_take(&serial->lock);
    bool enters = occupy(serial);
    if (!enters) {
        brt_ready_push(&serial->waiting, op);
    }
    brt_lock_drop(&serial->lock);
    return enters;
}

size_t brt_serial_backlog(brt_serial *serial)
{
    size_t count = 0;
    brt_lock_take(&serial->lock);
    for (const brt_op *op = serial->waiting.first; op; op = op->next_ready) {
        count++;
    }
    brt_lock_drop(&serial->lock);
    return count;
}

static void enqueue(berth_port *port, brt_op *op)
{
    brt_enqueue(port, brt_serving(port), op);
}

/* With the context locked. */
static brt_ready take_waiting_of(brt_serial *serial, const berth_handle *handle)
{
    brt_ready taken = {0};
    brt_ready left = {0};
    for (brt_op *op; (op = brt_ready_shift(&serial->waiting));) {
        bool follows = (op->flags & BRT_ON_HANDLE) && brt_op_handle(op) == handle;
        brt_ready_push(follows ? &taken : &left, op);
    }
    serial->waiting = left;
    return taken;
}

/* The caller occupies `from`. Holding the handle's lock queues new completions behind the ones that
 * are moved. */
static void carry_out(brt_serial *from, move *asked)
{
    berth_handle *handle = asked->handle;
    brt_lock_take(&handle->home.lock);
    brt_lock_take(&from->lock);
    brt_list_remove(&from->moves, &asked->link);
    brt_ready following = take_waiting_of(from, handle);
    brt_lock_drop(&from->lock);
    handle->serial = asked->to;
    handle->flags &= ~BRT_HANDLE_MOVING;
    for (brt_op *op; (op = brt_ready_shift(&following));) {
        if (brt_serial_enter(asked->to, op)) {
            enqueue(handle->home.port, op);
        }
    }
    brt_lock_drop(&handle->home.lock);
    free(asked);
    brt_context_release(&from->context);
    brt_handle_drop(handle);
}

void brt_serial_exit(brt_serial *serial)
{
    brt_lock_take(&serial->lock);
    BRT_ASSERT(serial->busy);
    while (serial->moves.first) {
        move *asked = MOVE_OF(serial->moves.first);
        brt_lock_drop(&serial->lock);
        carry_out(serial, asked);
        brt_lock_take(&serial->lock);
    }
    brt_op *next = brt_ready_shift(&serial->waiting);
    serial->busy = next;
    brt_lock_drop(&serial->lock);
    if (next) {
        enqueue(serial->context.port, next);
    } else {
        brt_context_release(&serial->context);
    }
}

/* Null unless the locked handle is moving. */
static move *move_of(const berth_handle *handle)
{
    if (!(handle->flags & BRT_HANDLE_MOVING)) {
        return NULL;
    }
    brt_serial *serial = handle->serial;
    brt_lock_take(&serial->lock);
    brt_link *link = serial->moves.first;
    while (MOVE_OF(link)->handle != handle) {
        link = brt_list_next(&serial->moves, link);
    }
    brt_lock_drop(&serial->lock);
    return MOVE_OF(link);
}

brt_serial *brt_serial_of(const berth_handle *handle)
{
    const move *asked = move_of(handle);
    return asked ? asked->to : handle->serial;
}

berth_status brt_serial_move(berth_handle *handle, brt_serial *to)
{
    brt_serial *from = handle->serial;
    move *asked = move_of(handle);
    if (asked) {
        brt_context_retain(&to->context);
        brt_context_release(&asked->to->context);
        asked->to = to;
    }
    if (asked || to == from) {
        return brt_handle_unlock_with(handle, BERTH_OK);
    }
    asked = malloc(sizeof *asked);
    if (!asked) {
        return brt_handle_unlock_with(handle, BERTH_NO_MEMORY);
    }
    *asked = (move){.handle = handle, .to = to};
    brt_context_retain(&to->context);
    brt_handle_take(handle);
    handle->flags |= BRT_HANDLE_MOVING;
    brt_lock_take(&from->lock);
    brt_list_prepend(&from->moves, &asked->link);
    bool was_idle = occupy(from);
    brt_lock_drop(&from->lock);
    brt_lock_drop(&handle->home.lock);
    if (was_idle) {
        brt_serial_exit(from);
    }
    return BERTH_OK;
}
