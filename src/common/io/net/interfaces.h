/* Listing the machine's addresses. A step gives how many there are, and fills in those that fit. */
#ifndef BRT_IO_NET_INTERFACES_H
#define BRT_IO_NET_INTERFACES_H

#include "io/system.h"

#include <string.h>

typedef struct brt_interfaces_args {
    berth_interface *entries;
    size_t capacity;
} brt_interfaces_args;

BRT_KEYED_ARGS(brt_interfaces_args, brt_interfaces_args_of);

extern const brt_system_op brt_system_interfaces;

/* Leaves out an address that is too long. */
static inline void brt_interface_set_hardware(berth_interface *entry, const void *bytes,
                                              size_t size)
{
    entry->hardware_size = size <= sizeof entry->hardware ? (uint8_t)size : 0;
    memcpy(entry->hardware, bytes, entry->hardware_size);
}

#endif
