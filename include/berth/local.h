/* Streams within one machine: named pipes on Windows, Unix sockets on Linux. Use them through
 * <berth/stream.h>. Any thread may call these.
 *
 * A name is 1 to BERTH_LOCAL_NAME_MAX bytes of UTF-8. A plain name, without a slash or backslash,
 * works on both systems, leaves nothing behind, and admits only the same user's processes. To reach
 * other programs, give the system's own form: a path with a slash on Linux (the file is removed at
 * close if it is still the listener's, and a dead one is replaced), or \\.\pipe\NAME on Windows.
 * In a sandbox that hides who the peer is, a plain name gives BERTH_NOT_SUPPORTED. */
#ifndef BERTH_LOCAL_H
#define BERTH_LOCAL_H

#include "ticket.h"

/* The most bytes in a name, without its terminator. */
#define BERTH_LOCAL_NAME_MAX 100

/* Begins a name in Linux's abstract namespace, as another program knows it, and stands for its
 * first byte of zero: BERTH_LOCAL_ABSTRACT "/tmp/.X11-unix/X0". Any user may listen on such a name,
 * or connect to it. Windows has none, and gives BERTH_INVALID_ARGUMENT. */
#define BERTH_LOCAL_ABSTRACT "\\@"

/* Makes a listener for berth_accept. Gives BERTH_ADDRESS_IN_USE if the name has one,
 * BERTH_NAME_TOO_LONG, BERTH_INVALID_ARGUMENT, BERTH_SHUT_DOWN or the system's error. */
BERTH_API berth_status berth_local_listen(berth_port *port, const char *name,
                                          berth_handle **listener);

/* berth_local_listen, for a name in the system's own form, with a choice of who may connect. On
 * Linux the socket's file has exactly `mode`, whatever the umask, before anyone can. On Windows the
 * pipe admits every signed-in user if `mode` has 0002, and otherwise only this one. Gives
 * BERTH_INVALID_ARGUMENT for a plain or abstract name, or a mode above 0777. */
BERTH_API berth_status berth_local_listen_with_mode(berth_port *port, const char *name,
                                                    uint32_t mode, berth_handle **listener);

/* Completes with the stream in `opened`, or with BERTH_REFUSED if nothing listens. While the
 * listener is too busy to take it, the connect waits. A starting call, which can also give
 * BERTH_NAME_TOO_LONG. */
BERTH_API berth_status berth_local_connect(berth_port *port, berth_ticket *ticket, void *key,
                                           const char *name);

/* The other end of a local stream. */
typedef struct berth_peer {
    uint64_t process_id; /* 0 if the process is outside this one's namespace */
    char user[192];      /* in decimal on Linux; a SID such as "S-1-5-18" on Windows */
    char group[16];      /* in decimal on Linux; empty on Windows */
    bool same_user;      /* as this process */
    uint8_t reserved[39];
} berth_peer;

/* Says who made the other end. The process may have exited since, and its id may be another's. On
 * Windows a client is told the pipe's owner, and a server the sender of what it last received;
 * before that, the user of the process that has the id now. So to grant rights, receive first.
 * `*peer` is all zero after a failure. Gives BERTH_INVALID_ARGUMENT, BERTH_CLOSING,
 * BERTH_NOT_SUPPORTED for a Unix socket on Windows and in a sandbox that hides the peer, or the
 * system's error. */
BERTH_API berth_status berth_local_peer(berth_handle *stream, berth_peer *peer);

/* Moves a TCP connection, TCP listener or UDP socket to the peer of a local stream, in order with
 * the sends on that. `socket` is on the same port and has no operation pending, or else this gives
 * BERTH_IN_USE. With BERTH_OK the call has closed `socket`, as berth_close does with a null ticket,
 * whatever the completion then says; after a refusal it is unchanged. It may also be a foreign
 * handle for such a socket, which its owner keeps open until the completion. A starting call. */
BERTH_API berth_status berth_send_socket(berth_handle *stream, berth_ticket *ticket,
                                         berth_handle *socket);

/* While this many sockets are set aside, a receive of bytes gives BERTH_TOO_MANY_HANDLES. */
#define BERTH_SOCKETS_ASIDE_MAX 64

/* Completes with the socket that is next in the stream in `opened`, as an adopted one; or with
 * BERTH_END_OF_STREAM. If bytes come next, they stay, and it completes with BERTH_INVALID_ARGUMENT.
 * What is not such a socket is closed, and gives BERTH_NOT_SUPPORTED. A starting call.
 *
 * Any other receive, such as a berth_reader's, gives only bytes. It sets aside the sockets that it
 * passes, and this call gives those first. */
BERTH_API berth_status berth_recv_socket(berth_handle *stream, berth_ticket *ticket);

/* Makes an anonymous one-way pipe. Gives BERTH_SHUT_DOWN or the system's error. */
BERTH_API berth_status berth_pipe_open(berth_port *port, berth_handle **reader,
                                       berth_handle **writer);

#endif
