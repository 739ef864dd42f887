/* Relays, between every kind of stream. */
#include "probes.h"
#include "scratch.h"

#include <stdlib.h>

/* What `in.writer` sends, a relay from `in.reader` to `out.writer` takes to `out.reader`. */
struct route {
    struct link in, out;
    struct op relay;
};

static void route_start(struct route *route, berth_time idle_timeout)
{
    CHECK_OK(
        berth_relay(route->in.reader, op_ticket(&route->relay), route->out.writer, idle_timeout));
}

static berth_status read_inverted(void *state, berth_wire *wire, void *data, size_t size,
                                  size_t *count)
{
    (void)state;
    berth_buffer input = berth_wire_input(wire);
    *count = size < input.size ? size : input.size;
    for (size_t i = 0; i < *count; i++)
        ((uint8_t *)data)[i] = (uint8_t) ~((uint8_t *)input.data)[i];
    return berth_wire_consume(wire, *count);
}

static berth_status write_inverted(void *state, berth_wire *wire, const void *data, size_t size)
{
    (void)state;
    uint8_t inverted[BERTH_LAYER_WRITE_MAX];
    for (size_t i = 0; i < size; i++)
        inverted[i] = (uint8_t) ~((const uint8_t *)data)[i];
    return berth_wire_write(wire, inverted, size);
}

static const berth_layer inversion = {
    .size = sizeof inversion, .read = read_inverted, .write = write_inverted};

static void cover(struct link *link)
{
    CHECK_OK(berth_layer_open(link->writer, &inversion, NULL, NULL, &link->writer));
    CHECK_OK(berth_layer_open(link->reader, &inversion, NULL, NULL, &link->reader));
}

/* Only one side has a layer, so bytes that went round it would arrive inverted. */
static void route_run_layered(void (*body)(struct route *), bool in)
{
    berth_port *port = port_with_workers(SEVERAL_WORKERS);
    struct route route = {.in = link_open(port, TCP), .out = link_open(port, TCP)};
    cover(in ? &route.in : &route.out);
    body(&route);
    CHECK_OK(berth_port_destroy(port));
}

static void route_run(void (*body)(struct route *), enum transport in, enum transport out,
                      unsigned workers)
{
    berth_port *port = port_with_workers(workers);
    struct route route = {.in = link_open(port, in), .out = link_open(port, out)};
    body(&route);
    CHECK_OK(berth_port_destroy(port));
}

#define ROUTE_CASE(name, suffix, in, out, workers)                                                 \
    TEST_CALLING(relay, name##suffix, route_run(name, in, out, workers))

#define TEST_WITH_TCP(name)                                                                        \
    static void name(struct route *route);                                                         \
    ROUTE_CASE(name, __tcp, TCP, TCP, SEVERAL_WORKERS)                                             \
    static void name(struct route *route)

#define TEST_WITH_LOCAL_TARGET(name)                                                               \
    static void name(struct route *route);                                                         \
    ROUTE_CASE(name, __tcp_to_local, TCP, LOCAL, SEVERAL_WORKERS)                                  \
    static void name(struct route *route)

#define TEST_WITH_ROUTES(name)                                                                     \
    static void name(struct route *route);                                                         \
    ROUTE_CASE(name, __tcp_one_worker, TCP, TCP, 1)                                                \
    ROUTE_CASE(name, __local_to_pipe, LOCAL, PIPE, SEVERAL_WORKERS)                                \
    ROUTE_CASE(name, __pipe_to_local, PIPE, LOCAL, SEVERAL_WORKERS)                                \
    TEST_CALLING(relay, name##__from_layer, route_run_layered(name, true))                         \
    TEST_CALLING(relay, name##__to_layer, route_run_layered(name, false))                          \
    TEST_WITH_TCP(name)

static void pass_traffic(struct route *route, size_t size, uint64_t offset)
{
    struct op send = {0};
    void *data = traffic_make(size, offset);
    CHECK_OK(berth_send(route->in.writer, op_ticket(&send), data, size));
    receive_traffic(route->out.reader, size, offset);
    CHECK_OK(op_await(&send).status);
    free(data);
}

static void check_result(struct route *route, berth_status status, uint64_t bytes)
{
    CHECK_STATUS(op_await(&route->relay).status, status);
    CHECK_EQ(route->relay.result.bytes, bytes);
}

/* The reader can have the last piece before its sender is told that it went. A stop would then find
 * the send under way, so this waits for an empty one behind it. */
static void pass_and_rest(struct route *route, size_t size, uint64_t offset)
{
    struct op op = {0};
    pass_traffic(route, size, offset);
    AWAIT_OK(&op, berth_send(route->out.writer, op_ticket(&op), NULL, 0));
}

/* Sends more than fits in the route, whose source is a TCP connection. */
static void overfill(struct route *route, struct stuck_send *send)
{
    berth_set_option(route->out.writer, BERTH_OPTION_SEND_BUFFER, 65536);
    CHECK_OK(berth_set_option(route->in.reader, BERTH_OPTION_RECV_BUFFER, 262144));
    stuck_send_start(route->in.writer, send);
}

/* A TCP target may yet take more: after 200 ms or longer, its sender fills a window that was too
 * small for a whole segment. So a test that needs the piece to stay unsent has a local target. */
static bool waits_to_send(struct route *route)
{
    uint64_t left = berth_handle_queued_bytes(route->out.writer);
    uint64_t unsent = berth_handle_queued_bytes(route->in.writer);
    sleep_ms(100);
    return left && port_stats(route->in.port).io.idle == SEVERAL_WORKERS &&
           left == berth_handle_queued_bytes(route->out.writer) &&
           unsent == berth_handle_queued_bytes(route->in.writer);
}

static void stall(struct route *route, struct stuck_send *send)
{
    overfill(route, send);
    for (berth_time end = berth_now() + PATIENCE; !waits_to_send(route);)
        CHECK(berth_now() < end);
}

static void end_stall(struct route *route, struct stuck_send *send)
{
    close_and_wait(route->in.writer);
    op_await(&send->op);
    free(send->data);
}

/* What the reader gets is the start of the stream, and as much as the relay has counted. */
static void check_counted(struct route *route)
{
    uint64_t arrived = traffic_receive_to_end(route->out.reader, 0);
    if (route->relay.result.bytes == BERTH_BYTES_UNKNOWN)
        CHECK(!berth_port_has(route->in.port, BERTH_TRAIT_EXACT_CUT_SENDS));
    else
        CHECK_EQ(arrived, route->relay.result.bytes);
}

TEST_WITH_ROUTES(moves_everything_and_leaves_the_target_open)
{
    CHECK_OK(berth_handle_set_key(route->in.reader, route));
    route_start(route, BERTH_FOREVER);
    pass_traffic(route, 1, 0);
    pass_traffic(route, 3 * MIB, 1);
    for (uint64_t i = 0; i < 10; i++)
        pass_traffic(route, 10, 1 + 3 * MIB + 10 * i);
    CHECK(!op_done(&route->relay));
    close_and_wait(route->in.writer);
    check_result(route, BERTH_OK, 3 * MIB + 101);
    CHECK(route->relay.result.key == route && route->relay.result.handle == route->in.reader);
    CHECK(!route->relay.result.buffer && !route->relay.result.opened);
    check_carries(route->out.writer, route->out.reader);
}

TEST_WITH_ROUTES(cancel_while_waiting_for_input_loses_nothing)
{
    for (uint64_t offset = 0; offset < MIB; offset += MIB / 2) {
        route_start(route, AN_HOUR);
        pass_and_rest(route, MIB / 2, offset);
        CHECK_OK(op_cancel(&route->relay));
        check_result(route, BERTH_CANCELLED, MIB / 2);
    }
    check_carries(route->in.writer, route->in.reader);
    check_carries(route->out.writer, route->out.reader);
}

TEST_WITH_ROUTES(close_of_the_source_cancels_it)
{
    route_start(route, BERTH_FOREVER);
    pass_and_rest(route, 100, 0);
    close_and_wait(route->in.reader);
    CHECK(op_done(&route->relay));
    check_result(route, BERTH_CANCELLED, 100);
    check_carries(route->out.writer, route->out.reader);
}

TEST_WITH_ROUTES(close_of_the_target_cancels_it)
{
    route_start(route, BERTH_FOREVER);
    pass_and_rest(route, 100, 0);
    close_and_wait(route->out.writer);
    check_result(route, BERTH_CANCELLED, 100);
    check_carries(route->in.writer, route->in.reader);
}

TEST_WITH_ROUTES(idle_timeout_comes_no_earlier_and_loses_nothing)
{
    berth_time began = berth_now();
    route_start(route, 30 * BERTH_MILLISECOND);
    check_result(route, BERTH_TIMED_OUT, 0);
    CHECK_GE(berth_now() - began, 30 * BERTH_MILLISECOND);
    check_carries(route->in.writer, route->in.reader);
    check_carries(route->out.writer, route->out.reader);
}

TEST_WITH_TCP(deadline_ends_it)
{
    berth_ticket *ticket = berth_with_timeout(op_ticket(&route->relay), BERTH_MILLISECOND);
    CHECK_OK(berth_relay(route->in.reader, ticket, route->out.writer, AN_HOUR));
    check_result(route, BERTH_TIMED_OUT, 0);
}

TEST_WITH_TCP(shutdown_cancels_it)
{
    route_start(route, AN_HOUR);
    berth_port_shutdown(route->in.port);
    check_result(route, BERTH_CANCELLED, 0);
    CHECK_STATUS(berth_relay(route->in.reader, op_ticket(&route->relay), route->out.writer, 1),
                 BERTH_SHUT_DOWN);
}

/* On a slow machine the traffic may come too late, but a timeout must never come too early. */
static void check_traffic_postpones(struct route *route, struct op *timed, bool ends)
{
    const berth_time idle = 200 * BERTH_MILLISECOND;
    berth_time last = berth_now();
    if (timed == &route->relay) {
        route_start(route, idle);
    } else {
        CHECK_OK(berth_relay(route->out.writer, op_ticket(timed), route->in.reader, idle));
        route_start(route, BERTH_FOREVER);
    }
    for (uint64_t i = 0; i < 12 && !op_done(timed); i++) {
        berth_time sent = berth_now();
        send_traffic(route->in.writer, 1, i);
        sleep_ms(25);
        last = berth_now() < last + idle ? sent : last;
    }
    struct op op = {0};
    if (ends)
        AWAIT_OK(&op, berth_half_close(route->in.writer, op_ticket(&op)));
    CHECK_STATUS(op_await(timed).status, BERTH_TIMED_OUT);
    CHECK_GE(berth_now(), last + idle);
}

TEST_WITH_TCP(traffic_postpones_the_idle_timeout)
{
    check_traffic_postpones(route, &route->relay, false);
}

TEST_WITH_TCP(opposite_traffic_postpones_the_idle_timeout)
{
    static struct op back;
    check_traffic_postpones(route, &back, false);
    op_cancel(&route->relay);
    op_await(&route->relay);
}

TEST_WITH_TCP(opposite_traffic_counts_after_its_relay_has_ended)
{
    static struct op back;
    check_traffic_postpones(route, &back, true);
    CHECK_OK(op_await(&route->relay).status);
}

TEST_WITH_TCP(slow_reader_slows_the_sender_and_gets_everything)
{
    struct stuck_send send = {0};
    route_start(route, BERTH_FOREVER);
    stall(route, &send);
    receive_traffic(route->out.reader, (size_t)send.offset + STUCK_SEND_SIZE, 0);
    end_stall(route, &send);
    check_result(route, BERTH_OK, send.offset + STUCK_SEND_SIZE);
}

static void check_stalled_stop(struct route *route, bool by_closing)
{
    struct stuck_send send = {0};
    struct op op = {0};
    route_start(route, BERTH_FOREVER);
    stall(route, &send);
    if (by_closing)
        close_and_wait(route->in.reader);
    else
        CHECK_OK(op_cancel(&route->relay));
    CHECK_STATUS(op_await(&route->relay).status, BERTH_STREAM_BROKEN);
    CHECK_EQ(berth_handle_queued_bytes(route->out.writer), 0);
    AWAIT_STATUS(&op, berth_send(route->out.writer, op_ticket(&op), "x", 1), BERTH_STREAM_BROKEN);
    close_and_wait(route->out.writer);
    check_counted(route);
    end_stall(route, &send);
}

TEST_WITH_LOCAL_TARGET(cancel_that_drops_bytes_says_so)
{
    check_stalled_stop(route, false);
}

/* The piece follows bulk traffic, so it may be spliced, and waits behind a send that cannot end.
 * The second route gets its buffer or pipe, which must have none of its bytes. */
TEST_WITH_TCP(dropped_piece_reaches_no_other_route)
{
    struct stuck_send ahead = {.offset = MIB}, send = {0};
    CHECK_OK(berth_set_option(route->out.reader, BERTH_OPTION_RECV_BUFFER, 131072));
    route_start(route, BERTH_FOREVER);
    pass_and_rest(route, MIB, 0);
    stuck_send_start(route->out.writer, &ahead);
    stall(route, &send);
    CHECK_OK(op_cancel(&route->relay));
    check_result(route, BERTH_STREAM_BROKEN, MIB);
    receive_traffic(route->out.reader, (size_t)ahead.offset + STUCK_SEND_SIZE - MIB, MIB);
    CHECK_OK(op_await(&ahead.op).status);
    free(ahead.data);
    close_and_wait(route->out.writer);
    check_ended(route->out.reader);
    end_stall(route, &send);
    struct route next = {.in = link_open(route->in.port, TCP),
                         .out = link_open(route->in.port, TCP)};
    route_start(&next, BERTH_FOREVER);
    pass_traffic(&next, MIB, 77);
    close_and_wait(next.in.writer);
    check_result(&next, BERTH_OK, MIB);
}

TEST_WITH_LOCAL_TARGET(close_of_the_source_that_drops_bytes_says_so)
{
    check_stalled_stop(route, true);
}

TEST_WITH_LOCAL_TARGET(close_of_the_target_that_drops_bytes_says_so)
{
    struct stuck_send send = {0};
    route_start(route, BERTH_FOREVER);
    stall(route, &send);
    close_and_wait(route->out.writer);
    CHECK_STATUS(op_await(&route->relay).status, BERTH_STREAM_BROKEN);
    check_counted(route);
    end_stall(route, &send);
}

/* A slow machine may time it out between two pieces, which loses nothing. */
TEST_WITH_TCP(idle_timeout_ends_a_stalled_send)
{
    struct stuck_send send = {0};
    berth_time idle = (50 + SEND_REST_MS) * BERTH_MILLISECOND;
    route_start(route, idle);
    overfill(route, &send);
    for (int again = 0; op_await(&route->relay).status == BERTH_TIMED_OUT; again++) {
        CHECK_LE(again, 100);
        route_start(route, idle);
    }
    CHECK_STATUS(route->relay.result.status, BERTH_STREAM_BROKEN);
    end_stall(route, &send);
}

TEST_WITH_TCP(draining_close_of_the_target_finishes_the_piece)
{
    struct stuck_send send = {0};
    struct op closing = {0};
    route_start(route, BERTH_FOREVER);
    stall(route, &send);
    CHECK_OK(berth_close_draining(route->out.writer, op_ticket(&closing), AN_HOUR));
    uint64_t arrived = traffic_receive_to_end(route->out.reader, 0);
    check_result(route, BERTH_CANCELLED, arrived);
    receive_traffic(route->in.reader, 1000, arrived);
    close_and_wait(route->out.reader);
    op_await(&closing);
    end_stall(route, &send);
}

static void drain_handle(const berth_completion *completion)
{
    CHECK_OK(berth_close_draining(completion->handle, NULL, AN_HOUR));
}

/* The close comes from the handler of the send before the relay's piece. So the relay hears that
 * its piece went before it hears of the close, and more input is waiting by then. */
static void takes_no_more_for_a_target_that_is_closing(struct route *route)
{
    struct op filler = {0}, behind = {0};
    berth_ticket closer;
    char *data = traffic_make(MIB + 1, 0), byte;
    berth_ticket_init(&closer, drain_handle);
    CHECK_OK(berth_send(route->out.writer, op_ticket(&filler), data, MIB));
    CHECK_OK(berth_send(route->out.writer, &closer, data + MIB, 1));
    route_start(route, BERTH_FOREVER);
    /* Once a receive behind the relay's has a byte, the relay has its piece. */
    CHECK_OK(berth_recv(route->in.reader, op_ticket(&behind), &byte, 1));
    uint64_t offset = MIB + 1;
    EVENTUALLY((send_traffic(route->in.writer, 1, offset++), op_done(&behind)));
    send_traffic(route->in.writer, 1, offset);
    uint64_t arrived = traffic_receive_to_end(route->out.reader, 0);
    CHECK(arrived > MIB + 1);
    check_result(route, BERTH_CANCELLED, arrived - (MIB + 1));
    receive_traffic(route->in.reader, (size_t)(offset - arrived), arrived + 1);
    CHECK_OK(op_await(&filler).status);
    free(data);
}

ROUTE_CASE(takes_no_more_for_a_target_that_is_closing, __local, LOCAL, LOCAL, 1)

static void reset(berth_handle *socket)
{
    CHECK_OK(berth_set_option(socket, BERTH_OPTION_RESET_ON_CLOSE, 1));
    close_and_wait(socket);
}

/* The only worker is held, so the piece has been received and is yet to be sent. */
static void stop_with_a_piece_in_hand(enum transport out, bool layered, bool drains)
{
    enum { SIZE = 2000 };
    berth_port *port = port_with_workers(1);
    struct route route = {.in = link_open(port, TCP), .out = link_open(port, out)};
    struct hold hold = {.manner = WAITING};
    struct op close = {0};
    if (layered)
        cover(&route.out);
    send_traffic(route.in.writer, SIZE + 1, 0);
    receive_traffic(route.in.reader, 1, 0);
    hold_enter(port, &hold);
    route_start(&route, BERTH_FOREVER);
    CHECK_OK(drains ? berth_close_draining(route.out.writer, op_ticket(&close), AN_HOUR)
                    : op_cancel(&route.relay));
    hold_release(&hold);
    CHECK_STATUS(op_await(&route.relay).status, BERTH_CANCELLED);
    uint64_t moved = route.relay.result.bytes;
    if (!drains)
        CHECK_OK(berth_close(route.out.writer, op_ticket(&close)));
    CHECK_EQ(traffic_receive_to_end(route.out.reader, 1), 1 + moved);
    CHECK_OK(op_await(&close).status);
    close_and_wait(route.in.writer);
    CHECK_EQ(traffic_receive_to_end(route.in.reader, 1 + moved), SIZE + 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(relay, draining_close_sends_a_piece_in_hand,
             stop_with_a_piece_in_hand(TCP, false, true))
TEST_CALLING(relay, draining_close_sends_a_piece_in_hand__to_layer,
             stop_with_a_piece_in_hand(TCP, true, true))
TEST_CALLING(relay, cancel_breaks_no_pipe_that_has_room,
             stop_with_a_piece_in_hand(PIPE, false, false))
TEST_CALLING(relay, cancel_breaks_no_layer_that_has_room,
             stop_with_a_piece_in_hand(TCP, true, false))

/* The sender is woken only when a third of its buffer is free, which takes longer than the timeout.
 * A round in which this thread was itself away for too long proves nothing. */
TEST_WITH_TCP(reader_that_only_empties_the_systems_buffer_is_not_idle)
{
    enum { SIP = 4096, SIPS = 60 };
    const berth_time timeout = 400 * BERTH_MILLISECOND;
    need_behaviour(DELIVERY_FIGURES);
    berth_address address;
    berth_handle *listener = tcp_listener_open(route->out.port, &address);
    CHECK_OK(berth_set_option(listener, BERTH_OPTION_RECV_BUFFER, SIP));
    route->out.writer = tcp_connect(route->out.port, &address);
    route->out.reader = accept_one(listener);
    CHECK_OK(berth_set_option(route->out.writer, BERTH_OPTION_SEND_BUFFER, 1 << 20));
    void *data = traffic_make(4 * MIB, 0);
    CHECK_OK(berth_send_copy(route->in.writer, data, 4 * MIB));
    free(data);
    route_start(route, timeout);
    berth_time last = berth_now(), longest = 0;
    for (size_t i = 0; i < SIPS; i++) {
        receive_traffic(route->out.reader, SIP, i * SIP);
        sleep_ms(20);
        longest = berth_now() - last > longest ? berth_now() - last : longest;
        last = berth_now();
    }
    CHECK(!op_done(&route->relay) || longest > timeout / 8);
    CHECK_STATUS(op_await(&route->relay).status, BERTH_STREAM_BROKEN);
}

static void relay_a_file(enum transport out, uint32_t flags)
{
    static const size_t sizes[] = {0, 1, 65536, 3 * MIB + 1234};
    berth_port *port = port_with_workers(SEVERAL_WORKERS);
    struct link link = link_open(port, out);
    struct op relay = {0};
    struct scratch scratch;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        close_and_wait(scratch_create(port, &scratch, sizes[i]));
        berth_handle *file = file_open(port, scratch.path, BERTH_FILE_READ | flags);
        CHECK_OK(berth_relay(file, op_ticket(&relay), link.writer, AN_HOUR));
        if (sizes[i])
            receive_traffic(link.reader, sizes[i], 0);
        CHECK_OK(op_await(&relay).status);
        CHECK_EQ(relay.result.bytes, sizes[i]);
        CHECK_INVALID(berth_relay(link.reader, op_ticket(&relay), file, AN_HOUR));
        close_and_wait(file);
        file_remove(port, scratch.path);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(relay, moves_a_file__tcp, relay_a_file(TCP, 0))
TEST_CALLING(relay, moves_a_file__pipe, relay_a_file(PIPE, 0))
TEST_CALLING(relay, moves_a_file__unbuffered, relay_a_file(TCP, BERTH_FILE_UNBUFFERED))

TEST_WITH_TCP(close_of_its_file_stops_it_and_an_unreadable_one_fails_it)
{
    berth_port *port = route->out.port;
    struct scratch scratch;
    berth_handle *file = scratch_create(port, &scratch, 16 * MIB);
    berth_handle *unreadable = file_open(port, scratch.path, BERTH_FILE_WRITE);
    struct op op = {0};
    cover(&route->out);
    CHECK(AWAIT(&op, berth_relay(unreadable, op_ticket(&op), route->out.writer, AN_HOUR)).status);
    CHECK_EQ(op.result.bytes, 0);
    berth_handle *folder = file_open(port, temporary_folder(), BERTH_FILE_DIRECTORY);
    CHECK_INVALID(berth_relay(folder, op_ticket(&op), route->out.writer, AN_HOUR));
    CHECK_OK(berth_relay(file, op_ticket(&op), route->out.writer, AN_HOUR));
    receive_traffic(route->out.reader, 1000, 0);
    close_and_wait(file);
    berth_status status = op_await(&op).status;
    CHECK(status == BERTH_CANCELLED || status == BERTH_STREAM_BROKEN);
    close_and_wait(unreadable);
    file_remove(port, scratch.path);
}

TEST_WITH_TCP(reset_of_the_source_is_not_an_end)
{
    route_start(route, BERTH_FOREVER);
    pass_traffic(route, MIB, 0);
    /* Wine can give a clean end to a receive that starts just as the reset comes. No probe can
     * rule that race out. */
    if (under_wine())
        sleep_ms(400);
    reset(route->in.writer);
    check_result(route, BERTH_RESET, MIB);
    check_carries(route->out.writer, route->out.reader);
}

TEST_WITH_TCP(reset_of_the_target_ends_it)
{
    struct stuck_send send = {0};
    route_start(route, BERTH_FOREVER);
    stall(route, &send);
    reset(route->out.reader);
    CHECK_STATUS(op_await(&route->relay).status, BERTH_RESET);
    end_stall(route, &send);
}

TEST_WITH_TCP(earlier_receives_and_sends_go_first)
{
    struct op receive = {0}, send = {0};
    char first;
    void *head = traffic_make(MIB, 0);
    CHECK_OK(berth_recv(route->in.reader, op_ticket(&receive), &first, 1));
    CHECK_OK(berth_send(route->out.writer, op_ticket(&send), head, MIB));
    route_start(route, BERTH_FOREVER);
    send_traffic(route->in.writer, 100, MIB - 1);
    receive_traffic(route->out.reader, MIB + 99, 0);
    CHECK_EQ(op_await(&receive).bytes, 1);
    CHECK_OK(op_await(&send).status);
    close_and_wait(route->in.writer);
    check_result(route, BERTH_OK, 99);
    free(head);
}

TEST_WITH_TCP(stream_relayed_to_itself_echoes)
{
    route->out = (struct link){route->in.port, route->in.reader, route->in.writer};
    route_start(route, AN_HOUR);
    pass_traffic(route, MIB, 0);
    close_and_wait(route->in.writer);
    check_result(route, BERTH_OK, MIB);
}

TEST_WITH_TCP(misuse_is_refused_and_leaves_the_streams_usable)
{
    berth_handle *from = route->in.reader, *to = route->out.writer;
    berth_port *other = port_create(1);
    berth_handle *group = group_open(route->in.port), *reader, *writer;
    struct op op = {0};
    CHECK_OK(berth_pipe_open(other, &reader, &writer));
    CHECK_INVALID(berth_relay(from, NULL, to, AN_HOUR));
    CHECK_INVALID(berth_relay(NULL, op_ticket(&op), to, AN_HOUR));
    CHECK_INVALID(berth_relay(from, op_ticket(&op), NULL, AN_HOUR));
    CHECK_INVALID(berth_relay(from, op_ticket(&op), to, 0));
    CHECK_INVALID(berth_relay(from, op_ticket(&op), writer, AN_HOUR));
    CHECK_INVALID(berth_relay(group, op_ticket(&op), to, AN_HOUR));
    CHECK_INVALID(berth_relay(from, op_ticket(&op), group, AN_HOUR));
    CHECK_OK(berth_port_destroy(other));

    route_start(route, BERTH_FOREVER);
    CHECK_STATUS(berth_relay(to, &route->relay.ticket, from, AN_HOUR), BERTH_IN_USE);
    AWAIT_STATUS(&op, berth_relay(from, op_ticket(&op), to, AN_HOUR), BERTH_IN_USE);
    pass_traffic(route, 100, 0);
    close_and_wait(route->in.writer);
    check_result(route, BERTH_OK, 100);

    AWAIT_OK(&op, berth_half_close(to, op_ticket(&op)));
    CHECK_STATUS(berth_relay(from, op_ticket(&op), to, AN_HOUR), BERTH_CLOSING);
    close_and_wait(to);
}

TEST_WITH_TCP(relay_and_layer_never_share_a_stream)
{
    berth_handle *from = route->in.reader, *to = route->out.writer, *layered;
    route_start(route, BERTH_FOREVER);
    CHECK_STATUS(berth_layer_open(from, &inversion, NULL, NULL, &layered), BERTH_IN_USE);
    CHECK_STATUS(berth_layer_open(to, &inversion, NULL, NULL, &layered), BERTH_IN_USE);
    CHECK_OK(op_cancel(&route->relay));
    check_result(route, BERTH_CANCELLED, 0);
    cover(&route->out);
    CHECK_STATUS(berth_relay(from, op_ticket(&route->relay), to, AN_HOUR), BERTH_IN_USE);
    CHECK_STATUS(berth_relay(to, op_ticket(&route->relay), from, AN_HOUR), BERTH_IN_USE);
}

/* One byte goes round a pipe for ever, so berth always has a completion of its own to run. */
TEST(relay, wait_times_out_beside_a_relay_that_never_rests)
{
    berth_port *port = port_create(1);
    berth_handle *reader, *writer;
    berth_ticket relay = {0}, send = {0}, post = {0};
    berth_completion done;
    CHECK_OK(berth_pipe_open(port, &reader, &writer));
    CHECK_OK(berth_relay(reader, &relay, writer, BERTH_FOREVER));
    CHECK_OK(berth_send(writer, &send, "x", 1));
    CHECK(wait_one(port).ticket == &send);
    CHECK_STATUS(berth_port_wait(port, &done, 1, NULL, 20 * BERTH_MILLISECOND), BERTH_TIMED_OUT);
    CHECK_STATUS(berth_port_wait(port, &done, 1, NULL, 0), BERTH_TIMED_OUT);
    CHECK_OK(berth_post(port, &post, NULL, 0));
    CHECK_OK(berth_port_wait(port, &done, 1, NULL, 0));
    CHECK(done.ticket == &post);
    CHECK_OK(berth_cancel(&relay, berth_ticket_id(&relay)));
    done = wait_one(port);
    CHECK(done.ticket == &relay && done.bytes > 0);
    leave_and_destroy(port);
}
