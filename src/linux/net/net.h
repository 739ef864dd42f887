/* Sockets on Linux. */
#ifndef BRT_LINUX_NET_NET_H
#define BRT_LINUX_NET_NET_H

#include "io/datagram.h"
#include "objects/handle.h"
#include "objects/provider.h"
#include "step/step.h"

#include <berth.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdbool.h>
#include <sys/socket.h>

/* ---- Addresses ---- */

typedef union brt_sockaddr {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} brt_sockaddr;

/* Gives the length, which is 0 for an address of no family. */
socklen_t brt_sockaddr_from(const berth_address *address, brt_sockaddr *native);
berth_address brt_sockaddr_read(const struct sockaddr *native);

brt_result brt_resolve(const char *host, berth_address *addresses, size_t capacity);

/* ---- Sockets ----
 * Making, binding and describing sockets. These are entries of brt_sync_calls. */

berth_status brt_socket_make(berth_port *port, brt_identity is, berth_native *native);
berth_status brt_socket_bind(berth_handle *handle, const berth_address *address);
berth_status brt_socket_listen(berth_handle *handle, uint32_t backlog);
berth_status brt_socket_address(berth_handle *handle, bool peer, berth_address *address);
uint64_t brt_socket_undelivered(berth_handle *handle);

/* ---- Options ---- */

berth_status brt_option_set(berth_handle *handle, berth_option option, int32_t value);
berth_status brt_option_get(berth_handle *handle, berth_option option, int32_t *value);

/* Gives a new connection the listener's `unproven` options, which a sandbox may not have done. An
 * option that the connection has inherited is no longer checked, so on Linux only the first accept
 * comes here. */
void brt_options_hand_down(berth_handle *listener, int connection);

berth_status brt_membership(berth_handle *handle, const berth_address *group,
                            uint32_t interface_index, bool join);

/* For a new UDP socket. By default, one bound to the wildcard hears every group that any socket on
 * the machine has joined. */
berth_status brt_hear_own_groups_only(int socket, bool v6);

/* ---- Datagrams ----
 * What a UDP socket keeps between steps, under its handle's lock. */

#ifndef UDP_SEGMENT
#define UDP_SEGMENT 103
#endif
#ifndef UDP_GRO
#define UDP_GRO 104
#endif

typedef struct brt_udp {
    brt_segmenting segmenting;
    /* GRO is on. That is for good: the kernel would give the runs that are in the socket's queue
     * already with no word of where to split them. */
    bool gro;
    bool gives_info;
    int kept_error;          /* what cut the last batch short, for the next receive */
    struct brt_inbox *inbox; /* from malloc, or null: see "Receiving" in udp.c */
    brt_unread unread;
    int unread_file; /* a file with `unread` as it was last packed, or -1 if that was empty */
} brt_udp;

static inline brt_udp *brt_udp_of(berth_handle *handle)
{
    return brt_slot_of(handle)->udp;
}

/* With the status that a TCP connect has for the same cause. */
static inline brt_result brt_no_free_port(void)
{
    return (brt_result){.status = BERTH_ADDRESS_UNAVAILABLE, .native_error = EAGAIN};
}

berth_status brt_udp_attach(berth_handle *handle);
void brt_udp_release(berth_handle *handle);

/* Moves what is left in the inbox to `unread`. */
berth_status brt_udp_empty_inbox(brt_udp *udp);

/* For the options of brt_is_datagram_option. */
berth_status brt_udp_set_option(berth_handle *handle, berth_option option, int32_t value);
berth_status brt_udp_get_option(berth_handle *handle, berth_option option, int32_t *value);

/* ---- Local streams ---- */

/* Closes a listener's descriptor, which may be -1, and removes the file that it made, unless that
 * is another's by now or a forked child still listens on it. */
void brt_local_close(berth_handle *listener, int descriptor);

/* In a process that is about to fork. */
void brt_local_forking(void);

bool brt_has_plain_name(int socket);

/* ---- Credentials ---- */

/* Gives 0 if SO_PEERCRED can be believed, EOPNOTSUPP if not, or the error that prevents asking. */
int brt_check_peers_known(void);

/* Only after that check. */
bool brt_peer_is_same_user(int socket);

/* ---- Passed sockets ----
 * Descriptors that arrive on a local stream, and the sockets among them that are set aside until
 * berth_recv_socket takes them. The stream's lock guards those. */

/* The byte that berth sends a socket on, which a plain receive leaves out. Any other is the peer's
 * data. No UTF-8 text ends with the first, and the second comes with a file of unread datagrams. */
enum { BRT_CARRIER = 0xF7, BRT_CARRIER_WITH_UNREAD = 0xB7 };

/* The kernel's SCM_MAX_FD. */
#define BRT_RIGHTS_MAX 253

typedef union brt_rights {
    struct cmsghdr header;
    /* An adopted stream may be set to deliver credentials too, and those come first. */
    char room[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(BRT_RIGHTS_MAX * sizeof(int))];
} brt_rights;

typedef struct brt_arrival {
    int socket;      /* -1 if the kernel dropped it, since no descriptor was free */
    int unread_file; /* or -1 */
} brt_arrival;

/* Closes those that nobody has taken. */
void brt_arrivals_close(berth_handle *stream);

/* A step of a plain receive: gives bytes, and sets the sockets among them aside. */
brt_result brt_local_receive(berth_handle *stream, brt_remainder into);

#endif
