/* A packet that the lookout has in hand could be overtaken, so it is never on the port beside a
 * worker. It holds `on_duty` there. A worker counts itself in `present`, interrupts the lookout's
 * wait with an APC, and passes through that lock. The event changes only under it. */
#include "backend/lookout.h"

#include "backend/fetch.h"
#include "sys/errors.h"

#include <stdlib.h>

typedef struct brt_lookout {
    brt_iocp *iocp;
    HANDLE ready;
    brt_thread thread;
    brt_event resumed;
    brt_lock on_duty;
} brt_lookout;

static void lookout_main(void *argument)
{
    brt_lookout *self = argument;
    brt_iocp *iocp = self->iocp;
    for (bool ending = false; !ending;) {
        brt_event_wait(&self->resumed, BERTH_FOREVER);
        brt_lock_take(&self->on_duty);
        bool found = false;
        while (!found && !atomic_load(&iocp->present) && !atomic_load(&iocp->ending)) {
            found = brt_iocp_peek(iocp);
        }
        ending = atomic_load(&iocp->ending);
        if (found || ending) {
            SetEvent(self->ready);
        }
        brt_lock_drop(&self->on_duty);
    }
}

static void CALLBACK do_nothing(ULONG_PTR unused)
{
    (void)unused;
}

static void interrupt(const brt_lookout *lookout)
{
    while (!QueueUserAPC(do_nothing, lookout->thread.handle, 0) &&
           WaitForSingleObject(lookout->thread.handle, 1) == WAIT_TIMEOUT) {
    }
}

void brt_lookout_relieve(brt_iocp *iocp)
{
    atomic_fetch_add(&iocp->present, 1);
    brt_lookout *lookout = atomic_load(&iocp->lookout);
    if (!lookout) {
        return;
    }
    if (!brt_lock_try(&lookout->on_duty)) {
        interrupt(lookout);
        brt_lock_take(&lookout->on_duty);
    }
    if (!atomic_load(&iocp->ending)) {
        ResetEvent(lookout->ready);
    }
    brt_lock_drop(&lookout->on_duty);
}

void brt_lookout_resume(brt_iocp *iocp)
{
    bool last = atomic_fetch_sub(&iocp->present, 1) == 1;
    brt_lookout *lookout = atomic_load(&iocp->lookout);
    if (last && lookout) {
        brt_event_set(&lookout->resumed);
    }
}

void brt_lookout_end(brt_iocp *iocp)
{
    brt_lookout *lookout = atomic_load(&iocp->lookout);
    if (lookout) {
        interrupt(lookout);
        brt_event_set(&lookout->resumed);
    }
}

void brt_lookout_free(brt_iocp *iocp)
{
    brt_lookout *lookout = atomic_load(&iocp->lookout);
    if (lookout) {
        BRT_ASSERT(atomic_load(&iocp->ending));
        brt_thread_join(&lookout->thread);
        CloseHandle(lookout->ready);
        free(lookout);
    }
}

static berth_status make(brt_iocp *iocp)
{
    brt_lookout *made = calloc(1, sizeof *made);
    if (!made) {
        return BERTH_NO_MEMORY;
    }
    made->iocp = iocp;
    made->ready = CreateEventW(NULL, TRUE, FALSE, NULL);
    berth_status status = made->ready
                              ? brt_thread_start(&made->thread, "berth-lookout", lookout_main, made)
                              : brt_checked(GetLastError());
    if (status) {
        if (made->ready) {
            CloseHandle(made->ready);
        }
        free(made);
        return status;
    }
    atomic_store(&iocp->lookout, made);
    brt_event_set(&made->resumed);
    return BERTH_OK;
}

berth_status brt_lookout_open(berth_port *port, berth_native *native)
{
    brt_iocp *iocp = brt_iocp_of(port);
    brt_lock_take(&iocp->lock);
    berth_status status = atomic_load(&iocp->lookout) ? BERTH_OK : make(iocp);
    brt_lock_drop(&iocp->lock);
    if (!status) {
        *native = (berth_native)atomic_load(&iocp->lookout)->ready;
    }
    return status;
}
