/* What the systems' UDP offloads share. A run is a series of datagrams with the same addresses and
 * size, of which the last may be shorter. The system takes or gives a run as one message. */
#ifndef BRT_IO_NET_OFFLOAD_H
#define BRT_IO_NET_OFFLOAD_H

#include "io/net/datagram.h"

/* The most datagrams that every Linux takes in one message. */
#define BRT_RUN_MAX 64

/* Room for any message that is received. */
#define BRT_MESSAGE_ROOM 65536

/* How many of the datagrams to be sent, from `first` on, make a run: at least 1. */
size_t brt_run_length(const brt_batch_args *batch, size_t first);

/* Whether a socket sends runs. All-zero does not, and has yet to ask the system. */
typedef struct brt_segmenting {
    bool wanted; /* BERTH_OPTION_SEND_OFFLOAD */
    bool asked, offered;
    uint16_t plain_steps; /* before the next run is tried */
} brt_segmenting;

/* Says whether this step sends runs. A system that does not know of them would send one as a single
 * datagram, so `offers` is asked before the first. */
bool brt_segmenting_begin(brt_segmenting *state, const brt_op *op,
                          bool (*offers)(berth_handle *handle));

/* A refusal may hold for one route or size only, so runs are tried again after a while. */
void brt_segmenting_refused(brt_segmenting *state);

/* A received message, while it is handed out datagram by datagram. */
typedef struct brt_message {
    const char *next; /* null once all has been taken */
    size_t left;
    size_t segment; /* the size of each datagram, or 0 if there is just one */
    berth_address source;
    berth_datagram_info info;
} brt_message;

/* Fills the batch from `done` on, until it is full or the message is spent. Gives the new `done`.
 */
size_t brt_message_take(brt_message *message, const brt_batch_args *batch, size_t done);

/* Datagrams that berth has taken from a socket and no receive has had, in the form in which they
 * travel with it in a hand-over. Receives get them before anything else. All-zero is empty. */
typedef struct brt_unread {
    char *bytes; /* from malloc */
    size_t at, end;
} brt_unread;

/* More than any socket's come to. */
#define BRT_UNREAD_MAX ((size_t)4 << 20)

/* Moves what is left of a message to the end. Gives BERTH_NO_MEMORY, with both as they were. */
berth_status brt_unread_add(brt_unread *unread, brt_message *message);

/* Fills the batch from its start, and gives the count. The bytes are another process's, so it drops
 * them from where they stop making sense. */
size_t brt_unread_take(brt_unread *unread, const brt_batch_args *batch);

/* The system's, for a UDP socket. The second readies a locked one with no operation for a
 * hand-over, by moving all that berth holds to its brt_unread. The socket stays usable. */
brt_unread *brt_unread_of(berth_handle *socket);
berth_status brt_unread_pack(berth_handle *socket);

/* Notes where a message came to. `bytes` is an address of `family`. */
void brt_message_came_to(brt_message *message, unsigned family, const void *bytes,
                         uint32_t interface_index, bool broadcast);

/* For two addresses of one family: an IPv6 one may stand for an IPv4 one. */
bool brt_same_ip_version(const berth_address *a, const berth_address *b);

/* What a datagram's info asks of the system, in terms of the IP version that will carry it. */
typedef struct brt_departure {
    bool ipv4;
    bool steered;       /* the next two matter */
    uint8_t source[16]; /* all zero for the system's choice */
    uint32_t interface_index;
    uint8_t ecn;
} brt_departure;

/* For a datagram of a batch that is being sent. */
brt_departure brt_departure_of(berth_handle *handle, const brt_batch_args *batch, size_t index);

#endif
