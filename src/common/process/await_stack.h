/* A task's function returns at each await, so its locals are gone before the awaited operation is
 * over. The task's driver says here which ticket it has lent and where that stack begins. An
 * operation that starts on that ticket gets a copy of the locals that it only reads, and is refused
 * if it needs one to stay in place: see `memory` in objects/provider.h. */
#ifndef BRT_PROCESS_AWAIT_STACK_H
#define BRT_PROCESS_AWAIT_STACK_H

#include "base/sys.h"

typedef struct brt_copy brt_copy;

/* It is in the driver's stack frame, so the task's locals are those below it. */
typedef struct brt_await_stack {
    const berth_ticket *ticket; /* the one lent to the await in progress, or null */
    berth_status stopped;       /* why nothing but a close may start on it, or BERTH_OK */
    brt_copy **copies;          /* the task's, which frees them when the await is over */
} brt_await_stack;

typedef const brt_await_stack *brt_await_stack_pointer;
BRT_THREAD_LOCAL_DECLARE(brt_await_stack_pointer, brt_await_stack_here)

/* For a function with a frame of its own, whose locals no sanitizer moves off the stack. */
#ifdef __GNUC__
#define BRT_OWN_FRAME __attribute__((noinline, no_sanitize_address))
#elif defined(__SANITIZE_ADDRESS__)
#define BRT_OWN_FRAME __declspec(noinline) __declspec(no_sanitize_address)
#else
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

/* The status with which a task that has been stopped refuses to start on `ticket`, or BERTH_OK. */
static inline berth_status brt_await_refusal(const void *ticket)
{
    const brt_await_stack *stack = *brt_await_stack_here();
    return stack && stack->ticket == ticket ? stack->stopped : BERTH_OK;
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
