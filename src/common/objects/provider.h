/* A provider is one kind of operation. The core knows operations only through this table.
 *
 * An operation is a series of steps. The core calls `start` when the operation's turn comes, and
 * `advance` with the result of a step that was under way. Every function runs with the operation's
 * home locked, unless it says otherwise, and any may be null. */
#ifndef BRT_OBJECTS_PROVIDER_H
#define BRT_OBJECTS_PROVIDER_H

#include "process/await_stack.h"

#include <berth.h>

struct brt_op;

/* A step's raw result. `status` is a berth_status, or one of those in io/system.h. */
typedef struct brt_result {
    int status;
    int32_t native_error;
    /* Also with an error. For a send, BERTH_BYTES_UNKNOWN if the system cannot tell. */
    uint64_t bytes;
    /* With BERTH_OK, for the kinds that make one. The provider attaches it, or discards it. */
    berth_native opened;
} brt_result;

static inline brt_result brt_outcome(int status, uint64_t bytes)
{
    return (brt_result){.status = status, .bytes = bytes};
}

/* What follows a step. */
typedef enum brt_next {
    BRT_OVER,      /* the operation's `status` and `done` are final */
    BRT_UNDER_WAY, /* it waits, in the phase that it has set */
    BRT_GO_ON      /* call `start` again */
} brt_next;

/* A handle's lists. The first two run one operation at a time, in order. */
enum { BRT_UNORDERED, BRT_INBOUND, BRT_OUTBOUND, BRT_QUEUES };

/* A provider's traits. */
enum {
    BRT_MAY_INLINE = 1,      /* it can complete inline */
    BRT_DRAINS = 2,          /* a draining close lets it finish */
    BRT_NEEDS_OUTPUT = 4,    /* it is refused after a half-close */
    BRT_LEAVES_HOLE = 8,     /* if it fails, the like ones behind it must not go out */
    BRT_HOLDS_UP_INPUT = 16, /* while it is the first outbound operation, no inbound one runs */
    BRT_FREES_HANDLE = 32,   /* it is the last on its handle, and on none of its lists */
    BRT_OUTLASTS_CLOSE = 64  /* nobody waits for it, so even a plain close lets it finish */
};

/* An argument that points to memory of the program's, which the operation uses after its starting
 * call has returned. If the operation is awaited, that memory may be a local that will be gone by
 * then, so the core first calls `keep` with the argument's address. It may point the argument to a
 * copy, or refuse the operation. */
typedef struct brt_memory {
    berth_status (*keep)(void *argument);
    size_t offset; /* in the operation's arguments */
} brt_memory;

#define BRT_MEMORY_MAX 2

/* For a pointer to what is written, or is known by its address; and for a berth_buffer that is only
 * read. io/cursor.h has those for a cursor. */
#define BRT_IN_PLACE(type, field)                                                                  \
    {                                                                                              \
        brt_keep_in_place, offsetof(type, field)                                                   \
    }
#define BRT_COPIED(type, field)                                                                    \
    {                                                                                              \
        _Generic(((type *)0)->field, berth_buffer : brt_keep_copy), offsetof(type, field)          \
    }

typedef struct brt_provider {
    const char *name; /* for traces and starvation reports */
    uint32_t handles; /* BRT_ON() each kind of handle that takes it; 0 if it starts on a port */
    uint8_t queue;
    uint8_t traits;
    const struct brt_system_op *system; /* its entry in the system's backend: see io/system.h */

    /* The handle has accepted the operation, which may yet have to wait for its turn. If this
     * gives it a status, it fails when that comes. */
    void (*admitted)(struct brt_op *op);
    /* Without it, the operation waits until something else ends it. */
    brt_next (*start)(struct brt_op *op);
    brt_next (*advance)(struct brt_op *op, brt_result result);
    /* Stops a step that is under way. Gives false if the operation will end by itself. */
    bool (*withdraw)(struct brt_op *op);
    /* Its time, where that can become later than `timer.when`. Its wheel is locked too. */
    berth_time (*due)(const struct brt_op *op);
    /* The status for when its time has come. Without it, that is a deadline, which stops it. */
    berth_status (*expired)(const struct brt_op *op);
    /* Runs once, however the operation ends. After a refusal it has no home, and no lock is held.
     */
    void (*clean_up)(struct brt_op *op);
    /* Fills in `opened` or `buffer` after a success. The home may not be locked. */
    void (*describe)(const struct brt_op *op, berth_completion *completion);
    /* Runs with no lock held, just before a queued completion is delivered. */
    void (*delivered)(struct brt_op *op);

    /* Every argument that points to the program's memory and is kept beyond the starting call. */
    brt_memory memory[BRT_MEMORY_MAX];
} brt_provider;

#endif
