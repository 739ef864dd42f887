/* A handle's `backend`.
 *
 * Each direction has one word of readiness, which events change with no lock held:
 *
 *     READY (worth attempting) <-> NOT_READY <-> the waiting operation -> READY
 *
 * A late event for a slot's former descriptor only causes an attempt that finds nothing. */
#ifndef BRT_LINUX_STEP_SLOT_H
#define BRT_LINUX_STEP_SLOT_H

#include "objects/handle.h"

#define BRT_NOT_READY ((uintptr_t)0)
#define BRT_READY ((uintptr_t)1)

typedef struct brt_slot {
    _Atomic uintptr_t readiness[2]; /* for receiving, and for sending */
    uint16_t lane;                  /* one more than the number of the lane in whose set it is */
    uint8_t directions;             /* a bit for each that the set reports */
    atomic_bool irregular; /* it has had an end, an error or urgent data, or would not say so */

    uint8_t disk;          /* a file's device, as disk/disk.c numbers them; or 0 */
    bool same_user_only;   /* a local listener's */
    atomic_uchar unproven; /* a bit for each option set, until a connection has inherited it */
    union {
        struct brt_socket_file *socket_file; /* a local listener's, or null */
        struct brt_arrivals *arrivals;       /* a local stream's, or null */
        struct brt_watch *watch;
        struct brt_linux_child *child; /* a process's, or null */
        struct brt_udp *udp;
        struct {          /* a file's, or an adopted pipe's or device's: see stream/device.c */
            int reopened; /* a file's is for appends, or -1 */
            uint8_t type, way;
            bool had_input;
            atomic_bool refuses_nowait; /* a file that has no RWF_NOWAIT */
        } device;
    };
} brt_slot;

_Static_assert(sizeof(brt_slot) <= sizeof((berth_handle *)0)->backend, "a slot must fit a handle");

static inline brt_slot *brt_slot_of(berth_handle *handle)
{
    return (brt_slot *)(void *)handle->backend;
}

static inline int brt_handle_fd(const berth_handle *handle)
{
    return (int)brt_load_relaxed(&handle->native);
}

/* A short read has emptied a TCP socket, so the next need not be attempted before an event; unless
 * it stopped at the end of the stream or at urgent data, whose event is spent, or at the kernel's
 * own limit. */
static inline bool brt_read_emptied(berth_handle *handle, size_t bytes, size_t room)
{
    return handle->is.kind == BRT_HANDLE_TCP && bytes < room && bytes < INT32_MAX / 2 &&
           !atomic_load(&brt_slot_of(handle)->irregular);
}

#endif
