/* An actor: both ends of a TCP connection, local stream or pipe.
 *
 * Each end sends a stretch of the pattern and checks what it receives. When the client has sent and
 * received everything it ends its stream; the server reads that end, and closes. A doomed
 * connection is broken somewhere on the way, and then what did arrive must still be right.
 *
 * An end in a serial context keeps several transfers going in each direction, so its sends are
 * gathered. Any other keeps one,
 * so that each flow's fields pass from one handler to the next.
 *
 * An end may be beneath layers that change nothing, and a pipe may be two with a relay between. */
#include "soak.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH_MAX 8
#define TRANSFER_MAX ((size_t)1 << 17)

typedef enum transport { TCP, LOCAL, PIPE } transport;

typedef struct transfer {
    soak_op op;
    uint8_t *data;
    size_t size;
    size_t position; /* of a send, in its flow */
    size_t copied;   /* how many of its first bytes went with no ticket */
    berth_buffer pieces[SOAK_PIECES];
    void *pooled;   /* the buffer that a slow reader is holding */
    berth_id stale; /* the meddler's */
} transfer;

typedef struct flow {
    soak_random random;
    size_t origin, total, started, done;
    bool over, failed, uncounted;
    transfer transfers[DEPTH_MAX];
} flow;

typedef struct end {
    struct connection *connection;
    soak_handle stream;
    flow out, in;
    size_t depth, layers;
    bool slow, pooled;
    atomic_int flows_left;
    soak_op opening, kick, meddler, half_close;
    soak_random meddler_random;
    uint64_t meddlings_left;
    atomic_bool serial;
} end;

typedef struct connection {
    soak_actor actor;
    transport transport;
    bool doomed, drains, half_closes, lingers;
    soak_handle listener, relay_from, relay_to;
    soak_op relay;
    end client, server;
    atomic_int arrived;
    atomic_bool broken;
} connection;

static bool is_client(const end *self)
{
    return self == &self->connection->client;
}

static transfer *transfer_of(soak_op *op)
{
    return BERTH_CONTAINER_OF(op, transfer, op);
}

/* Each transfer has memory of its own, so that a late access to it is caught. */
static void allocate(transfer *item, size_t size)
{
    item->size = size;
    item->data = malloc(size);
    SOAK_CHECK(item->data);
}

static void discard(transfer *item)
{
    free(item->data);
    item->data = NULL;
    SOAK_CHECK(berth_buffer_release(soak.pool, item->pooled) == BERTH_OK);
    item->pooled = NULL;
}

static void give_up(end *self, const soak_op *op, const berth_completion *completion)
{
    if (!atomic_load(&self->connection->broken) && !soak_load(&soak.stopping)) {
        soak_fail("%s ended with %s (native error %d) on a sound connection (transport %d)",
                  op->name, berth_status_name(completion->status), (int)completion->native_error,
                  (int)self->connection->transport);
    }
    soak_close(&self->stream);
}

static void on_half_closed(soak_op *op, const berth_completion *completion)
{
    end *self = op->context;
    if (completion->status == BERTH_OK) {
        soak_close(&self->stream);
    } else {
        give_up(self, op, completion);
    }
}

static void finish_flow(end *self, flow *finished)
{
    if (finished->over) {
        return;
    }
    finished->over = true;
    if (atomic_fetch_sub(&self->flows_left, 1) != 1) {
        return;
    }
    soak_op *op = &self->half_close;
    if (!is_client(self) || !self->connection->half_closes ||
        !soak_started(op, berth_half_close(self->stream.handle,
                                           soak_on(op, &self->stream, on_half_closed)))) {
        soak_close(&self->stream);
    }
}

static berth_ticket *transfer_ticket(end *self, transfer *item, flow *of, soak_step *step)
{
    berth_ticket *ticket = soak_on(&item->op, &self->stream, step);
    /* The last send before a draining close must not start another. */
    bool may_inline = !(self->connection->drains && of == &self->out);
    return may_inline && soak_one_in(&of->random, 2)
               ? berth_with_inline(ticket, &item->op.inline_result)
               : ticket;
}

static void on_sent(soak_op *op, const berth_completion *completion);

/* Gives how many bytes it has queued. */
static size_t send_unticketed(end *self, const transfer *item)
{
    size_t size = soak_below(&self->out.random, item->size);
    berth_shared *shared = NULL;
    if (soak_one_in(&self->out.random, 2)) {
        SOAK_CHECK(berth_shared_create(item->data, size, &shared) == BERTH_OK);
    }
    berth_status status = shared ? berth_send_shared(self->stream.handle, shared)
                                 : berth_send_copy(self->stream.handle, item->data, size);
    berth_shared_release(shared);
    SOAK_CHECK(!status || atomic_load(&self->connection->broken) || soak_load(&soak.stopping));
    return size;
}

static berth_status start_send(end *self, transfer *item)
{
    flow *out = &self->out;
    berth_handle *stream = self->stream.handle;
    berth_ticket *ticket = transfer_ticket(self, item, out, on_sent);
    /* Wine may never complete a TCP send that meets a reset. */
    if (self->connection->transport == TCP && self->connection->doomed && under_wine()) {
        soak_set_deadline(&item->op, 20 * BERTH_SECOND);
    }
    item->copied = soak_one_in(&out->random, 4) ? send_unticketed(self, item) : 0;
    if (item->copied) {
        return berth_send(stream, ticket, item->data + item->copied, item->size - item->copied);
    }
    if (self->connection->transport == TCP && soak_one_in(&out->random, 6)) {
        size_t head = soak_below(&out->random, item->size);
        return berth_send_file(stream, ticket, head ? item->data : NULL, head, soak.pattern_file,
                               out->origin + item->position + head, item->size - head);
    }
    if (soak_one_in(&out->random, 3)) {
        soak_divide(&out->random, item->data, item->size, item->pieces);
        return berth_sendv(stream, ticket, item->pieces, SOAK_PIECES);
    }
    return berth_send(stream, ticket, item->data, item->size);
}

static void send_next(void *argument)
{
    transfer *item = argument;
    end *self = item->op.context;
    flow *out = &self->out;
    size_t left = out->total - out->started;
    if (left == 0) {
        if (out->done == out->total) {
            finish_flow(self, out);
        }
        return;
    }
    allocate(item, soak_size(&out->random, left < TRANSFER_MAX ? left : TRANSFER_MAX));
    item->position = out->started;
    memcpy(item->data, soak_pattern + out->origin + item->position, item->size);
    out->started += item->size;
    bool drain = self->connection->drains && item->size == left;
    if (!soak_started(&item->op, start_send(self, item))) {
        out->uncounted |= item->copied > 0;
        discard(item);
        soak_close(&self->stream);
    } else if (drain) {
        soak_close_draining(&self->stream);
    }
}

static void on_sent(soak_op *op, const berth_completion *completion)
{
    end *self = op->context;
    flow *out = &self->out;
    transfer *item = transfer_of(op);
    discard(item);
    if (completion->status != BERTH_OK && (item->copied || self->layers)) {
        out->uncounted = true;
    } else if (completion->bytes == BERTH_BYTES_UNKNOWN) {
        SOAK_CHECK(!berth_port_has(soak_load(&soak.port), BERTH_TRAIT_EXACT_CUT_SENDS));
        out->uncounted = true;
    } else if (completion->bytes > 0) {
        SOAK_CHECK(completion->bytes <= item->size);
        /* A send that is cancelled in the queue may be delivered before those ahead of it. */
        SOAK_CHECK(item->position == out->done || out->uncounted);
        out->done += item->copied + completion->bytes;
    }
    if (completion->status != BERTH_OK) {
        out->failed = true;
        give_up(self, op, completion);
        return;
    }
    SOAK_CHECK(item->copied + completion->bytes == item->size);
    soak_dawdle(&out->random);
    if (!out->failed) {
        soak_somewhere(&out->random, send_next, item);
    }
}

static void on_received(soak_op *op, const berth_completion *completion);

static berth_status start_receive(end *self, transfer *item)
{
    flow *in = &self->in;
    berth_ticket *ticket = transfer_ticket(self, item, in, on_received);
    if (soak_one_in(&in->random, 4)) {
        soak_set_deadline(&item->op, soak_delay(&in->random));
    }
    if (self->pooled && !soak_one_in(&in->random, 8)) {
        return berth_recv_pooled(self->stream.handle, ticket, soak.pool);
    }
    allocate(item, soak_size(&in->random, TRANSFER_MAX));
    if (soak_one_in(&in->random, 3)) {
        soak_divide(&in->random, item->data, item->size, item->pieces);
        return berth_recvv(self->stream.handle, ticket, item->pieces, SOAK_PIECES);
    }
    return berth_recv(self->stream.handle, ticket, item->data, item->size);
}

static void receive_next(void *argument)
{
    transfer *item = argument;
    end *self = item->op.context;
    discard(item);
    if (is_client(self) && self->in.done == self->in.total) {
        finish_flow(self, &self->in);
    } else if (!soak_started(&item->op, start_receive(self, item))) {
        discard(item);
        soak_close(&self->stream);
    }
}

static void on_rested(soak_op *op, const berth_completion *completion)
{
    (void)completion;
    receive_next(transfer_of(op));
}

static void check_received(flow *in, transfer *item, const berth_completion *completion)
{
    size_t bytes = (size_t)completion->bytes;
    SOAK_CHECK((item->data == NULL) == (completion->buffer != NULL));
    SOAK_CHECK(bytes > 0 && bytes <= (item->data ? item->size : soak.pool_buffer_size));
    SOAK_CHECK(bytes <= in->total - in->done);
    item->pooled = completion->buffer;
    const void *data = item->data ? item->data : item->pooled;
    soak_verify(&item->op, data, bytes, in->origin + in->done);
    in->done += bytes;
    soak_add(&soak_total.bytes, bytes);
}

static void on_received(soak_op *op, const berth_completion *completion)
{
    end *self = op->context;
    flow *in = &self->in;
    transfer *item = transfer_of(op);
    if (completion->status == BERTH_OK) {
        check_received(in, item, completion);
    } else {
        SOAK_CHECK(completion->bytes == 0 && !completion->buffer);
    }
    if (completion->status == BERTH_OK || completion->status == BERTH_CANCELLED ||
        completion->status == BERTH_TIMED_OUT) {
        soak_dawdle(&in->random);
        bool rests = self->slow && soak_one_in(&in->random, 4);
        if (!rests || !soak_started(op, berth_timer(soak_load(&soak.port),
                                                    soak_owned(op, &self->stream, on_rested), op,
                                                    soak_delay(&in->random)))) {
            soak_somewhere(&in->random, receive_next, item);
        }
        return;
    }
    discard(item);
    /* The client's spare receives may see the server's reset. */
    bool expected = is_client(self) || completion->status == BERTH_END_OF_STREAM;
    if (expected && in->done == in->total) {
        finish_flow(self, in);
    } else {
        give_up(self, op, completion);
    }
}

static void meddle(end *self)
{
    soak_random *random = &self->meddler_random;
    flow *victim = &self->in;
    if (self->connection->doomed && soak_one_in(random, 3)) {
        atomic_store(&self->connection->broken, true);
        victim = &self->out;
        if (soak_one_in(random, 2)) {
            soak_close(&self->stream);
        }
    }
    transfer *item = &victim->transfers[soak_below(random, self->depth)];
    if (soak_one_in(random, 3)) { /* it is a timer while a slow reader rests */
        berth_status status =
            berth_timer_move(&item->op.ticket, soak_load(&item->op.id), soak_delay(random));
        SOAK_CHECK(!status || status == BERTH_NOT_PENDING || status == BERTH_INVALID_ARGUMENT);
    } else {
        soak_cancel(&item->op, &item->stale);
    }
}

static void on_meddler(soak_op *op, const berth_completion *completion)
{
    end *self = op->context;
    if (completion->status != BERTH_OK || self->meddlings_left == 0) {
        return;
    }
    self->meddlings_left--;
    meddle(self);
    soak_started(op, berth_timer(soak_load(&soak.port), soak_owned(op, &self->stream, on_meddler),
                                 op, soak_delay(&self->meddler_random)));
}

/* The first handler of an end. Only its own handlers can be sure that the handle is valid. */
static void on_kick(soak_op *op, const berth_completion *completion)
{
    end *self = op->context;
    (void)completion;
    soak_started(&self->meddler, berth_timer(soak_load(&soak.port),
                                             soak_owned(&self->meddler, &self->stream, on_meddler),
                                             &self->meddler, soak_delay(&self->meddler_random)));
    for (size_t i = 0; i < self->depth; i++) {
        receive_next(&self->in.transfers[i]);
        send_next(&self->out.transfers[i]);
    }
}

/* Nothing is sent until both ends exist, since an accept may skip a client that has left. */
static void arrive(connection *self)
{
    if (atomic_fetch_add(&self->arrived, 1) == 0) {
        return;
    }
    end *ends[] = {&self->client, &self->server};
    for (size_t i = 0; i < 2; i++) {
        soak_op *op = &ends[i]->kick;
        soak_started(op, berth_post(soak_load(&soak.port),
                                    soak_owned(op, &ends[i]->stream, on_kick), op, 0));
    }
}

static berth_status pass_in(void *state, berth_wire *wire, void *data, size_t size, size_t *count)
{
    (void)state;
    berth_buffer input = berth_wire_input(wire);
    *count = input.size < size ? input.size : size;
    if (*count) {
        memcpy(data, input.data, *count);
    }
    return berth_wire_consume(wire, *count);
}

static berth_status pass_out(void *state, berth_wire *wire, const void *data, size_t size)
{
    (void)state;
    return berth_wire_write(wire, data, size);
}

static void set_up_stream(end *self, berth_handle *opened)
{
    static const berth_layer layer = {.size = sizeof layer, .read = pass_in, .write = pass_out};
    for (size_t i = 0; i < self->layers; i++) {
        berth_handle *layered = NULL;
        opened =
            soak_made(berth_layer_open(opened, &layer, NULL, NULL, &layered)) ? layered : opened;
    }
    soak_attach(&self->stream, opened);
    self->stream.broken = &self->connection->broken;
    if (self->depth > 1) {
        soak_serialize(&self->stream, NULL, &self->serial);
    }
    if (self->connection->transport != TCP) {
        return;
    }
    SOAK_CHECK(berth_set_option(opened, BERTH_OPTION_NO_DELAY, 1) == BERTH_OK);
    if (soak_one_in(&self->out.random, 2)) {
        SOAK_CHECK(berth_set_option(opened, BERTH_OPTION_SEND_BUFFER, 16384) == BERTH_OK);
    }
    /* Most connections end with a reset, or hours of them would use up the system's ports. */
    if (!is_client(self) && !self->connection->lingers) {
        SOAK_CHECK(berth_set_option(opened, BERTH_OPTION_RESET_ON_CLOSE, 1) == BERTH_OK);
    }
}

static void on_opened(soak_op *op, const berth_completion *completion)
{
    end *self = op->context;
    if (!is_client(self)) {
        soak_close(&self->connection->listener);
    }
    if (completion->status != BERTH_OK && soak_load(&soak.stopping)) {
        SOAK_CHECK(!completion->opened);
        return;
    }
    soak_expect(op, completion, BERTH_OK);
    if (!self->stream.handle) {
        set_up_stream(self, completion->opened);
    }
    arrive(self->connection);
}

static bool accept_from(connection *self, berth_handle *listener)
{
    soak_op *op = &self->server.opening;
    soak_attach(&self->listener, listener);
    return soak_started(op, berth_accept(listener, soak_on(op, &self->listener, on_opened)));
}

static void open_tcp(connection *self, berth_port *port)
{
    berth_address address;
    berth_handle *handle = NULL;
    SOAK_CHECK(berth_address_parse("127.0.0.1", 0, &address) == BERTH_OK);
    if (!soak_made(berth_tcp_listen(port, &address, &handle))) {
        return;
    }
    SOAK_CHECK(berth_local_address(handle, &address) == BERTH_OK);
    if (!accept_from(self, handle)) {
        return;
    }
    soak_op *op = &self->client.opening;
    if (self->client.layers || soak_one_in(&self->actor.random, 3)) {
        soak_started(op, berth_connect_host(port, soak_owned(op, NULL, on_opened), op, "127.0.0.1",
                                            address.port));
    } else if (soak_made(berth_tcp_open(port, BERTH_IPV4, &handle))) {
        set_up_stream(&self->client, handle);
        soak_started(op,
                     berth_connect(handle, soak_on(op, &self->client.stream, on_opened), &address));
    }
}

static void open_local(connection *self, berth_port *port)
{
    char name[BERTH_LOCAL_NAME_MAX];
    snprintf(name, sizeof name, "berth-soak-%" PRIu64 "-%" PRIu64, berth_thread_id(), berth_now());
    berth_handle *listener = NULL;
    if (soak_made(berth_local_listen(port, name, &listener)) && accept_from(self, listener)) {
        soak_op *op = &self->client.opening;
        soak_started(op, berth_local_connect(port, soak_owned(op, NULL, on_opened), op, name));
    }
}

static void on_relayed(soak_op *op, const berth_completion *completion)
{
    connection *self = op->context;
    if (!atomic_load(&self->broken) && !soak_load(&soak.stopping)) {
        soak_expect(op, completion, BERTH_OK);
        SOAK_CHECK(completion->bytes == self->client.out.total);
    }
    soak_close(&self->relay_to);
    soak_close(&self->relay_from);
}

/* Gives the reading end of a second pipe, to which the first is relayed. */
static berth_handle *relay_on(connection *self, berth_port *port, berth_handle *from)
{
    berth_handle *reader = NULL;
    berth_handle *to = NULL;
    if (!soak_made(berth_pipe_open(port, &reader, &to))) {
        return from;
    }
    soak_attach(&self->relay_from, from);
    soak_attach(&self->relay_to, to);
    soak_op *op = &self->relay;
    soak_started(op,
                 berth_relay(from, soak_on(op, &self->relay_from, on_relayed), to, BERTH_FOREVER));
    return reader;
}

static void open_pipe(connection *self, berth_port *port)
{
    berth_handle *reader = NULL;
    berth_handle *writer = NULL;
    if (soak_made(berth_pipe_open(port, &reader, &writer))) {
        set_up_stream(&self->client, writer);
        set_up_stream(&self->server,
                      soak_one_in(&self->actor.random, 2) ? relay_on(self, port, reader) : reader);
        arrive(self);
        arrive(self);
    }
}

static void plan_end(connection *self, end *planned, const char *const names[4])
{
    soak_actor *actor = &self->actor;
    planned->connection = self;
    planned->depth =
        1 + soak_below(&actor->random, 2) * (1 + soak_below(&actor->random, DEPTH_MAX - 1));
    planned->layers = soak_one_in(&actor->random, 3) ? 1 + soak_below(&actor->random, 2) : 0;
    planned->slow = soak_one_in(&actor->random, 4);
    planned->pooled = soak_one_in(&actor->random, 3);
    planned->meddlings_left = soak_below(&actor->random, 12);
    planned->meddler_random = soak_split(&actor->random);
    planned->in.random = soak_split(&actor->random);
    planned->out.random = soak_split(&actor->random);
    soak_store(&planned->flows_left, 2);
    soak_enrol_handle(actor, &planned->stream, names[0]);
    soak_enrol(actor, &planned->opening, names[1], planned);
    soak_enrol(actor, &planned->kick, "first post", planned);
    soak_enrol(actor, &planned->meddler, "meddler's timer", planned);
    soak_enrol(actor, &planned->half_close, "half-close", planned);
    for (size_t i = 0; i < DEPTH_MAX; i++) {
        soak_enrol(actor, &planned->out.transfers[i].op, names[2], planned);
        soak_enrol(actor, &planned->in.transfers[i].op, names[3], planned);
    }
}

static void plan_flow(soak_random *random, flow *out, flow *in)
{
    out->total = in->total = soak_one_in(random, 2) ? soak_size(random, SOAK_PATTERN_SIZE)
                                                    : soak_below(random, SOAK_PATTERN_SIZE);
    out->origin = in->origin = soak_below(random, SOAK_PATTERN_SIZE - out->total + 1);
}

static void begin(soak_actor *actor)
{
    static const char *const client_names[] = {"client's close", "connect", "client's send",
                                               "client's receive"};
    static const char *const server_names[] = {"server's close", "accept", "server's send",
                                               "server's receive"};
    static void (*const open[])(connection *, berth_port *) = {open_tcp, open_local, open_pipe};
    connection *self = (connection *)actor;
    soak_random *random = &actor->random;
    berth_port *port = soak_load(&soak.port);
    self->transport = soak_one_in(random, 2) ? TCP : soak_one_in(random, 2) ? LOCAL : PIPE;
    bool two_way = self->transport != PIPE && !soak_one_in(random, 4);
    bool can_half_close =
        self->transport == TCP ||
        (self->transport == LOCAL && berth_port_has(port, BERTH_TRAIT_LOCAL_HALF_CLOSE));
    self->doomed = soak_one_in(random, 4);
    self->drains = !two_way && soak_one_in(random, 2);
    self->half_closes = can_half_close && !self->drains && soak_one_in(random, 2);
    self->lingers = soak_one_in(random, 32);
    soak_enrol_handle(actor, &self->listener, "listener's close");
    soak_enrol_handle(actor, &self->relay_from, "close of the relay's source");
    soak_enrol_handle(actor, &self->relay_to, "close of the relay's target");
    soak_enrol(actor, &self->relay, "relay", self);
    plan_end(self, &self->client, client_names);
    plan_end(self, &self->server, server_names);
    plan_flow(random, &self->client.out, &self->server.in);
    if (two_way) {
        plan_flow(random, &self->server.out, &self->client.in);
    }
    open[self->transport](self, port);
}

static void audit_flow(const connection *self, const flow *out, const flow *in)
{
    SOAK_CHECK(in->done <= out->done || out->uncounted);
    if (!atomic_load(&self->broken) && !soak_load(&soak.stopping)) {
        SOAK_CHECK(out->done == out->total && in->done == in->total);
    }
}

static void audit(soak_actor *actor)
{
    const connection *self = (connection *)actor;
    audit_flow(self, &self->client.out, &self->server.in);
    audit_flow(self, &self->server.out, &self->client.in);
}

const soak_kind soak_connection = {"connection", sizeof(connection), begin, audit};
