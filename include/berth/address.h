/* IP addresses: their text, their names, and this machine's own. Any thread may call these. */
#ifndef BERTH_ADDRESS_H
#define BERTH_ADDRESS_H

#include "ticket.h"

/* The version of IP. */
typedef enum berth_family { BERTH_IPV4 = 4, BERTH_IPV6 = 6 } berth_family;

/* An IP address and a port. */
typedef struct berth_address {
    uint16_t family;   /* a berth_family */
    uint16_t port;     /* in host order */
    uint32_t scope;    /* the interface index of a link-local IPv6 address, or 0 */
    uint8_t bytes[16]; /* in network order; IPv4 uses the first 4 */
} berth_address;

/* Room for any formatted address, with its terminator. */
#define BERTH_ADDRESS_TEXT_MAX 72

/* Reads a numeric host, such as "127.0.0.1", "::1", "[::1]", "fe80::1%2" or, with the name of one
 * of this machine's interfaces, "fe80::1%eth0". No host name is looked up.
 * Gives BERTH_OK or BERTH_INVALID_ARGUMENT. */
BERTH_API berth_status berth_address_parse(const char *host, uint16_t port, berth_address *address);

/* Writes "127.0.0.1:80" or "[::1]:80". Gives BERTH_INVALID_ARGUMENT, and an empty string, if the
 * address has no family or `size` is too small. */
BERTH_API berth_status berth_address_format(const berth_address *address, char *text, size_t size);

/* The most bytes in a host's name, without its terminator. */
#define BERTH_HOST_NAME_MAX 255

/* A reverse look-up: completes with the terminated name of `address`, whose port is ignored, in
 * `name`, and its length in `bytes`. Whoever runs that address's name server chooses the name, so
 * resolve it again before you trust it. Completes with BERTH_NAME_TOO_LONG if `size` bytes are too
 * few. Its other statuses, threads and cancels are those of berth_resolve. A starting call. */
BERTH_API berth_status berth_resolve_address(berth_port *port, berth_ticket *ticket, void *key,
                                             const berth_address *address, char *name, size_t size);

/* The flags of a berth_interface. */
enum {
    BERTH_INTERFACE_UP = 1, /* it is turned on and connected */
    BERTH_INTERFACE_LOOPBACK = 2,
    BERTH_INTERFACE_MULTICAST = 4
};

/* One address of one of this machine's network interfaces. */
typedef struct berth_interface {
    berth_address address; /* with port 0 */
    uint32_t index;        /* of the interface, as a scope or for multicast */
    uint32_t flags;
    uint8_t prefix_length; /* of its network, in bits */
    uint8_t hardware_size; /* 6 for Ethernet; 0 if it has no such address, or a longer one */
    uint8_t hardware[8];
    uint8_t reserved[22];
    char name[768]; /* such as "eth0" or "Wi-Fi" */
} berth_interface;

/* Completes with an entry for each IP address of this machine, and their number in `bytes`. If that
 * is above `capacity`, which may be 0, the status is BERTH_TOO_LARGE, and only `capacity` are
 * filled in. `entries` belongs to berth until then. A starting call. */
BERTH_API berth_status berth_interface_list(berth_port *port, berth_ticket *ticket, void *key,
                                            berth_interface *entries, size_t capacity);

#endif
