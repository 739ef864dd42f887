#include "io/cursor.h"

#include "process/await_stack.h"

void brt_cursor_advance_in_array(brt_cursor *cursor, uint64_t bytes)
{
    const berth_buffer *next = cursor->data;
    cursor->skip += bytes;
    while (cursor->size && cursor->skip >= next->size) {
        cursor->skip -= next->size;
        cursor->size--;
        next++;
    }
    BRT_ASSERT(cursor->size || !cursor->skip);
    cursor->data = (void *)next;
}

berth_status brt_cursor_set_array(brt_cursor *cursor, const berth_buffer *buffers, size_t count,
                                  uint64_t *total)
{
    *total = 0;
    if (count && !buffers) {
        return BERTH_INVALID_ARGUMENT;
    }
    for (size_t i = 0; i < count; i++) {
        size_t size = buffers[i].size;
        if ((size && !buffers[i].data) || size > PTRDIFF_MAX || size > INT64_MAX - *total) {
            return BERTH_INVALID_ARGUMENT;
        }
        *total += size;
    }
    *cursor = (brt_cursor){(void *)buffers, count, 0};
    brt_cursor_advance_in_array(cursor, 0);
    return BERTH_OK;
}

static berth_status keep_array(brt_cursor *cursor, bool written)
{
    berth_buffer *buffers = cursor->data;
    berth_status status = brt_keep_array(&buffers, cursor->size, written);
    cursor->data = buffers;
    return status;
}

berth_status brt_cursor_keep_sources(void *cursor)
{
    brt_cursor *self = cursor;
    if (brt_cursor_has_array(self)) {
        return keep_array(self, false);
    }
    berth_buffer buffer = {self->data, self->size};
    berth_status status = brt_keep_copy(&buffer);
    self->data = buffer.data;
    return status;
}

berth_status brt_cursor_keep_destinations(void *cursor)
{
    brt_cursor *self = cursor;
    if (brt_cursor_has_array(self)) {
        return keep_array(self, true);
    }
    return self->size ? brt_keep_in_place(&self->data) : BERTH_OK;
}
