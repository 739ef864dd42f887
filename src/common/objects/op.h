/* What is inside a ticket. Its state shares one atomic word with its id:
 *
 *     FREE -> STARTING -> PENDING -> FINISHED -> FREE (delivered)
 *                |  `-------------------^  (over at once, a post, or a close)
 *                `-> FREE (refused, or done inline)
 *
 * While it is PENDING, its home's lock guards every other field. The home is the operation's handle
 * or owner; for a timer without an owner, its wheel; else one of the port's own groups. Handles and
 * wheels are not freed before the port is, so a canceller may lock a stale home and then check the
 * word. Once FINISHED, the ticket belongs to whichever queue holds it. */
#ifndef BRT_OBJECTS_OP_H
#define BRT_OBJECTS_OP_H

#include "base/arguments.h"
#include "base/assert.h"
#include "base/sys.h"
#include "base/timer_wheel.h"
#include "objects/provider.h"

typedef enum brt_op_state { BRT_FREE, BRT_STARTING, BRT_PENDING, BRT_FINISHED } brt_op_state;
#define BRT_STATE_BITS 2
#define BRT_STATE_MASK ((uint64_t)3)

/* Who has a PENDING operation. */
typedef enum brt_op_phase {
    BRT_WAITING,   /* nobody: it is behind others in its handle's queue, or has no steps */
    BRT_SUBMITTED, /* the backend */
    BRT_HELD,      /* a worker, which has yet to make its first step: see core/held.h */
    BRT_ON_THREAD, /* a blocking pool */
    BRT_PAUSED,    /* the timer wheel, between two steps */
    BRT_PARKED     /* its provider, in a wait queue for instance */
} brt_op_phase;

enum {
    BRT_HAS_DEADLINE = 1, /* timer.when is set */
    BRT_HAS_OWNER = 2,    /* set by berth_with_owner, in `owner` */
    BRT_WANTS_INLINE = 4, /* set by berth_with_inline, in `inline_result` */
    BRT_ON_HANDLE = 8,    /* home is a handle, and the operation holds a reference to it */
    BRT_OWN_KEY = 16,     /* `key` is the completion's, not the handle's */
    BRT_UNDELIVERED = 32, /* counted in its handle's `undelivered` */
    BRT_INNER = 64,       /* berth's own, with a `parent`: see core/inner.h */
    BRT_SERIAL = 128      /* holds a serial context, or waits for it */
};

typedef struct brt_home {
    brt_lock lock;
    berth_port *port;
} brt_home;

typedef struct brt_op {
    _Atomic uint64_t word;
    union {
        berth_callback *callback;
        struct brt_parent *parent;
    };
    _Atomic(brt_home *) home;
    int32_t provider; /* see brt_op_provider; 0 in a FREE ticket that has had no completion */
    uint8_t flags;
    uint8_t phase;
    uint8_t status; /* the final one; while PENDING, why it was asked to stop, or BERTH_OK */
    uint8_t queue;  /* which of its handle's lists it is on */
    union {
        brt_link link;                 /* PENDING: in its handle's list */
        struct {                       /* FINISHED */
            struct brt_op *next_ready; /* in a serial context's queue, then the backend's */
            struct brt_serial *serial; /* with BRT_SERIAL */
        };
        struct { /* FREE: modifiers */
            berth_handle *owner;
            berth_completion *inline_result;
        };
    };
    uint64_t done; /* the completion's `bytes` */
    int32_t native_error;
    uint16_t wheel : 14;      /* one more than the number of the wheel that its timer is on, or 0 */
    uint16_t drain_timed : 1; /* its timer is a draining close's, not its own */
    uint16_t is_private : 1;  /* see berth_ticket_init_private; it lasts from start to start */
    uint16_t progress;        /* the system's, zero at the start: it survives from step to step */
    union {
        _Alignas(8) unsigned char args[40]; /* see BRT_ARGS */
        struct {
            unsigned char keyed_args[32];
            void *key;
        };
    };
    brt_timer timer;
    /* For whoever has it in its phase, with no initial value. On Windows, an OVERLAPPED. */
    union {
        void *backend[32 / sizeof(void *)];
        struct {
            brt_link wait_link;
            bool in_wait_list; /* guarded by that list's lock */
        };
        struct {
            berth_time deadline;
            berth_status error; /* to end with afterwards, or BERTH_OK */
        } pause;
    };
} brt_op;

_Static_assert(sizeof(brt_op) <= sizeof(berth_ticket), "an operation must fit its ticket");
_Static_assert(_Alignof(brt_op) <= _Alignof(berth_ticket), "a ticket must be aligned for it");

/* Define `type *name(op)`, which gives an operation's arguments. One that starts on a port has a
 * key, and so less room. NOLINTBEGIN(bugprone-macro-parentheses): a type cannot have them. */
#define BRT_ARGS(type, name) BRT_ARGS_IN(args, type, name)
#define BRT_KEYED_ARGS(type, name) BRT_ARGS_IN(keyed_args, type, name)
#define BRT_ARGS_IN(room, type, name)                                                              \
    static inline type *name(const brt_op *op)                                                     \
    {                                                                                              \
        return (type *)(void *)op->room;                                                           \
    }                                                                                              \
    _Static_assert(sizeof(type) <= sizeof((brt_op *)0)->room, "the arguments must fit a ticket")
/* NOLINTEND(bugprone-macro-parentheses) */

#define BRT_OP_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_op, link)

/* For the few functions on every operation's path that compilers judge too large to inline. */
#ifdef __GNUC__
#define BRT_HOT static inline __attribute__((always_inline))
#else
#define BRT_HOT static inline
#endif

static inline brt_op *brt_op_of(berth_ticket *ticket)
{
    return (brt_op *)(void *)ticket;
}

/* A ticket has no room for a whole pointer. Providers are constants of this library, so it holds
 * the distance from this one. */
extern const brt_provider brt_no_provider;

static inline const brt_provider *brt_op_provider(const brt_op *op)
{
    return (const brt_provider *)((uintptr_t)&brt_no_provider + (uintptr_t)(intptr_t)op->provider);
}

static inline void brt_op_set_provider(brt_op *op, const brt_provider *provider)
{
    op->provider = (int32_t)((uintptr_t)provider - (uintptr_t)&brt_no_provider);
    BRT_ASSERT(brt_op_provider(op) == provider);
}

static inline bool brt_op_is(const brt_op *op, unsigned traits)
{
    return brt_op_provider(op)->traits & traits;
}

static inline brt_op_state brt_op_state_of(const brt_op *op)
{
    return (brt_op_state)(brt_load_relaxed(&op->word) & BRT_STATE_MASK);
}

static inline berth_id brt_op_id(const brt_op *op)
{
    return brt_load_relaxed(&op->word) >> BRT_STATE_BITS;
}

static inline berth_port *brt_op_port(const brt_op *op)
{
    return brt_load_relaxed(&op->home)->port;
}

static inline bool brt_op_home_is_locked(const brt_op *op)
{
    return brt_lock_is_held(&brt_load_relaxed(&op->home)->lock);
}

/* The release pairs with whoever next reads the word: a canceller, or the ticket's next user. */
static inline void brt_op_enter(brt_op *op, brt_op_state state)
{
    BRT_ASSERT(brt_op_state_of(op) != BRT_FREE && state > brt_op_state_of(op));
    atomic_store_explicit(&op->word, (brt_load_relaxed(&op->word) & ~BRT_STATE_MASK) | state,
                          memory_order_release);
}

/* From here on the ticket is the program's. */
static inline void brt_op_free(brt_op *op)
{
    BRT_ASSERT(brt_op_state_of(op) == BRT_STARTING || brt_op_state_of(op) == BRT_FINISHED);
    BRT_ASSERT(!op->wheel);
    op->flags = 0;
    atomic_store_explicit(&op->word, BRT_FREE, memory_order_release);
}

/* Starts to load a ticket that is about to be used. The pointer need not be valid. */
static inline void brt_op_prefetch(const void *op)
{
#ifdef __GNUC__
    __builtin_prefetch(op, 1);
    __builtin_prefetch((const void *)((uintptr_t)op + 64), 1);
    __builtin_prefetch((const void *)((uintptr_t)op + 128), 1);
#else
    (void)op;
#endif
}

/* A thread takes ids in blocks, so that starting an operation writes no shared memory. */
typedef struct brt_id_block {
    uint64_t next, left;
} brt_id_block;

BRT_THREAD_LOCAL_DECLARE(brt_id_block, brt_own_ids)
void brt_ids_refill(brt_id_block *ids);

static inline berth_id brt_id_new(void)
{
    brt_id_block *ids = brt_own_ids();
    if (!ids->left) {
        brt_ids_refill(ids);
    }
    ids->left--;
    return ids->next++;
}

/* A first-in first-out queue of FINISHED operations. All-zero is empty. */
typedef struct brt_ready {
    brt_op *first, *last;
} brt_ready;

static inline void brt_ready_push(brt_ready *ready, brt_op *op)
{
    BRT_ASSERT(brt_op_state_of(op) == BRT_FINISHED);
    op->next_ready = NULL;
    if (ready->first) {
        ready->last->next_ready = op;
    } else {
        ready->first = op;
    }
    ready->last = op;
}

static inline brt_op *brt_ready_shift(brt_ready *ready)
{
    brt_op *op = ready->first;
    if (op) {
        ready->first = op->next_ready;
    }
    return op;
}

#endif
