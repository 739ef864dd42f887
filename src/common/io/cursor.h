/* A buffer cursor: the buffers of a transfer, and how far it has come. */
#ifndef BRT_IO_CURSOR_H
#define BRT_IO_CURSOR_H

#include "base/assert.h"

#include <berth.h>
#include <string.h>

/* Only this module uses the fields. With one buffer they are what is left of it. With an array,
 * `data` is the array's rest, `size` its length, and `skip` how much of its first is done. */
typedef struct brt_cursor {
    void *data;
    size_t size;
    uint64_t skip;
} brt_cursor;

#define BRT_ONE_BUFFER UINT64_MAX

/* The buffers that are left; the first is never empty. With `count` 1 only `first` is valid. With
 * more, `all` is the caller's array, which outlives the step, and all[0] is `first`. */
typedef struct brt_remainder {
    berth_buffer first;
    const berth_buffer *all;
    size_t count;
} brt_remainder;

/* Copies buffers one after another, and gives their total size. */
static inline size_t brt_join(char *to, const berth_buffer *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; size += parts[i++].size) {
        if (parts[i].size) {
            memcpy(to + size, parts[i].data, parts[i].size);
        }
    }
    return size;
}

static inline brt_cursor brt_cursor_over(void *data, size_t size)
{
    return (brt_cursor){data, size, BRT_ONE_BUFFER};
}

/* Sets it to the start of the buffers, and gives their total size. Gives BERTH_INVALID_ARGUMENT for
 * a null buffer that is not empty, a size above PTRDIFF_MAX, or a total above INT64_MAX. */
berth_status brt_cursor_set_array(brt_cursor *cursor, const berth_buffer *buffers, size_t count,
                                  uint64_t *total);

static inline berth_status brt_cursor_set(brt_cursor *cursor, const berth_buffer *buffers,
                                          size_t count, uint64_t *total)
{
    if (count != 1 || !buffers) {
        return brt_cursor_set_array(cursor, buffers, count, total);
    }
    *cursor = brt_cursor_over(buffers->data, buffers->size);
    *total = buffers->size;
    return (buffers->size && !buffers->data) || *total > PTRDIFF_MAX ? BERTH_INVALID_ARGUMENT
                                                                     : BERTH_OK;
}

static inline bool brt_cursor_at_end(const brt_cursor *cursor)
{
    return !cursor->size;
}

static inline bool brt_cursor_has_array(const brt_cursor *cursor)
{
    return cursor->skip != BRT_ONE_BUFFER;
}

void brt_cursor_advance_in_array(brt_cursor *cursor, uint64_t bytes);

static inline void brt_cursor_advance(brt_cursor *cursor, uint64_t bytes)
{
    if (brt_cursor_has_array(cursor)) {
        brt_cursor_advance_in_array(cursor, bytes);
    } else if (bytes) {
        BRT_ASSERT(bytes <= cursor->size);
        cursor->data = (char *)cursor->data + bytes;
        cursor->size -= (size_t)bytes;
    }
}

/* A provider's `memory`, for a cursor over what it reads, or over what it writes. */
#define BRT_SOURCES(type, field) BRT_CURSOR_MEMORY(type, field, brt_cursor_keep_sources)
#define BRT_DESTINATIONS(type, field) BRT_CURSOR_MEMORY(type, field, brt_cursor_keep_destinations)
#define BRT_CURSOR_MEMORY(type, field, keep)                                                       \
    {                                                                                              \
        _Generic(((type *)0)->field, brt_cursor : (keep)), offsetof(type, field)                   \
    }

berth_status brt_cursor_keep_sources(void *cursor);
berth_status brt_cursor_keep_destinations(void *cursor);

/* For a cursor that is not at its end. */
static inline brt_remainder brt_cursor_remainder(const brt_cursor *cursor)
{
    if (!brt_cursor_has_array(cursor)) {
        return (brt_remainder){{cursor->data, cursor->size}, NULL, 1};
    }
    const berth_buffer *all = cursor->data;
    size_t skip = (size_t)cursor->skip;
    return (brt_remainder){
        {(char *)all->data + skip, all->size - skip}, all, skip ? 1 : cursor->size};
}

#endif
