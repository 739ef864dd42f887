/* A task's function returns at each await, so its locals are gone before the awaited operation is
 * over. The task's driver says here which ticket it has lent and where that stack begins. An
 * operation that starts on that ticket gets a copy of the locals that it only reads, and is refused
 * if it needs one to stay in place: see `memory` in objects/provider.h. */
#ifndef BRT_PROCESS_AWAIT_STACK_H
#define BRT_PROCESS_AWAIT_STACK_H

#include "base/sys.h"

typedef struct brt_copy brt_copy;

typedef struct brt_await_stack {
    uintptr_t base;             /* an address in the driver's own stack frame */
    const berth_ticket *ticket; /* the one lent to the await in progress, or null */
    bool locals_elsewhere;      /* a sanitizer may keep them off the stack */
    brt_copy **copies;          /* the task's, which frees them when the await is over */
} brt_await_stack;

typedef const brt_await_stack *brt_await_stack_pointer;
BRT_THREAD_LOCAL_DECLARE(brt_await_stack_pointer, brt_await_stack_here)

/* A sanitizer may move a local, but not the frame. */
#ifdef __GNUC__
#define BRT_STACK_ADDRESS(local) ((void)(local), (uintptr_t)__builtin_frame_address(0))
#define BRT_OWN_FRAME __attribute__((noinline))
#else
#define BRT_STACK_ADDRESS(local) ((uintptr_t)(&(local)))
#define BRT_OWN_FRAME __declspec(noinline)
#endif

/* Whether `address` is a local of the task that this thread runs, or of a function that it calls.
 */
bool brt_is_task_local(const void *address);

void brt_copies_free(brt_copy **copies);

static inline bool brt_is_awaited(const void *ticket)
{
    const brt_await_stack *stack = *brt_await_stack_here();
    return stack && stack->ticket == ticket;
}

/* These are for an operation that is awaited. They give BERTH_INVALID_ARGUMENT or BERTH_NO_MEMORY.
 * A copy lasts until the await is over, and is aligned like the original, up to a page. */

/* Refuses if the pointer at `pointer` is to a local. */
berth_status brt_keep_in_place(void *pointer);
/* Points the berth_buffer at `buffer` to a copy, if its bytes are a local. */
berth_status brt_keep_copy(void *buffer);
/* Points `*buffers` to a copy if the array is a local, or the bytes of any buffer are. Those are
 * copied too, or refused if they are to be `written`. */
berth_status brt_keep_array(berth_buffer **buffers, size_t count, bool written);

#endif
