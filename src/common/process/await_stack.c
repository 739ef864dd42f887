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
    return stack && (uintptr_t)address < stack->base &&
           (uintptr_t)address > BRT_STACK_ADDRESS(stack);
}

/* A sanitizer keeps no frame larger than this off the stack. */
#define MOVED_FRAME_MAX 65536

static bool may_be_local(const void *address, size_t size)
{
    bool may_have_moved = (*brt_await_stack_here())->locals_elsewhere && size <= MOVED_FRAME_MAX;
    return size && (may_have_moved || brt_is_task_local(address));
}

/* An unbuffered file asks for no more. */
#define ALIGNMENT_MAX ((uintptr_t)BERTH_FILE_ALIGNMENT)

static void *copy_of(const void *data, size_t size)
{
    uintptr_t bits = (uintptr_t)data | ALIGNMENT_MAX;
    size_t alignment = bits & (0 - bits);
    brt_copy *copy = size <= SIZE_MAX / 2 ? malloc(sizeof *copy + alignment - 1 + size) : NULL;
    if (!copy) {
        return NULL;
    }
    brt_copy **copies = (*brt_await_stack_here())->copies;
    copy->next = *copies;
    *copies = copy;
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
    if (!may_be_local(bytes->data, bytes->size)) {
        return BERTH_OK;
    }
    bytes->data = copy_of(bytes->data, bytes->size);
    return bytes->data ? BERTH_OK : BERTH_NO_MEMORY;
}

berth_status brt_keep_array(berth_buffer **buffers, size_t count, bool written)
{
    bool needs_copy = may_be_local(*buffers, count * sizeof **buffers);
    for (size_t i = 0; i < count; i++) {
        berth_buffer buffer = (*buffers)[i];
        if (written && buffer.size && brt_is_task_local(buffer.data)) {
            return BERTH_INVALID_ARGUMENT;
        }
        needs_copy |= !written && may_be_local(buffer.data, buffer.size);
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
