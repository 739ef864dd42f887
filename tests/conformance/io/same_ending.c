/* A program written for TCP works unchanged on a layered stream: one seeded program gives its peer
 * the same bytes and the same ending on a bare connection, and under one layer or two. The peer is
 * on a port of its own, and reads only once the program is ending. The tests of berth-tls run these
 * with TLS for the layer. */
#include "probes.h"
#include "scratch.h"

#include <stdlib.h>
#include <string.h>

/* Frames of a length and that many bytes. A length of 0 is chatter, which the reader of each frame
 * sends back as a ticket or a ping might be, and END is the end mark. */
enum { FRAME_MAX = 254, END = 255 };

static bool chatters;

static berth_status read_frames(void *state, berth_wire *wire, void *data, size_t size,
                                size_t *count)
{
    uint8_t *left = state;
    berth_buffer input = berth_wire_input(wire);
    for (; input.size && !*left; input = berth_wire_input(wire)) {
        *left = *(uint8_t *)input.data;
        CHECK_OK(berth_wire_consume(wire, 1));
        if (*left == END)
            return BERTH_END_OF_STREAM;
        if (*left && *left < FRAME_MAX && chatters)
            CHECK_OK(berth_wire_write(wire, "", 1));
    }
    size = size < *left ? size : *left;
    *count = size < input.size ? size : input.size;
    if (*count)
        memcpy(data, input.data, *count);
    *left -= (uint8_t)*count;
    return berth_wire_consume(wire, *count);
}

static berth_status write_frames(void *state, berth_wire *wire, const void *data, size_t size)
{
    (void)state;
    for (size_t at = 0; at < size; at += FRAME_MAX) {
        uint8_t length = size - at < FRAME_MAX ? (uint8_t)(size - at) : FRAME_MAX;
        CHECK_OK(berth_wire_write(wire, &length, 1));
        CHECK_OK(berth_wire_write(wire, (const char *)data + at, length));
    }
    return BERTH_OK;
}

static berth_status write_end(void *state, berth_wire *wire)
{
    (void)state;
    return berth_wire_write(wire, &(uint8_t){END}, 1);
}

static const berth_layer framing = {sizeof framing, NULL,      read_frames,
                                    write_frames,   write_end, free};

static void add_layer(struct link *link)
{
#if LINKS_HAVE_TLS
    (void)framing;
    link_cover(link);
#else
    CHECK_OK(berth_layer_open(link->writer, &framing, zeros(1), NULL, &link->writer));
    CHECK_OK(berth_layer_open(link->reader, &framing, zeros(1), NULL, &link->reader));
#endif
}

enum ending { CLOSE, CLOSE_UNSEEN, DRAIN, HALF_CLOSE, SHUT_DOWN, DESTROY, CLOSE_IN_BURST, ENDINGS };

enum { SENDS = 12, LARGEST = 40000, BURST = 5, BURST_SIZE = 20 };

struct program {
    struct link link;
    uint64_t seed;
    enum ending ending;
    berth_handle *file;
    char data[SENDS * LARGEST + BURST * BURST_SIZE];
    uint64_t sent;
    struct op sends[SENDS + BURST], kick, close;
    berth_writer writer;
    struct latch ending_begun;
};

static uint32_t below(struct program *self, uint32_t bound)
{
    self->seed = self->seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(self->seed >> 33) % bound;
}

static void send_something(struct program *self, struct op *op)
{
    berth_handle *stream = self->link.writer;
    size_t size = 1 + below(self, below(self, 3) ? LARGEST : 50);
    char *data = self->data + self->sent;
    switch (below(self, 4)) {
    case 0:
        CHECK_OK(berth_send_copy(stream, data, size));
        AWAIT_OK(op, berth_wait_queued_below(stream, op_ticket(op), 1));
        break;
    case 1:
        AWAIT_OK(op, berth_send_file(stream, op_ticket(op), data, 1, self->file, self->sent + 1,
                                     size - 1));
        break;
    case 2:
        CHECK_OK(berth_writer_write(&self->writer, data, size));
        AWAIT_OK(op, berth_writer_flush(&self->writer, op_ticket(op)));
        break;
    default:
        AWAIT_OK(op, berth_send(stream, op_ticket(op), data, size));
    }
    self->sent += size;
}

static void send_burst_and_close(const berth_completion *done)
{
    struct program *self = done->key;
    for (size_t i = 0; i < BURST; i++, self->sent += BURST_SIZE)
        CHECK_OK(berth_send(self->link.writer, op_ticket(&self->sends[SENDS + i]),
                            self->data + self->sent, BURST_SIZE));
    CHECK_OK(berth_close(self->link.writer, op_ticket(&self->close)));
}

static void end_program(void *argument)
{
    struct program *self = argument;
    berth_handle *stream = self->link.writer;
    berth_ticket *ticket = op_ticket(&self->close);
    latch_raise(&self->ending_begun);
    if (self->ending == SHUT_DOWN)
        berth_port_shutdown(self->link.port);
    if (self->ending == CLOSE || self->ending == CLOSE_UNSEEN || self->ending == SHUT_DOWN)
        CHECK_OK(berth_close(stream, self->ending == CLOSE_UNSEEN ? NULL : ticket));
    if (self->ending == DRAIN)
        CHECK_OK(berth_close_draining(stream, ticket, AN_HOUR));
    if (self->ending == HALF_CLOSE)
        CHECK_OK(berth_half_close(stream, ticket));
    if (self->ending == CLOSE_IN_BURST) {
        berth_ticket_init(&self->kick.ticket, send_burst_and_close);
        CHECK_OK(berth_post(self->link.port, &self->kick.ticket, self, 0));
    }
    if (self->ending != CLOSE_UNSEEN && self->ending != DESTROY && self->ending != SHUT_DOWN)
        CHECK_OK(op_await(&self->close).status);
    CHECK_OK(berth_port_destroy(self->link.port));
    CHECK(self->ending != SHUT_DOWN || !op_await(&self->close).status);
}

/* The system takes all that the program sends, and can deliver only a little of it. */
static struct link connect_ports(berth_port *own, berth_port *peers)
{
    berth_address address;
    berth_handle *listener = tcp_listener_open(peers, &address);
    CHECK_OK(berth_set_option(listener, BERTH_OPTION_RECV_BUFFER, 16384));
    struct link link = {own, tcp_connect(own, &address), NULL};
    link.reader = accept_one(listener);
    CHECK_OK(berth_set_option(link.writer, BERTH_OPTION_SEND_BUFFER, 1 << 20));
    return link;
}

/* Gives how many bytes the peer got before a clean end. */
static uint64_t run(uint64_t seed, unsigned layers)
{
    struct program *self = zeros(sizeof *self);
    struct op op = {0};
    berth_port *peers = port_with_workers(1);
    self->seed = seed;
    self->ending = (enum ending)(seed % ENDINGS);
    self->link = connect_ports(port_with_workers(1 + below(self, 2)), peers);
    if (!berth_port_has(peers, BERTH_TRAIT_INLINE_SENDS) && self->ending == CLOSE_IN_BURST)
        self->ending = CLOSE;
    for (unsigned i = 0; i < layers; i++)
        add_layer(&self->link);
    self->file = nameless_file(self->link.port, sizeof self->data);
    traffic_write(self->data, sizeof self->data, 0);
    CHECK_OK(berth_writer_init(&self->writer, self->link.writer, LARGEST));
    if (below(self, 2))
        check_carries(self->link.reader, self->link.writer);
    for (size_t i = 0, count = below(self, SENDS); i <= count; i++)
        send_something(self, &self->sends[i]);
    bool peer_ends_first = !below(self, 3);
    if (peer_ends_first)
        AWAIT_OK(&op, berth_half_close(self->link.reader, op_ticket(&op)));

    struct thread *ender = thread_start(end_program, self);
    LATCH_AWAIT(&self->ending_begun, 1);
    settle();
    uint64_t received = traffic_receive_to_end(self->link.reader, 0);
    CHECK_OK(berth_port_destroy(peers));
    thread_join(ender);
    CHECK_EQ(received, self->sent);
    free(self);
    return received;
}

static void compare(enum ending ending)
{
    chatters = !lack_of(DELIVERY_FIGURES);
    for (uint64_t round = 0; round < (calls_are_slow() ? 2U : 5U); round++) {
        uint64_t seed = round * ENDINGS + ending;
        uint64_t bare = run(seed, 0);
        CHECK_EQ(run(seed, 1), bare);
        CHECK_EQ(run(seed, 2), bare);
    }
}

TEST_CALLING(same_ending, after_a_close, compare(CLOSE))
TEST_CALLING(same_ending, after_a_close_with_no_ticket_and_a_destroy, compare(CLOSE_UNSEEN))
TEST_CALLING(same_ending, after_a_draining_close, compare(DRAIN))
TEST_CALLING(same_ending, after_a_half_close_and_a_destroy, compare(HALF_CLOSE))
TEST_CALLING(same_ending, after_a_shutdown_and_a_close, compare(SHUT_DOWN))
TEST_CALLING(same_ending, after_a_destroy_alone, compare(DESTROY))
TEST_CALLING(same_ending, after_a_close_that_ends_a_burst, compare(CLOSE_IN_BURST))

/* The peer pauses for longer than a bare draining close would wait, and then speaks. */
static void close_on_a_stalled_peer(berth_time timeout, bool reads_in_the_end)
{
    enum { SIZE = 150000 };
    need_behaviour(DELIVERY_FIGURES);
    berth_port *port = port_with_workers(1);
    struct link link = connect_ports(port, port);
    struct op close = {0};
    chatters = true;
    add_layer(&link);
    send_traffic(link.writer, SIZE, 0);
    berth_time start = berth_now();
    CHECK_OK(timeout ? berth_close_draining(link.writer, op_ticket(&close), timeout)
                     : berth_close(link.writer, op_ticket(&close)));
    if (reads_in_the_end) {
        CHECK(!latch_wait(&close.completions, 1, 2500));
        CHECK_EQ(traffic_receive_to_end(link.reader, 0), SIZE);
    }
    CHECK_STATUS(op_await(&close).status, reads_in_the_end ? BERTH_OK : BERTH_TIMED_OUT);
    CHECK(reads_in_the_end || berth_now() - start >= (timeout ? timeout : 5 * BERTH_SECOND));
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(same_ending, draining_close_waits_out_a_pause, close_on_a_stalled_peer(AN_HOUR, true))
TEST_CALLING(same_ending, draining_close_that_gives_up_says_so,
             close_on_a_stalled_peer(50 * BERTH_MILLISECOND, false))
TEST_CALLING(same_ending, close_that_gives_up_says_so, close_on_a_stalled_peer(0, false))

TEST(same_ending, close_after_a_failed_send_and_a_half_close_says_that_it_gives_up)
{
    need_behaviour(DELIVERY_FIGURES);
    berth_port *port = port_with_workers(1);
    struct link link = connect_ports(port, port);
    struct op op = {0};
    add_layer(&link);
    send_traffic(link.writer, 150000, 0);
    berth_handle *file = nameless_file(port, 10);
    AWAIT_STATUS(&op, berth_send_file(link.writer, op_ticket(&op), NULL, 0, file, 0, 11),
                 BERTH_END_OF_STREAM);
    AWAIT_OK(&op, berth_half_close(link.writer, op_ticket(&op)));
    AWAIT_STATUS(&op, berth_close_draining(link.writer, op_ticket(&op), 50 * BERTH_MILLISECOND),
                 BERTH_TIMED_OUT);
    CHECK_OK(berth_port_destroy(port));
}

struct blocker {
    struct hold hold;
    berth_handle *stream;
};

static void send_two_and_block(struct hold *hold)
{
    static berth_ticket tickets[2];
    static char data[8];
    traffic_write(data, sizeof data, 0);
    berth_handle *stream = BERTH_CONTAINER_OF(hold, struct blocker, hold)->stream;
    CHECK_OK(berth_send(stream, &tickets[0], data, 4));
    CHECK_OK(berth_send(stream, &tickets[1], data + 4, 4));
}

/* More streams have input than any pool of the port's has buffers. */
TEST(same_ending, blocked_serial_context_holds_up_no_send_and_no_other_stream)
{
    enum { CROWD = 600 };
    static struct link links[CROWD];
    static struct op receives[CROWD];
    static berth_reader readers[CROWD];
    static struct blocker blocker = {.hold = {.manner = HINTED, .first = send_two_and_block}};
    size_t count = LINKS_HAVE_TLS || calls_are_slow() ? 20 : CROWD;
    if (!allow_descriptors(2 * CROWD + 100))
        SKIP("the system allows too few descriptors");
    berth_port *port = port_with_workers(2);
    berth_handle *group = group_open(port);
    CHECK_OK(berth_handle_serialize(group, NULL));
    for (size_t i = 0; i < count; i++) {
        struct tcp_pair pair = tcp_pair_open(port);
        links[i] = (struct link){port, pair.client, pair.server};
        CHECK_OK(i ? berth_handle_serialize(pair.server, group) : BERTH_OK);
        add_layer(&links[i]);
        CHECK_OK(berth_reader_init(&readers[i], links[i].reader, NULL));
        CHECK_OK(berth_reader_read_exact(&readers[i], op_ticket(&receives[i]), 1));
    }
    blocker.stream = links[1].reader;
    CHECK_OK(berth_post(port, berth_with_owner(hold_ticket(&blocker.hold), group), &blocker, 0));
    receive_traffic(links[1].writer, 8, 0);
    for (size_t i = count; i--;)
        send_traffic(links[i].writer, 1, 0);
    CHECK_OK(op_await(&receives[0]).status);
    CHECK(!op_done(&receives[1]));
    hold_release(&blocker.hold);
    for (size_t i = 0; i < count; i++) {
        CHECK(!i || !op_await(&receives[i]).status);
        CHECK_OK(berth_reader_clear(&readers[i]));
    }
    CHECK_OK(berth_port_destroy(port));
}
