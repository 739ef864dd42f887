/* TCP, name resolution, and what TCP and UDP sockets share. Any thread may call these. A call
 * without a ticket returns the system's error directly, or BERTH_INVALID_ARGUMENT, BERTH_CLOSING,
 * BERTH_SHUT_DOWN (when it would make a handle) or BERTH_NO_MEMORY. */
#ifndef BERTH_NET_H
#define BERTH_NET_H

#include "address.h"
#include "ticket.h"

/* Makes a listener on `address`, with the system's longest backlog; port 0 picks a free one. A
 * restarted server can take its port again at once; a second live listener on the same address
 * gets BERTH_ADDRESS_IN_USE. */
BERTH_API berth_status berth_tcp_listen(berth_port *port, const berth_address *address,
                                        berth_handle **listener);

/* Makes a TCP socket, for berth_connect or, after berth_bind, for berth_listen. An IPv6 socket, TCP
 * or UDP, starts with BERTH_OPTION_IPV6_ONLY on. */
BERTH_API berth_status berth_tcp_open(berth_port *port, berth_family family, berth_handle **socket);

/* Gives a TCP or UDP socket its own address; port 0 picks a free one. */
BERTH_API berth_status berth_bind(berth_handle *socket, const berth_address *address);

/* Turns a bound TCP socket into a listener. A `backlog` of 0 means the system's longest. */
BERTH_API berth_status berth_listen(berth_handle *socket, uint32_t backlog);

/* Connects a TCP socket, or fixes the peer of a UDP socket. Sends started meanwhile queue behind
 * it. After a failure, close the socket. A starting call. */
BERTH_API berth_status berth_connect(berth_handle *socket, berth_ticket *ticket,
                                     const berth_address *address);

/* Resolves `host` and connects to whichever of its addresses answers first (Happy Eyeballs, RFC
 * 8305). IPv6 and IPv4 take turns, for 16 addresses at most. An attempt begins 250 ms after the one
 * before it, or as soon as one fails, and those that lose are closed. An IPv4-mapped address is
 * reached over IPv4. Completes with the TCP connection in `opened`, with an error of berth_resolve,
 * or with the most telling of the attempts' errors: a refusal rather than "unreachable", say.
 * A starting call. */
BERTH_API berth_status berth_connect_host(berth_port *port, berth_ticket *ticket, void *key,
                                          const char *host, uint16_t host_port);

/* Looks up `host` (at most BERTH_HOST_NAME_MAX bytes) and fills `addresses`, with 64 at most;
 * `bytes` is how many. Completes with BERTH_HOST_NOT_FOUND if there is no such name, and with
 * BERTH_TRY_AGAIN if the resolver cannot tell for now. A port looks up 128 names at a time, on
 * threads of their own, and requests for a name that is being looked up share that answer. A cancel
 * or a deadline completes at once, even if the system's call goes on; berth_port_destroy does not
 * wait for a call that has lasted 250 ms. A starting call. */
BERTH_API berth_status berth_resolve(berth_port *port, berth_ticket *ticket, void *key,
                                     const char *host, uint16_t host_port, berth_address *addresses,
                                     size_t capacity);

/* A socket's own address, and that of the peer that it is connected to. Both outlast a reset or
 * the connection's end. */
BERTH_API berth_status berth_local_address(berth_handle *socket, berth_address *address);
BERTH_API berth_status berth_peer_address(berth_handle *socket, berth_address *address);

/* An accepted connection inherits the first five from its listener. Set them before a connect or
 * after it, since Windows refuses some during one. */
typedef enum berth_option {
    BERTH_OPTION_NO_DELAY = 0,        /* 0 or 1: turn Nagle's algorithm off */
    BERTH_OPTION_KEEP_ALIVE = 1,      /* idle seconds before TCP probes, up to 32767; 0 for none */
    BERTH_OPTION_SEND_BUFFER = 2,     /* bytes; the system may round it */
    BERTH_OPTION_RECV_BUFFER = 3,     /* bytes; the system may round it */
    BERTH_OPTION_RESET_ON_CLOSE = 4,  /* 0 or 1: a close discards unsent data and resets the peer */
    BERTH_OPTION_IPV6_ONLY = 5,       /* 0 or 1, before binding */
    BERTH_OPTION_HOP_LIMIT = 6,       /* 1 to 255 */
    BERTH_OPTION_BROADCAST = 7,       /* 0 or 1, UDP */
    BERTH_OPTION_SHARE_ADDRESS = 8,   /* 0 or 1, UDP, before binding: for multicast receivers */
    BERTH_OPTION_MULTICAST_LOOP = 9,  /* 0 or 1, UDP */
    BERTH_OPTION_MULTICAST_HOPS = 10, /* 0 to 255, UDP */
    /* An interface index, or 0 for the default; UDP, set only. */
    BERTH_OPTION_MULTICAST_INTERFACE = 11,
    /* 0 or 1, before binding: sockets of one user that all set it may bind the same address, and
     * share its connections or datagrams. On Windows, 1 gives BERTH_NOT_SUPPORTED. */
    BERTH_OPTION_SHARE_PORT = 12,
    /* 0 or 1, UDP: no datagram is split into fragments. One that is larger than the interface takes
     * completes with BERTH_TOO_LARGE, and a router drops one that is too large for it. */
    BERTH_OPTION_DONT_FRAGMENT = 13,
    /* 0 or 1, UDP, before binding: the system records what berth_recv_batch_info reports. */
    BERTH_OPTION_DATAGRAM_INFO = 14,
    /* 0 or 1, UDP: the system may hand berth many datagrams at once, which berth then splits. Any
     * other reader of the socket would get them joined. It starts as 0, or as an adopted socket has
     * it, and stays 0 where the system has no such offload. Setting it gives BERTH_IN_USE while a
     * receive is pending, and so does setting 0 once it is on. */
    BERTH_OPTION_RECV_OFFLOAD = 15,
    /* 0 or 1, UDP: a batch may hand the system many datagrams at once, if it has such an offload.
     * Each handle starts with 1 on Linux, and with 0 on Windows, where some drivers lose them. */
    BERTH_OPTION_SEND_OFFLOAD = 16
} berth_option;

/* Sets or reads one of a socket's options; berth_option describes their values. */
BERTH_API berth_status berth_set_option(berth_handle *socket, berth_option option, int32_t value);
BERTH_API berth_status berth_get_option(berth_handle *socket, berth_option option, int32_t *value);

#endif
