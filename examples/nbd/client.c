/* A client's task reads its requests, and spawns a task for each. An exchange then goes round:
 *
 *     serve --spawn--> perform --`finished`--> reply --`spare`--> serve
 *
 * While the client has its limit of exchanges and none is spare, it is not read. */
#include "client.h"

#include "example.h"

#include <stdlib.h>
#include <string.h>

/* An exchange counts as its data, and as at least EXCHANGES_MAX's share of MEMORY_MAX. */
enum { EXCHANGES_MAX = 256, MEMORY_MAX = 64 << 20, REPLIES_MAX = 32, INPUT_SIZE = 128 << 10 };

typedef struct input {
    berth_task task;
    berth_handle *socket;
    char *to; /* null to discard */
    size_t wanted;
    size_t start, end;
    char buffer[INPUT_SIZE];
} input;

/* Takes what it can from the buffer, and returns whether more is wanted. */
static bool take_buffered(input *in)
{
    size_t size = in->end - in->start < in->wanted ? in->end - in->start : in->wanted;
    if (in->to)
        in->to = (char *)memcpy(in->to, in->buffer + in->start, size) + size;
    in->start += size;
    in->wanted -= size;
    return in->wanted;
}

/* Small requests arrive many at a time through the buffer, and a large one goes past it. */
static BERTH_TASK(fill, input, in)
{
    do {
        if (in->to && in->wanted >= INPUT_SIZE / 2) {
            BERTH_AWAIT(berth_recv(in->socket, BERTH_TICKET, in->to, in->wanted));
            in->to += BERTH_RESULT.bytes;
            in->wanted -= (size_t)BERTH_RESULT.bytes;
        } else {
            BERTH_AWAIT(berth_recv(in->socket, BERTH_TICKET, in->buffer, INPUT_SIZE));
            in->start = 0;
            in->end = (size_t)BERTH_RESULT.bytes;
        }
    } while (take_buffered(in));
}
BERTH_END

/* An awaitable that receives exactly `size` bytes. */
static berth_status receive(berth_task *self, input *in, void *to, size_t size)
{
    in->to = to;
    in->wanted = size;
    return take_buffered(in) ? berth_task_call(self, fill(in)) : BERTH_OK;
}

typedef struct exchange {
    berth_task task;
    berth_channel *finished;
    size_t size; /* of its data */
    disk_job job;
    uint8_t head[NBD_REPLY_SIZE];
} exchange;

static BERTH_TASK(perform, exchange, e)
{
    if (!e->job.request.error)
        BERTH_AWAIT_WITH(BERTH_AWAIT_SHIELDED, berth_task_call(BERTH_SELF, disk_run(&e->job)));
}
BERTH_END

static void on_failed(const berth_task *task, berth_status status)
{
    exchange *e = berth_task_frame(task);
    example_warn(status, "a request failed on %s", e->job.disk->path);
    e->job.request.error = status == BERTH_DISK_FULL ? NBD_ENOSPC : NBD_EIO;
}

/* Each channel has room for every exchange. */
static void on_performed(void *frame)
{
    exchange *e = frame;
    berth_channel_try_send(e->finished, &e);
}

typedef struct output {
    berth_task task;
    berth_handle *socket;
    berth_task *reader; /* which is stopped if replies cannot be sent */
    berth_channel *finished, *spare;
    size_t count;
    exchange *batch[REPLIES_MAX];
    berth_buffer buffers[2 * REPLIES_MAX];
} output;

/* Adds the exchanges that have finished behind the first, and returns how many buffers they fill.
 */
static size_t gather_replies(output *out)
{
    size_t filled = 0;
    do {
        exchange *e = out->batch[out->count++];
        nbd_write_reply(e->head, &e->job.request);
        out->buffers[filled++] = (berth_buffer){e->head, sizeof e->head};
        if (e->job.request.command == NBD_READ && !e->job.request.error)
            out->buffers[filled++] = (berth_buffer){e->job.data, e->size};
    } while (out->count < REPLIES_MAX &&
             berth_channel_try_recv(out->finished, &out->batch[out->count]) == BERTH_OK);
    return filled;
}

static void give_back(output *out)
{
    while (out->count)
        berth_channel_try_send(out->spare, &out->batch[--out->count]);
}

/* One send for many replies costs far less than an awaited send for each. */
static BERTH_TASK(reply, output, out)
{
    for (;;) {
        BERTH_AWAIT(berth_channel_recv(BERTH_PORT, BERTH_TICKET, NULL, out->finished, out->batch));
        BERTH_AWAIT(berth_sendv(out->socket, BERTH_TICKET, out->buffers, gather_replies(out)));
        give_back(out);
    }
}
BERTH_FINALLY
{
    give_back(out);
    berth_task_cancel(out->reader);
}
BERTH_END

typedef struct client {
    berth_task task;
    disk *disk;
    uint8_t head[NBD_REQUEST_SIZE];
    nbd_request request;
    berth_status found;
    exchange *next; /* the one that `serve` has in hand, or null */
    size_t memory;  /* what all its exchanges count as */
    nbd_handshake handshake;
    output output;
    input input;
} client;

static size_t cost_of(size_t size)
{
    return size > MEMORY_MAX / EXCHANGES_MAX ? size : MEMORY_MAX / EXCHANGES_MAX;
}

static void drop_exchange(client *c)
{
    c->memory -= cost_of(c->next->size);
    berth_aligned_free(c->next->job.memory);
    free(c->next);
    c->next = NULL;
}

/* Puts an exchange for the request in `next`. Gives BERTH_IN_USE if that must wait for a spare one.
 * One of the right size is used again, since new memory is slow to touch. */
static berth_status find_exchange(client *c)
{
    size_t size = disk_data_size(&c->request);
    while (c->next || berth_channel_try_recv(c->output.spare, &c->next) == BERTH_OK) {
        if (c->next->size == size)
            return BERTH_OK;
        drop_exchange(c);
    }
    if (c->memory + cost_of(size) > MEMORY_MAX)
        return BERTH_IN_USE;

    c->next = malloc(sizeof *c->next);
    if (!c->next)
        return BERTH_NO_MEMORY;
    *c->next = (exchange){.finished = c->output.finished, .size = size, .job = {.disk = c->disk}};
    c->memory += cost_of(size);
    return disk_allocate(&c->next->job, size) ? BERTH_OK : BERTH_NO_MEMORY;
}

static berth_status receive_spare(client *c, berth_ticket *ticket)
{
    return berth_channel_recv(berth_task_port(&c->task), ticket, NULL, c->output.spare, &c->next);
}

static BERTH_TASK(serve, client, c)
{
    for (nbd_greet(&c->handshake, c->disk->size);; nbd_negotiate(&c->handshake)) {
        if (c->handshake.answer_size)
            BERTH_AWAIT(berth_send(c->output.socket, BERTH_TICKET, c->handshake.answer,
                                   c->handshake.answer_size));
        if (!c->handshake.wanted)
            break;
        BERTH_AWAIT(receive(BERTH_SELF, &c->input, c->handshake.input, c->handshake.wanted));
    }
    if (c->handshake.phase != NBD_TRANSMISSION)
        return BERTH_OK;

    BERTH_AWAIT(berth_channel_create(sizeof(exchange *), EXCHANGES_MAX, &c->output.finished));
    BERTH_AWAIT(berth_channel_create(sizeof(exchange *), EXCHANGES_MAX, &c->output.spare));
    BERTH_AWAIT(berth_task_spawn(BERTH_SELF, reply(&c->output)));
    while (!c->request.is_last) {
        BERTH_TRY(receive(BERTH_SELF, &c->input, c->head, sizeof c->head));
        if (BERTH_RESULT.status != BERTH_OK)
            break;
        c->request = nbd_read_request(c->head, c->disk->size);
        if (c->request.command == NBD_DISCONNECT)
            break;
        while ((c->found = find_exchange(c)) == BERTH_IN_USE)
            BERTH_AWAIT(receive_spare(c, BERTH_TICKET));
        if (c->found != BERTH_OK)
            return c->found;
        disk_prepare(&c->next->job, &c->request);
        BERTH_AWAIT(receive(BERTH_SELF, &c->input, c->next->job.data, c->request.payload));
        berth_task_spawn(BERTH_SELF,
                         berth_task_detached(perform(c->next), on_performed, on_failed));
        c->next = NULL;
    }

    /* Every request has been answered once all the exchanges are back. */
    while (c->memory) {
        BERTH_AWAIT(receive_spare(c, BERTH_TICKET));
        drop_exchange(c);
    }
}
BERTH_FINALLY
{
    while (c->next || berth_channel_try_recv(c->output.finished, &c->next) == BERTH_OK ||
           berth_channel_try_recv(c->output.spare, &c->next) == BERTH_OK)
        drop_exchange(c);
    berth_channel_destroy(c->output.finished);
    berth_channel_destroy(c->output.spare);
    /* Unread input would make a reset that could destroy the last replies. */
    berth_close_draining(c->output.socket, NULL, BERTH_SECOND);
}
BERTH_END

berth_status client_spawn(berth_task *parent, void *key, berth_handle *socket)
{
    client *c = calloc(1, sizeof *c);
    if (!c)
        return BERTH_NO_MEMORY;
    c->disk = key;
    c->output.reader = &c->task;
    c->input.socket = c->output.socket = socket;
    return berth_task_spawn(parent, berth_task_detached(serve(c), free, example_report_client));
}
