/* The backend's part of a handle. */
#ifndef BRT_IOCP_DEVICE_H
#define BRT_IOCP_DEVICE_H

#include "iocp/state.h"
#include "objects/handle.h"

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
            /* From malloc, or null: what accept.c, send_file.c, pipe.c, stream.c or udp.c keep. */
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
    bool non_blocking; /* a socket: see stream/gather.c */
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

#endif
