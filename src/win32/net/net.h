/* Sockets and named pipes. */
#ifndef BRT_WIN32_NET_NET_H
#define BRT_WIN32_NET_NET_H

#include "io/datagram.h"
#include "iocp/iocp.h"
#include "objects/handle.h"
#include "objects/op.h"
#include "objects/provider.h"
#include "sys/platform.h"

/* ---- Addresses ---- */

static inline ADDRESS_FAMILY brt_native_family(unsigned family)
{
    return family == BERTH_IPV6 ? AF_INET6 : AF_INET;
}

/* Returns the native address's length. */
int brt_address_to_native(const berth_address *address, SOCKADDR_INET *native);
berth_address brt_address_from_native(const SOCKADDR_INET *native);
brt_result brt_resolve_host(const char *host, berth_address *addresses, size_t capacity);

/* ---- Sockets ---- */

DWORD brt_socket_make(unsigned family, int type, SOCKET *made);

DWORD brt_socket_control(SOCKET socket, DWORD control, const void *in, DWORD in_size, void *out,
                         DWORD out_size);

/* Stores the provider's function for `name`, such as WSAID_ACCEPTEX, in the pointer at `function`.
 */
DWORD brt_socket_extension(SOCKET socket, GUID name, void *function);

berth_status brt_iocp_socket(berth_port *port, brt_identity is, berth_native *native);
berth_status brt_iocp_bind(berth_handle *handle, const berth_address *address);
berth_status brt_iocp_listen(berth_handle *handle, uint32_t backlog);
berth_status brt_iocp_address(berth_handle *handle, bool peer, berth_address *address);
uint64_t brt_iocp_undelivered(berth_handle *handle);
bool brt_iocp_has_input(berth_handle *handle);

/* ---- Options ---- */

berth_status brt_iocp_set_option(berth_handle *handle, berth_option option, int32_t value);
berth_status brt_iocp_get_option(berth_handle *handle, berth_option option, int32_t *value);
berth_status brt_iocp_membership(berth_handle *handle, const berth_address *group,
                                 uint32_t interface_index, bool join);

/* Gives an accepted socket its listener's options. */
DWORD brt_options_copy(berth_handle *listener, SOCKET accepted);

/* For a new TCP handle: records the keep-alive time that this thread last copied to a socket. */
void brt_options_attach(berth_handle *handle);

/* ---- Datagrams ----
 * Datagram sockets. Winsock has no call for a batch: one message waits by an overlapped call, and
 * the others go by plain calls for as long as those would not block. */

#ifndef UDP_SEND_MSG_SIZE
#define UDP_SEND_MSG_SIZE 2
#define UDP_RECV_MAX_COALESCED_SIZE 3
#define UDP_COALESCED_INFO 3
#endif

/* A message for WSASendMsg, with all that it points to. */
typedef struct brt_outgoing {
    WSAMSG header;
    SOCKADDR_INET destination;
    WSABUF vectors[BRT_RUN_MAX];
    WSACMSGHDR control[6];
} brt_outgoing;

/* What a UDP socket keeps between steps. The options are guarded by the handle's lock. */
typedef struct brt_udp {
    bool gives_info, coalesces, dont_fragment;

    /* The receiving step's. */
    DWORD kept_error; /* what cut the last batch short, for the next receive */
    SOCKADDR_INET source;
    INT source_size;
    struct brt_inbox *inbox; /* from malloc, or null: see "Receiving" in udp.c */
    brt_unread unread;

    /* The sending step's. */
    brt_segmenting segmenting;
    LPFN_WSASENDMSG send_message; /* null until it is needed */
    brt_outgoing *waiting;        /* from malloc, or null: for an overlapped WSASendMsg */
} brt_udp;

static inline brt_udp *brt_udp_of(berth_handle *handle)
{
    return brt_device_of(handle)->memory;
}

/* Makes the handle's brt_udp, and frees it. */
berth_status brt_udp_attach(berth_handle *handle);
void brt_udp_release(berth_handle *handle);

/* Says whether the socket has a peer, and so whether it hears of datagrams refused. */
void brt_udp_set_peer(berth_handle *handle, bool has_peer);

/* More than any datagram is offered, so that a huge size is refused rather than cut to 32 bits. */
static inline WSABUF brt_udp_vector(void *data, size_t size)
{
    return (WSABUF){brt_at_most(size, 2 * BRT_MESSAGE_ROOM), data};
}

/* For the options of brt_is_datagram_option. */
berth_status brt_udp_set_option(berth_handle *handle, berth_option option, int32_t value);
berth_status brt_udp_get_option(berth_handle *handle, berth_option option, int32_t *value);

/* An IPv6 socket takes the options of IPv4 only once it may carry that. This sets them then. */
DWORD brt_udp_now_carries_ipv4(berth_handle *handle);

/* ---- Readiness ---- */

DWORD brt_readiness_attach(berth_handle *foreign);
void brt_poller_free(brt_poller *poller);

/* Handles a poll's packet. Gives the first operation that this finishes, and queues the others. */
brt_op *brt_readiness_polled(brt_poller *poller, OVERLAPPED *overlapped);

/* ---- Waitable objects ---- */

/* Gives ERROR_NOT_SUPPORTED unless a wait on `object` means something, and is safe on any thread.
 */
DWORD brt_waitable_check(HANDLE object);

/* A wait's `begin`, and its cancel, after which a report still follows. */
brt_result brt_waitable_begin(brt_op *op);
void brt_waitable_cancel(brt_op *op);

/* ---- Pipe names ---- */

/* The system's limit, with the terminator. */
#define BRT_PIPE_PATH_MAX 257

/* A pipe's name lives as long as any connection to it, so it cannot show whether anyone listens.
 * A plain name has a second pipe for that, its marker, which only the listener holds. */
typedef struct brt_pipe_name {
    wchar_t path[BRT_PIPE_PATH_MAX];
    wchar_t marker[BRT_PIPE_PATH_MAX]; /* empty for a name in the system's own form */
} brt_pipe_name;

/* A path that no other pipe has. */
void brt_pipe_path_unique(wchar_t *path);

/* The process's user, as static text. */
DWORD brt_user_sid(const char **text);

/* Makes the process's user a pipe's owner and its only user. By default everyone may read one. */
DWORD brt_pipe_security(SECURITY_ATTRIBUTES *security);

/* All that a client needs. GENERIC_WRITE would add the right to make instances of the pipe, and so
 * to take its other clients. */
#define BRT_PIPE_CLIENT_RIGHTS                                                                     \
    ((FILE_GENERIC_READ | FILE_GENERIC_WRITE) & ~(DWORD)FILE_CREATE_PIPE_INSTANCE)

/* ---- Pipes ---- */

berth_status brt_iocp_pipe(berth_port *port, berth_native ends[2]);
void brt_pipe_listener_release(berth_handle *listener);

/* False only for a pipe that is known to carry bytes. */
bool brt_may_carry_messages(HANDLE object);

/* The process at the other end of a local stream, and whether this end is the server's. */
DWORD brt_pipe_peer_process(berth_handle *stream, bool *serves, ULONG *id);

/* Opens that process for queries. Gives ERROR_BROKEN_PIPE if it has gone. */
DWORD brt_pipe_peer_open(DWORD id, HANDLE *process);

/* The steps of an accept on a local listener. */
brt_result brt_pipe_accept_begin(brt_op *op);
brt_result brt_pipe_accept_end(brt_op *op, DWORD code, uint64_t bytes);

/* ---- Passed sockets ---- */

/* Before a receive on any stream: whether it has set as many aside as it may. */
bool brt_arrivals_are_full(berth_handle *stream);

/* After one, of `size` bytes: sets the sockets among them aside, and gives the step's result. */
brt_result brt_arrivals_sift(berth_handle *stream, char *data, size_t size);

#endif
