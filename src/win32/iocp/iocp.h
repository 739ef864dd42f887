/* The completion port, and how a step is made on it. */
#ifndef BRT_WIN32_IOCP_IOCP_H
#define BRT_WIN32_IOCP_IOCP_H

#include "io/system.h"
#include "objects/handle.h"
#include "objects/op.h"
#include "objects/port.h"
#include "sys/errors.h"
#include "sys/platform.h"

/* ---- State ---- */

/* What BERTH_DISABLE, or the system, can switch off. */
enum {
    BRT_SKIP_ON_SUCCESS = 1,
    BRT_TRANSMIT_FILE = 2,
    BRT_PRECISE_TIMER = 4,
    BRT_DONT_REPARSE = 8,
    BRT_FAST_REFUSAL = 16,
    BRT_GATHER = 32,
    BRT_UDP_SEND_OFFLOAD = 64,
    BRT_UDP_RECV_OFFLOAD = 128
};

/* More than the file threads that usually run at once. */
#define BRT_SPARE_EVENTS 16

typedef struct brt_poller brt_poller;

typedef struct brt_iocp {
    HANDLE port;
    HANDLE empty_port; /* a thread leaves `port` by asking this one for a packet */
    unsigned features;

    /* iocp/queue.c */
    atomic_bool overflowing;

    /* backend/fetch.c */
    _Atomic uint32_t sleepers;
    atomic_bool ending;
    _Atomic uint32_t members; /* threads that have joined the port, asleep or not */
    _Atomic size_t stashed;   /* changes under `lock` */
    atomic_bool announced;    /* a BRT_PACKET_STASHED is on its way */

    /* backend/fetch.c */
    _Atomic uint32_t present; /* workers, from their first fetch until they depart */
    _Atomic(struct brt_pollable *) pollable;

    /* stream/helper_thread.c */
    atomic_bool any_helper_stopping;

    /* backend/watch.c */
    HANDLE alert, timer, alarm;
    _Atomic berth_time watching_until;

    brt_lock lock; /* guards the rest; nothing is taken under it */
    brt_ready stash;
    brt_ready overflow;
    size_t overflow_count;
    brt_list stopping_helpers;
    brt_poller *poller; /* set once, before the first foreign handle is made */
    HANDLE events[BRT_SPARE_EVENTS];
    size_t event_count;
} brt_iocp;

static inline brt_iocp *brt_iocp_of(berth_port *port)
{
    return port->backend_state;
}

/* ---- The queue ----
 * Putting packets on the completion port. backend/fetch.c takes them off. */

/* A packet's completion key. */
enum {
    BRT_PACKET_STEP,     /* an operation's overlapped call has ended */
    BRT_PACKET_POLL,     /* a poll of net/readiness.c has ended */
    BRT_PACKET_FINISHED, /* from brt_enqueue */
    BRT_PACKET_STASHED,  /* it stands for a stashed operation */
    BRT_PACKET_WAKE
};

/* Has the port receive the packets of `object`, with `key`. */
DWORD brt_associate(berth_port *port, HANDLE object, ULONG_PTR key);

/* Undoes that, for another process: all duplicates of an object share one completion port. */
DWORD brt_dissociate(HANDLE object);

/* Posts a packet with no operation, and waits for as long as the system refuses it. */
void brt_post_packet(const brt_iocp *iocp, ULONG_PTR key);

/* Posts what the system refused before, and gives false if it still refuses some. */
bool brt_overflow_retry(brt_iocp *iocp);

/* Wakes the watcher. */
void brt_iocp_alert(berth_port *port);

/* ---- Devices ---- */

typedef struct brt_helpers brt_helpers;

typedef struct brt_device {
    bool socket;
    bool skips; /* a call that succeeds at once queues no packet */
    union {
        bool overlaps; /* a file whose transfers do not hold up the thread that starts them */
        bool messages; /* a pipe or device on which each write may be one message */
    };
    uint8_t options_set;  /* 1 << berth_option, of those that a listener passes on */
    uint16_t keep_alive;  /* TCP: the idle seconds, which the system cannot be asked for */
    atomic_bool has_peer; /* UDP */
    union {
        struct {
            /* From malloc, or null: what a listener, a stream or a datagram socket keeps between
             * steps. */
            void *memory;
            brt_helpers *helpers; /* or null: see stream/helper_thread.c */
        };
        struct { /* a file's: see fs/file.c */
            SRWLOCK resizing;
            _Atomic uint64_t valid_length;
        };
    };
    bool is_disk;      /* a file that is a whole disk or volume, of `valid_length` bytes */
    bool off_the_port; /* it has helper threads, and is not associated */
    bool appends_only; /* a file on which the system ignores a write's offset */
    bool non_blocking; /* a socket: see stream/transfer.c */
} brt_device;

_Static_assert(sizeof(brt_device) <= sizeof(((berth_handle *)0)->backend), "64-bit targets only");
_Static_assert(sizeof(OVERLAPPED) <= sizeof(((brt_op *)0)->backend), "64-bit targets only");

static inline brt_device *brt_device_of(berth_handle *handle)
{
    return (brt_device *)(void *)handle->backend;
}

static inline SOCKET brt_socket_of(const berth_handle *handle)
{
    return (SOCKET)brt_load_relaxed(&handle->native);
}

static inline HANDLE brt_object_of(const berth_handle *handle)
{
    return (HANDLE)brt_load_relaxed(&handle->native);
}

static inline bool brt_is_socket(HANDLE object)
{
    int type;
    return !getsockopt((SOCKET)object, SOL_SOCKET, SO_TYPE, (char *)&type, &(int){sizeof type});
}

static inline bool brt_has_feature(const berth_handle *handle, unsigned feature)
{
    return brt_iocp_of(handle->home.port)->features & feature;
}

static inline bool brt_has_helpers(berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_PIPE && brt_device_of(handle)->helpers;
}

/* ---- Steps ----
 * A step is one overlapped call. Its `begin` makes the call under the home's lock; its `end` turns
 * what the call gave into a result, either at once or, with no lock held, when its packet is
 * fetched. That can be before `begin` has returned, so `begin` writes nothing after the call. */

typedef brt_result brt_step(brt_op *op);
typedef brt_result brt_step_end(brt_op *op, DWORD code, uint64_t bytes);

/* How one kind of operation makes its steps. Only `begin` is always needed. */
struct brt_system_op {
    brt_step *begin;
    brt_step_end *end;          /* for a `begin` that makes an overlapped call */
    bool (*cancel)(brt_op *op); /* as brt_system_cancel, for a `begin` that can submit a step */
    brt_step *perform;          /* on a file thread, for a `begin` that can give BRT_BLOCKING */
    /* A packet with an error can count 0 bytes although the peer has had some of them. */
    bool loses_count_on_error;
    bool ends_locked; /* `end` needs the home's lock, even for a packet */
};

/* The most that one call moves. The system locks all of it in memory, and counts in 32 bits. */
#define BRT_STEP_MAX ((DWORD)32 << 20)

/* The operation's OVERLAPPED, made ready for a call. */
OVERLAPPED *brt_overlapped_at(brt_op *op, uint64_t offset);

/* What `begin` returns, straight after its call. */
brt_result brt_step_called(brt_op *op, bool succeeded);

/* The result of a step whose packet has been fetched. */
brt_result brt_step_ended(brt_op *op, DWORD bytes);

/* The result of a step that ended with `code`, and had no packet. */
brt_result brt_step_result(brt_op *op, DWORD code, uint64_t bytes);

/* A `begin` that leaves the whole step to `perform`. */
brt_result brt_on_file_thread(brt_op *op);

/* An `end` that gives the call's own error and count. */
brt_result brt_plain_end(brt_op *op, DWORD code, uint64_t bytes);

/* A `cancel` for an overlapped call on the operation's handle. */
bool brt_overlapped_cancel(brt_op *op);

#endif
