/* An NBD client that keeps `pipeline` random reads or writes in flight on one connection. As real
 * clients do, it sends each request by itself, as soon as there is room for it.
 *
 * The served file is one of berth-disk's, and writes keep it so. */
#include "disk.h"
#include "socket.h"

#include <endian.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

enum { REQUEST_MAGIC = 0x25609513, REPLY_MAGIC = 0x67446698, READ = 0, WRITE = 1 };

typedef struct __attribute__((packed)) request {
    uint32_t magic;
    uint16_t flags, command;
    uint64_t cookie, offset;
    uint32_t size;
    char data[];
} request;

static const load_settings *load;
static int connection;
static FILE *input;
static uint16_t command;
static uint32_t places; /* where in the disk a request may begin */
static request *next;
static char *received;

static void receive(void *data, size_t size)
{
    if (fread(data, size, 1, input) != 1)
        bench_fail("the server has closed the connection, or stopped answering");
}

static void transmit(const void *data, size_t size)
{
    if (bench_system(send(connection, data, size, MSG_NOSIGNAL), "cannot send") != (long)size)
        bench_fail("the server has stopped reading");
}

/* The cookie is the offset. */
static void ask(void)
{
    static uint64_t random;
    uint64_t offset = (uint64_t)bench_random(&random, places) * load->size;
    *next = (request){htobe32(REQUEST_MAGIC), 0, htobe16(command), offset, htobe64(offset),
                      htobe32(load->size)};
    size_t payload = command == WRITE ? load->size : 0;
    for (size_t at = 0; at < payload; at += DISK_BLOCK_SIZE)
        disk_stamp(next->data + at, offset + at);
    transmit(next, sizeof *next + payload);
}

static void take_reply(void)
{
    struct {
        uint32_t magic, error;
        uint64_t cookie;
    } reply;
    receive(&reply, sizeof reply);
    if (be32toh(reply.magic) != REPLY_MAGIC || reply.error)
        bench_fail("a request failed");
    if (command == WRITE)
        return;
    receive(received, load->size);
    for (size_t at = 0; at < load->size; at += DISK_BLOCK_SIZE)
        disk_check_stamp(received + at, reply.cookie + at);
}

static uint64_t turn(berth_time end)
{
    uint64_t asked = 0;
    for (; asked < load->pipeline; asked++)
        ask();
    for (uint64_t answered = 0; answered < asked; answered++) {
        take_reply();
        if (berth_now() < end) {
            ask();
            asked++;
        }
    }
    return asked;
}

static bench_turn *attach(const load_settings *settings, uint16_t chosen)
{
    /* The flags for fixed newstyle with no padding, and EXPORT_NAME with an empty name. */
    static const char choice[] = "\0\0\0\3IHAVEOPT\0\0\0\1\0\0\0\0";
    static char buffer[BENCH_READ_SIZE];
    char greeting[18];
    uint64_t size = 0;
    uint16_t flags = 0;
    if (settings->size % DISK_BLOCK_SIZE)
        example_usage_error("this mode needs a --size that is a multiple of %d", DISK_BLOCK_SIZE);
    load = settings;
    command = chosen;
    next = bench_allocate(1, sizeof *next + load->size);
    received = bench_allocate(1, load->size);
    connection = socket_connect(&load->server, SOCK_STREAM);
    socket_set(connection, IPPROTO_TCP, TCP_NODELAY, 1);
    socket_limit_wait(connection, LOAD_PATIENCE);
    input = fdopen(connection, "r");
    if (!input || setvbuf(input, buffer, _IOFBF, sizeof buffer) != 0)
        bench_fail("out of memory");

    receive(greeting, sizeof greeting);
    transmit(choice, sizeof choice - 1);
    receive(&size, sizeof size);
    receive(&flags, sizeof flags);
    places = (uint32_t)(be64toh(size) / load->size);
    return turn;
}

bench_turn *load_nbd_reads(const load_settings *settings)
{
    return attach(settings, READ);
}

bench_turn *load_nbd_writes(const load_settings *settings)
{
    return attach(settings, WRITE);
}
