/* Servers that pass on each message of BENCH_MESSAGE_SIZE bytes with a send of its own: back to its
 * sender, or to every connection. They run on one thread. */
#ifndef REPLIES_H
#define REPLIES_H

#include "bench.h"

#include <stdlib.h>

enum { REPLIES_MEMBERS_MAX = 4096 };

/* What one read brought. The read and each send from it hold a reference. */
typedef struct chunk {
    size_t references;
    char data[4096];
} chunk;

static inline chunk *chunk_make(void)
{
    chunk *made = (chunk *)bench_resize(NULL, 1, sizeof *made);
    made->references = 1;
    return made;
}

static inline void chunk_drop(chunk *dropped)
{
    if (dropped && !--dropped->references)
        free(dropped);
}

/* A free list of the requests for sends, which all have one size. */
static void *spare_requests;

static inline void *request_take(size_t size)
{
    void *request = spare_requests;
    spare_requests = request ? *(void **)request : NULL;
    return request ? request : bench_resize(NULL, 1, size);
}

static inline void request_return(void *request)
{
    *(void **)request = spare_requests;
    spare_requests = request;
}

/* The connections, in the order that they came. One that has closed is null. */
typedef struct members {
    size_t count;
    void *all[REPLIES_MEMBERS_MAX];
} members;

static inline size_t members_add(members *room, void *member)
{
    if (room->count == REPLIES_MEMBERS_MAX)
        bench_fail("there are more than %d connections", REPLIES_MEMBERS_MAX);
    room->all[room->count] = member;
    return room->count++;
}

typedef void replies_sender(void *member, chunk *from, char *data, size_t size);

/* Sends the `size` bytes that member `sender` has brought, `step` at a time. */
static inline void replies_pass_on(const members *room, bool fans_out, size_t sender, chunk *from,
                                   size_t size, size_t step, replies_sender *send)
{
    for (size_t at = 0; at < size; at += step) {
        for (size_t i = fans_out ? 0 : sender; i < (fans_out ? room->count : sender + 1); i++) {
            if (room->all[i]) {
                from->references++;
                send(room->all[i], from, from->data + at, size - at < step ? size - at : step);
            }
        }
    }
}

/* The same with berth_send_copy, among members that are handles. One that has failed finds out from
 * its own receive. */
static inline void replies_copy(const members *room, bool fans_out, size_t sender, const char *data,
                                size_t size)
{
    for (size_t at = 0; at < size; at += BENCH_MESSAGE_SIZE) {
        size_t part = size - at < BENCH_MESSAGE_SIZE ? size - at : BENCH_MESSAGE_SIZE;
        for (size_t i = fans_out ? 0 : sender; i < (fans_out ? room->count : sender + 1); i++) {
            if (room->all[i])
                (void)berth_send_copy((berth_handle *)room->all[i], data + at, part);
        }
    }
}

#define REPLIES_FAN_OUT_OPTION(variable)                                                           \
    {                                                                                              \
        "--fan-out N", "1 sends to every connection (default 0)", &(variable), 0, 1, NULL          \
    }

#endif
