#include "process/await_stack.h"

#include "base/arguments.h"

#include <stdlib.h>
#include <string.h>

struct brt_copy {
    brt_copy *next;
    char room[];
};

BRT_THREAD_LOCAL_DEFINE(brt_await_stack_pointer, brt_await_stack_here)

/* Stacks grow downwards on every system that berth runs on. */
BRT_OWN_FRAME bool brt_is_task_local(const void *address)
{
    const brt_await_stack *stack = *brt_await_stack_here();
    if (!stack) {
        return false;
    }
    uintptr_t moved_from = brt_moved_local_origin(address);
    return moved_from ? moved_from < (uintptr_t)stack
                      : (uintptr_t)address < (uintptr_t)stack &&
                            (uintptr_t)address > (uintptr_t)&moved_from;
}

static bool holds_local(berth_buffer buffer)
{
    return buffer.size && brt_is_task_local(buffer.data);
}

/* An unbuffered file asks for no more. */
#define ALIGNMENT_MAX ((uintptr_t)BERTH_FILE_ALIGNMENT)

static void *copy_of(const void *data, size_t size)
{
    const brt_await_stack *stack = *brt_await_stack_here();
    uintptr_t bits = (uintptr_t)data | ALIGNMENT_MAX;
    size_t alignment = bits & (0 - bits);
    brt_copy *copy =
        stack && size <= SIZE_MAX / 2 ? malloc(sizeof *copy + alignment - 1 + size) : NULL;
    if (!copy) {
        return NULL;
    }
    copy->next = *stack->copies;
    *stack->copies = copy;
    return memcpy(copy->room + (0 - (uintptr_t)copy->room) % alignment, data, size);
}

berth_status brt_keep_in_place(void *pointer)
{
    const void *address;
    memcpy(&address, pointer, sizeof address); /* it may point to any type */
    return brt_unless(!brt_is_task_local(address));
}

berth_status brt_keep_copy(void *buffer)
{
    berth_buffer *bytes = buffer;
    if (!holds_local(*bytes)) {
        return BERTH_OK;
    }
    bytes->data = copy_of(bytes->data, bytes->size);
    return bytes->data ? BERTH_OK : BERTH_NO_MEMORY;
}

berth_status brt_keep_array(berth_buffer **buffers, size_t count, bool written)
{
    bool needs_copy = count && brt_is_task_local(*buffers);
    for (size_t i = 0; i < count; i++) {
        bool local = holds_local((*buffers)[i]);
        if (local && written) {
            return BERTH_INVALID_ARGUMENT;
        }
        needs_copy = needs_copy || local;
    }
    if (!needs_copy) {
        return BERTH_OK;
    }
    *buffers = copy_of(*buffers, count * sizeof **buffers);
    berth_status status = *buffers ? BERTH_OK : BERTH_NO_MEMORY;
    for (size_t i = 0; !written && !status && i < count; i++) {
        status = brt_keep_copy(&(*buffers)[i]);
    }
    return status;
}

void brt_copies_free(brt_copy **copies)
{
    while (*copies) {
        brt_copy *first = *copies;
        *copies = first->next;
        free(first);
    }
}
