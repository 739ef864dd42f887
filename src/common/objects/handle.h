/* What is inside a handle, and the table that handles come from.
 *
 *     UNUSED -> open -> CLOSING -> CLOSED (its last reference went) -> UNUSED
 */
#ifndef BRT_OBJECTS_HANDLE_H
#define BRT_OBJECTS_HANDLE_H

#include "objects/op.h"
#include "objects/port.h"

typedef enum brt_handle_kind {
    BRT_HANDLE_UNUSED,
    BRT_HANDLE_GROUP,
    BRT_HANDLE_TCP,
    BRT_HANDLE_TCP_LISTENER,
    BRT_HANDLE_UDP,
    BRT_HANDLE_LOCAL,
    BRT_HANDLE_LOCAL_LISTENER,
    BRT_HANDLE_PIPE,  /* also any other stream-like device */
    BRT_HANDLE_LAYER, /* a layered stream, which the backend does not know */
    BRT_HANDLE_FILE,
    BRT_HANDLE_DIRECTORY,
    BRT_HANDLE_WATCH,
    BRT_HANDLE_PROCESS,
    BRT_HANDLE_FOREIGN
} brt_handle_kind;

#define BRT_ON(kind) (1U << BRT_HANDLE_##kind)
#define BRT_ON_ANY (~BRT_ON(UNUSED))
#define BRT_ON_STREAMS (BRT_ON(TCP) | BRT_ON(LOCAL) | BRT_ON(PIPE) | BRT_ON(LAYER))

/* `file_flags` has BERTH_FILE_READ, _WRITE, _UNBUFFERED and _DIRECTORY, and these. */
enum {
    BRT_FILE_WRITE_THROUGH = 4,
    /* What stores it, if the backend knows: one of the next three. */
    BRT_FILE_STORE = 24,
    BRT_FILE_ON_DISK = 8,
    BRT_FILE_IN_MEMORY = 16,
    BRT_FILE_ON_SERVER = 24,
    /* From `identify`: it has a position of its own, and so takes whatever a pipe takes as well. */
    BRT_FILE_POSITIONED = 128
};

/* What a handle is, as a backend needs to know it. Fixed once attached, but for berth_listen. */
typedef struct brt_identity {
    uint8_t kind; /* a brt_handle_kind */
    union {
        uint8_t family;          /* a berth_family, for TCP and UDP */
        uint8_t alignment_shift; /* a file's alignment is 2 to this power */
    };
    uint8_t file_flags;
    bool adopted;
} brt_identity;

/* The system's alignment for an unbuffered file is 0 if it does not say. */
static inline void brt_identity_align(brt_identity *is, uint32_t alignment)
{
    is->file_flags |= BERTH_FILE_UNBUFFERED;
    is->alignment_shift = 0;
    while ((uint64_t)1 << is->alignment_shift < (alignment ? alignment : BERTH_FILE_ALIGNMENT)) {
        is->alignment_shift++;
    }
}

enum {
    BRT_HANDLE_USED = 1,        /* an operation has been started on it */
    BRT_HANDLE_CLOSING = 2,     /* `taken` has been added to `balance` */
    BRT_HANDLE_CLOSED = 4,      /* its last reference has gone */
    BRT_HANDLE_UNCONNECTED = 8, /* from berth_tcp_open, and never asked to connect */
    BRT_HANDLE_HALF_CLOSED = 16,
    BRT_HANDLE_BROKEN = 32, /* a part of a send is missing from the stream */
    BRT_HANDLE_GAP = 64,    /* a whole send is missing, and the program may not know yet */
    BRT_HANDLE_WAS_RESET = 128,
    BRT_HANDLE_BUFFERED = 256,   /* its layer has taken bytes that the stream beneath has not */
    BRT_HANDLE_AWAITED = 512,    /* an operation may be waiting for its backlog to fall */
    BRT_HANDLE_SPARED = 1024,    /* its transfers outlast a shutdown, for its layer's copies */
    BRT_HANDLE_MOVING = 0x4000,  /* to another serial context */
    BRT_HANDLE_COVERED = 0x8000, /* a layer owns it, and it takes only berth's own operations */
};

struct berth_handle {
    brt_home home; /* its lock guards what is not atomic, but for the backend's part */
    brt_list queues[BRT_QUEUES];
    brt_identity is;
    uint16_t flags;
    uint8_t inline_run; /* inline completions since the last queued one */
    uint8_t failure;    /* why output was lost, for the close and others to report; or BERTH_OK */
    _Atomic(berth_handle *) next_held; /* see core/held.h */

    /* Nobody may use these of an UNUSED slot, so AddressSanitizer is told to watch them. */
    _Atomic berth_native native;
    void *key;
    struct brt_serial *serial;
    /* References. Taking one under the lock only counts it in `taken`; dropping one lowers
     * `balance`, which is therefore negative until the close adds `taken` to it. */
    _Atomic int64_t balance;

    union {
        int64_t taken;    /* until it is CLOSING */
        brt_op *close_op; /* from then on */
        berth_handle *next_unused;
    };
    /* By direction: the queued completions that could have been inline, or have left a hole. */
    _Atomic uint32_t undelivered[2];
    uint64_t backlog;            /* see "Backlog" in io/system.h */
    uint32_t copied, copy_limit; /* the part of that which has no ticket; 0 is the default limit */
    /* The backend's: zero in new memory, and otherwise as the slot's last user left it. */
    void *backend[32 / sizeof(void *)];
};

_Static_assert(sizeof(berth_handle) + sizeof(berth_ticket) <= 320, "an idle connection's budget");

/* With the handle locked. The first failure lasts. */
static inline void brt_handle_fail(berth_handle *handle, int status)
{
    handle->failure = handle->failure ? handle->failure : (uint8_t)status;
}

/* What a send gives that would follow a hole in a locked stream. */
static inline berth_status brt_hole_status(const berth_handle *stream)
{
    return stream->failure ? (berth_status)stream->failure : BERTH_STREAM_BROKEN;
}

/* The handle that is the operation's home. */
static inline berth_handle *brt_op_handle(const brt_op *op)
{
    return BERTH_CONTAINER_OF(brt_load_relaxed(&op->home), berth_handle, home);
}

/* The index in `undelivered`, for an operation in an ordered list. */
static inline unsigned brt_op_direction(const brt_op *op)
{
    BRT_ASSERT(op->queue != BRT_UNORDERED);
    return op->queue - BRT_INBOUND;
}

static inline bool brt_follows_undelivered(const brt_op *op)
{
    return atomic_load(&brt_op_handle(op)->undelivered[brt_op_direction(op)]);
}

static inline bool brt_handle_is(const berth_handle *handle, unsigned kinds)
{
    return kinds >> handle->is.kind & 1;
}

/* The first check of a call on a handle. */
static inline berth_status brt_handle_check(const berth_handle *handle)
{
    berth_status status = brt_port_check(handle ? handle->home.port : NULL);
    /* The load is for AddressSanitizer, whose report shows the caller. */
    BRT_ASSERT_THAT(status || ((void)brt_load_relaxed(&handle->native), handle->is.kind),
                    "a handle is used after its close");
    return status;
}

/* Takes a reference, with the handle locked. brt_handle_drop drops it. */
static inline void brt_handle_take(berth_handle *handle)
{
    BRT_ASSERT(brt_lock_is_held(&handle->home.lock));
    if (handle->flags & BRT_HANDLE_CLOSING) {
        atomic_fetch_add(&handle->balance, 1);
    } else {
        handle->taken++;
    }
}

/* Locks a handle for a call that needs no completion, if it is open and of one of `kinds`. */
berth_status brt_handle_lock(berth_handle *handle, unsigned kinds);

static inline berth_status brt_handle_unlock_with(berth_handle *handle, berth_status status)
{
    brt_lock_drop(&handle->home.lock);
    return status;
}

/* The first checks of a call that makes a handle, which it sets to null. */
berth_status brt_may_open(const berth_port *port, berth_handle **handle);

/* Make a handle for `native`. On failure `attach` leaves that open, and `wrap` closes it. */
berth_status brt_handle_attach(berth_port *port, brt_identity is, berth_native native,
                               berth_handle **handle);
berth_status brt_handle_wrap(berth_port *port, brt_identity is, berth_native native,
                             berth_handle **handle);

/* The end of a handle with nothing in flight, in this order. The backend closes its native value
 * between the first two. */
void brt_handle_unclaim(const berth_handle *handle);
void brt_handle_note_closed(berth_handle *handle);
void brt_handle_free_slot(berth_handle *handle);

/* Calls `visit` for every slot, used or not, with no lock held. */
void brt_handles_each(berth_port *port, void (*visit)(berth_handle *));

void brt_handles_free(berth_port *port);

#endif
