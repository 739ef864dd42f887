/* Sending and receiving datagrams. */
#ifndef BRT_IO_DATAGRAM_H
#define BRT_IO_DATAGRAM_H

#include "io/system.h"

/* ---- Datagrams ---- */

typedef struct brt_recv_from_args {
    berth_buffer into;
    berth_address *from; /* may be null */
} brt_recv_from_args;

typedef struct brt_send_to_args {
    berth_buffer from;
    berth_address to; /* of family 0 for the connected peer */
} brt_send_to_args;

/* A step's `bytes` counts datagrams. One of a send may take only the first few that are left. */
typedef struct brt_batch_args {
    berth_datagram *datagrams;
    berth_datagram_info *infos; /* may be null */
    size_t count;
} brt_batch_args;

BRT_ARGS(brt_recv_from_args, brt_recv_from_args_of);
BRT_ARGS(brt_send_to_args, brt_send_to_args_of);
BRT_ARGS(brt_batch_args, brt_batch_args_of);

/* The options that a system keeps with its UDP state. */
static inline bool brt_is_datagram_option(berth_option option)
{
    return option == BERTH_OPTION_DONT_FRAGMENT || option == BERTH_OPTION_DATAGRAM_INFO ||
           option == BERTH_OPTION_RECV_OFFLOAD || option == BERTH_OPTION_SEND_OFFLOAD;
}

/* A single receive as a batch of one: its datagram, and its result from that of the batch. */
static inline berth_datagram brt_recv_from_datagram(const brt_op *op)
{
    berth_buffer into = brt_recv_from_args_of(op)->into;
    return (berth_datagram){.data = into.data, .size = into.size};
}

static inline brt_result brt_recv_from_result(const brt_op *op, const berth_datagram *got,
                                              brt_result result)
{
    if (result.status) {
        return result;
    }
    berth_address *from = brt_recv_from_args_of(op)->from;
    if (from) {
        *from = got->address;
    }
    return brt_outcome(got->truncated ? BERTH_TRUNCATED : BERTH_OK, got->bytes);
}

extern const brt_system_op brt_system_recv_from, brt_system_send_to;
extern const brt_system_op brt_system_recv_batch, brt_system_send_batch;

/* ---- Offload ----
 * What the systems' UDP offloads share. A run is a series of datagrams with the same addresses and
 * size, of which the last may be shorter. The system takes or gives a run as one message. */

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

/* More than the unread datagrams of any socket can add up to. */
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

/* Records the local address that a message was sent to. `bytes` is an address of `family`. */
void brt_message_came_to(brt_message *message, unsigned family, const void *bytes,
                         uint32_t interface_index, bool broadcast);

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
