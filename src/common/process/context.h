/* What every context has, and which one a thread is in. Handlers and tasks share both:
 * core/serial.h has the serial kind, and the folder task the others. */
#ifndef BRT_PROCESS_CONTEXT_H
#define BRT_PROCESS_CONTEXT_H

#include "base/sys.h"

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
