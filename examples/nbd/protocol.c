#include "protocol.h"

#include <string.h>

#define GREETING_MAGIC UINT64_C(0x4e42444d41474943) /* "NBDMAGIC" */
#define OPTION_MAGIC UINT64_C(0x49484156454f5054)   /* "IHAVEOPT" */
#define ANSWER_MAGIC UINT64_C(0x3e889045565a9)
#define ERROR_UNSUPPORTED UINT32_C(0x80000001)
#define ERROR_INVALID UINT32_C(0x80000003)
#define ERROR_TOO_BIG UINT32_C(0x80000009)

enum { REQUEST_MAGIC = 0x25609513, REPLY_MAGIC = 0x67446698 };
enum { FIXED_NEWSTYLE = 1, NO_ZEROES = 2 };
enum { OPTION_EXPORT_NAME = 1, OPTION_ABORT, OPTION_LIST, OPTION_INFO = 6, OPTION_GO };
enum { ANSWER_ACK = 1, ANSWER_SERVER, ANSWER_INFO };
enum { INFO_EXPORT = 0, INFO_BLOCK_SIZE = 3 };
enum { HAS_FLAGS = 1, CAN_FLUSH = 4, CAN_FUA = 8, CAN_TRIM = 32, CAN_ZERO = 64, MULTI_CONN = 256 };
enum { OPTION_HEAD_SIZE = 16, PADDING = 124, PREFERRED_BLOCK_SIZE = 4096 };

/* Numbers are big-endian. */
static uint64_t get(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static void put(uint8_t *bytes, size_t size, uint64_t number)
{
    for (; size; number >>= 8)
        bytes[--size] = (uint8_t)number;
}

static void add(nbd_handshake *h, size_t size, uint64_t number)
{
    put(h->answer + h->answer_size, size, number);
    h->answer_size += size;
}

static void add_head(nbd_handshake *h, uint32_t type, uint32_t size)
{
    add(h, 8, ANSWER_MAGIC);
    add(h, 4, h->option);
    add(h, 4, type);
    add(h, 4, size);
}

static void add_export(nbd_handshake *h)
{
    add(h, 8, h->disk_size);
    add(h, 2, HAS_FLAGS | CAN_FLUSH | CAN_FUA | CAN_TRIM | CAN_ZERO | MULTI_CONN);
}

static void add_info(nbd_handshake *h)
{
    add_head(h, ANSWER_INFO, 12);
    add(h, 2, INFO_EXPORT);
    add_export(h);
    add_head(h, ANSWER_INFO, 14);
    add(h, 2, INFO_BLOCK_SIZE);
    add(h, 4, 1); /* the smallest */
    add(h, 4, PREFERRED_BLOCK_SIZE);
    add(h, 4, NBD_PAYLOAD_MAX);
    add_head(h, ANSWER_ACK, 0);
}

/* A counted name, and a counted list of 16-bit numbers. Every name means the one disk. */
static bool is_info_request(const uint8_t *data, size_t size)
{
    if (size < 6 || get(data, 4) > size - 6)
        return false;
    size_t name_size = (size_t)get(data, 4);
    return 2 * get(data + 4 + name_size, 2) == size - 6 - name_size;
}

static nbd_phase answer_option(nbd_handshake *h, size_t size)
{
    switch (h->option) {
    case OPTION_EXPORT_NAME:
        add_export(h);
        add(h, h->pads ? PADDING : 0, 0);
        return NBD_TRANSMISSION;
    case OPTION_ABORT:
        add_head(h, ANSWER_ACK, 0);
        return NBD_ENDED;
    case OPTION_LIST:
        if (size)
            break;
        add_head(h, ANSWER_SERVER, 4);
        add(h, 4, 0); /* the name is empty */
        add_head(h, ANSWER_ACK, 0);
        return NBD_OPTION_HEAD;
    case OPTION_INFO:
    case OPTION_GO:
        if (!is_info_request(h->input, size))
            break;
        add_info(h);
        return h->option == OPTION_GO ? NBD_TRANSMISSION : NBD_OPTION_HEAD;
    default:
        add_head(h, ERROR_UNSUPPORTED, 0);
        return NBD_OPTION_HEAD;
    }
    add_head(h, ERROR_INVALID, 0);
    return NBD_OPTION_HEAD;
}

static nbd_phase read_option_head(nbd_handshake *h)
{
    bool has_magic = get(h->input, 8) == OPTION_MAGIC;
    h->option = (uint32_t)get(h->input + 8, 4);
    h->wanted = (size_t)get(h->input + 12, 4);
    if (has_magic && h->wanted <= NBD_OPTION_MAX)
        return h->wanted ? NBD_OPTION_DATA : answer_option(h, 0);
    if (h->option != OPTION_EXPORT_NAME) /* which has no way to fail but a close */
        add_head(h, has_magic ? ERROR_TOO_BIG : ERROR_INVALID, 0);
    return NBD_ENDED;
}

void nbd_greet(nbd_handshake *h, uint64_t disk_size)
{
    memset(h, 0, sizeof *h);
    h->disk_size = disk_size;
    h->wanted = 4;
    add(h, 8, GREETING_MAGIC);
    add(h, 8, OPTION_MAGIC);
    add(h, 2, FIXED_NEWSTYLE | NO_ZEROES);
}

void nbd_negotiate(nbd_handshake *h)
{
    h->answer_size = 0;
    if (h->phase == NBD_CLIENT_FLAGS) {
        uint64_t flags = get(h->input, 4);
        h->pads = !(flags & NO_ZEROES);
        h->phase = flags > (FIXED_NEWSTYLE | NO_ZEROES) ? NBD_ENDED : NBD_OPTION_HEAD;
    } else {
        h->phase = h->phase == NBD_OPTION_HEAD ? read_option_head(h) : answer_option(h, h->wanted);
    }
    if (h->phase != NBD_OPTION_DATA)
        h->wanted = h->phase == NBD_OPTION_HEAD ? OPTION_HEAD_SIZE : 0;
}

static uint32_t find_error(const nbd_request *r, uint64_t disk_size)
{
    bool fits = r->offset <= disk_size && r->size <= disk_size - r->offset;
    if (r->flags & ~(r->command == NBD_WRITE_ZEROES ? NBD_FUA | NBD_NO_HOLE : NBD_FUA))
        return NBD_EINVAL;
    switch (r->command) {
    case NBD_READ:
        return fits && r->size <= NBD_PAYLOAD_MAX ? 0 : NBD_EINVAL;
    case NBD_TRIM:
        return fits ? 0 : NBD_EINVAL;
    case NBD_WRITE:
    case NBD_WRITE_ZEROES:
        return fits ? 0 : NBD_ENOSPC;
    case NBD_FLUSH:
        return r->offset || r->size ? NBD_EINVAL : 0;
    default:
        return NBD_EINVAL;
    }
}

nbd_request nbd_read_request(const uint8_t bytes[NBD_REQUEST_SIZE], uint64_t disk_size)
{
    nbd_request r = {.flags = (uint16_t)get(bytes + 4, 2),
                     .command = (uint16_t)get(bytes + 6, 2),
                     .cookie = get(bytes + 8, 8),
                     .offset = get(bytes + 16, 8),
                     .size = (uint32_t)get(bytes + 24, 4)};
    if (get(bytes, 4) != REQUEST_MAGIC || (r.command == NBD_WRITE && r.size > NBD_PAYLOAD_MAX))
        return (nbd_request){.cookie = r.cookie, .error = NBD_EINVAL, .is_last = true};
    if (r.command == NBD_DISCONNECT)
        return (nbd_request){.command = NBD_DISCONNECT, .is_last = true};
    r.payload = r.command == NBD_WRITE ? r.size : 0;
    r.error = find_error(&r, disk_size);
    return r;
}

void nbd_write_reply(uint8_t bytes[NBD_REPLY_SIZE], const nbd_request *request)
{
    put(bytes, 4, REPLY_MAGIC);
    put(bytes + 4, 4, request->error);
    put(bytes + 8, 8, request->cookie);
}
