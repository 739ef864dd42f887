/* The NBD protocol's messages, with no I/O: fixed newstyle negotiation, requests, simple replies.
 */
#ifndef NBD_PROTOCOL_H
#define NBD_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NBD_OPTION_MAX = 8192,      /* bytes of data in an option */
    NBD_PAYLOAD_MAX = 32 << 20, /* bytes in a READ or a WRITE */
    NBD_REQUEST_SIZE = 28,
    NBD_REPLY_SIZE = 16
};

typedef enum nbd_phase {
    NBD_CLIENT_FLAGS,
    NBD_OPTION_HEAD,
    NBD_OPTION_DATA,
    NBD_TRANSMISSION, /* requests follow */
    NBD_ENDED         /* the connection is to be closed */
} nbd_phase;

/* After each call below, send the `answer`. Then, unless `wanted` is 0, put that many bytes in
 * `input` and call nbd_negotiate. */
typedef struct nbd_handshake {
    nbd_phase phase;
    uint64_t disk_size;
    bool pads; /* the client expects the zeros that once ended a negotiation */
    uint32_t option;
    size_t answer_size, wanted;
    uint8_t answer[160];
    uint8_t input[NBD_OPTION_MAX];
} nbd_handshake;

void nbd_greet(nbd_handshake *h, uint64_t disk_size);
void nbd_negotiate(nbd_handshake *h);

enum { NBD_READ, NBD_WRITE, NBD_DISCONNECT, NBD_FLUSH, NBD_TRIM, NBD_WRITE_ZEROES = 6 };
enum { NBD_FUA = 1, NBD_NO_HOLE = 2 };
enum { NBD_EIO = 5, NBD_EINVAL = 22, NBD_ENOSPC = 28 };

typedef struct nbd_request {
    uint64_t cookie, offset;
    uint32_t size;
    uint16_t command, flags;
    uint32_t error;   /* if 0, the command is known and its range is within the disk */
    uint32_t payload; /* bytes that follow the request, even after an error */
    bool is_last;     /* the client has left, or its next request cannot be found */
} nbd_request;

nbd_request nbd_read_request(const uint8_t bytes[NBD_REQUEST_SIZE], uint64_t disk_size);
void nbd_write_reply(uint8_t bytes[NBD_REPLY_SIZE], const nbd_request *request);

#endif
