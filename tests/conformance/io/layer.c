/* A layer of a program's own: a greeting, then run-length coding in frames, then an end mark. The
 * tests of berth-tls run those of stream.c, send_file.c and buffer_pool.c over a layer as well. */
#include "scratch.h"

#include <stdlib.h>
#include <string.h>

#define GARBLED BERTH_FIRST_USER_STATUS

struct coder {
    bool greeted;
    uint8_t byte, repeats; /* of a run that is partly read */
    size_t writes;
    struct latch released;
};

static berth_status greet(void *state, berth_wire *wire, bool *done)
{
    struct coder *coder = state;
    berth_status status = coder->greeted ? BERTH_OK : berth_wire_write(wire, "RLE1", 4);
    coder->greeted = true;
    berth_buffer input = berth_wire_input(wire);
    *done = input.size >= 4;
    if (status || !*done)
        return status;
    return memcmp(input.data, "RLE1", 4) != 0 ? GARBLED : berth_wire_consume(wire, 4);
}

static berth_status expand(void *state, berth_wire *wire, void *data, size_t size, size_t *count)
{
    struct coder *coder = state;
    if (!coder->repeats) {
        berth_buffer input = berth_wire_input(wire);
        if (input.size < 2)
            return BERTH_OK;
        coder->repeats = ((uint8_t *)input.data)[0];
        coder->byte = ((uint8_t *)input.data)[1];
        CHECK_INVALID(berth_wire_consume(wire, input.size + 1));
        CHECK_OK(berth_wire_consume(wire, 2));
        if (!coder->repeats)
            return coder->byte ? GARBLED : BERTH_END_OF_STREAM;
    }
    *count = size < coder->repeats ? size : coder->repeats;
    memset(data, coder->byte, *count);
    coder->repeats -= (uint8_t)*count;
    return BERTH_OK;
}

static berth_status squeeze(void *state, berth_wire *wire, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    berth_status status = BERTH_OK;
    CHECK(size >= 1 && size <= BERTH_LAYER_WRITE_MAX);
    ((struct coder *)state)->writes++;
    for (size_t at = 0, run; at < size && !status; at += run) {
        for (run = 1; at + run < size && run < 255 && bytes[at + run] == bytes[at];)
            run++;
        status = berth_wire_write(wire, (uint8_t[]){(uint8_t)run, bytes[at]}, 2);
    }
    return status;
}

static berth_status mark_end(void *state, berth_wire *wire)
{
    (void)state;
    return berth_wire_write(wire, "\0\0", 2);
}

static void release(void *state)
{
    latch_raise(&((struct coder *)state)->released);
}

static const berth_layer full = {sizeof full, greet, expand, squeeze, mark_end, release};
static const berth_layer plain = {.size = sizeof plain, .read = expand, .write = squeeze};
static const berth_layer marking = {sizeof marking, NULL, expand, squeeze, mark_end, NULL};

static berth_handle *cover(berth_handle *stream, const berth_layer *layer, struct coder *coder)
{
    berth_handle *layered = NULL;
    CHECK_OK(berth_layer_open(stream, layer, coder, NULL, &layered));
    return layered;
}

static void send_text(berth_handle *stream, const char *text, size_t size)
{
    struct op op = {0};
    AWAIT_OK(&op, berth_send(stream, op_ticket(&op), text, size));
}

static void receive_text(berth_handle *stream, const char *text, size_t size)
{
    struct op op = {0};
    char data[64];
    for (size_t done = 0; done < size; done += op.result.bytes)
        AWAIT_OK(&op, berth_recv(stream, op_ticket(&op), data + done, size - done));
    CHECK(memcmp(data, text, size) == 0);
}

static berth_status next_receive(berth_handle *stream)
{
    struct op op = {0};
    char byte;
    return AWAIT(&op, berth_recv(stream, op_ticket(&op), &byte, 1)).status;
}

TEST_WITH_LINKS(layer, carries_a_long_stream_and_its_end)
{
    static struct coder coders[2];
    berth_handle *writer = cover(link.writer, &plain, &coders[0]);
    berth_handle *reader = cover(link.reader, &plain, &coders[1]);
    struct op op = {0};
    void *data = traffic_make(MIB / 2, 0);
    CHECK_OK(berth_send(writer, op_ticket(&op), data, MIB / 2));
    receive_traffic(reader, MIB / 2, 0);
    CHECK_EQ(op_await(&op).bytes, MIB / 2);
    close_and_wait(writer);
    check_ended(reader);
    free(data);
}

TEST_WITH_WORKERS(layer, puts_its_own_bytes_on_the_wire_and_counts_the_programs)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct coder coder = {0};
    struct op op = {0};
    berth_handle *layered = cover(link.writer, &full, &coder);
    CHECK_OK(berth_send(layered, op_ticket(&op), "aaaaab", 6));
    receive_text(link.reader, "RLE1", 4);
    CHECK(!op_done(&op));
    for (const char *byte = "RLE1\3z"; *byte; byte++)
        send_text(link.reader, byte, 1);
    CHECK_EQ(op_await(&op).bytes, 6);
    AWAIT_OK(&op, berth_half_close(layered, op_ticket(&op)));
    receive_text(link.reader, "\5a\1b\0\0", 6);
    check_ended(link.reader);
    receive_text(layered, "zzz", 3);
    CHECK(same_address(local_address(layered), local_address(link.writer)));
    CHECK_EQ(berth_handle_native(layered), -1);
    close_and_wait(layered);
    CHECK_EQ(latch_count(&coder.released), 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(layer, stacks_on_another)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct coder coders[4] = {0};
    struct op op = {0};
    berth_handle *writer = cover(cover(link.writer, &full, &coders[0]), &full, &coders[1]);
    berth_handle *reader = cover(cover(link.reader, &full, &coders[2]), &full, &coders[3]);
    check_carries(reader, writer);
    berth_handle *file = nameless_file(port, 300000);
    CHECK_OK(berth_send_file(writer, op_ticket(&op), NULL, 0, file, 0, 300000));
    CHECK_OK(berth_close_draining(writer, NULL, AN_HOUR));
    CHECK_EQ(traffic_receive_to_end(reader, 0), 300000);
    CHECK_OK(op_await(&op).status);
    CHECK_OK(berth_port_destroy(port));
    for (size_t i = 0; i < COUNT_OF(coders); i++)
        CHECK_EQ(latch_count(&coders[i].released), 1);
}

/* With a backlog the job and the first send are held. This thread's last flush then comes to the
 * file's read, which must not be held in its turn. */
TEST(layer, file_behind_a_held_send_goes_out_as_its_thread_leaves)
{
    berth_port *port = port_create(1);
    struct tcp_pair pair = tcp_pair_open_unserved(port);
    struct coder coders[2] = {0};
    berth_handle *writer = cover(pair.client, &plain, &coders[0]);
    struct scratch scratch;
    scratch_name(&scratch);
    berth_ticket first = {0};
    CHECK_OK(berth_file_open(port, &first, NULL, scratch.path,
                             BERTH_FILE_READ | BERTH_FILE_WRITE | BERTH_FILE_CREATE));
    berth_handle *file = wait_one(port).opened;
    CHECK_OK(berth_file_write(file, &first, "lo", 2, 0));
    CHECK_OK(wait_one(port).status);
    berth_ticket posts[4] = {0};
    struct hold job = {.manner = PASSING};
    struct op op = {0};
    for (size_t i = 0; i < COUNT_OF(posts); i++)
        CHECK_OK(berth_post(port, &posts[i], NULL, 0));
    wait_one(port);
    CHECK_OK(berth_job(port, &job.ticket, &job, hold_job));
    CHECK_OK(berth_send(writer, &first, "hel", 3));
    CHECK_OK(berth_send_file(writer, op_ticket(&op), NULL, 0, file, 0, 2));
    berth_port_leave(port);
    CHECK_OK(berth_pool_start(port, NULL));
    receive_text(cover(pair.server, &plain, &coders[1]), "hello", 5);
    CHECK_OK(op_await(&op).status);
    close_and_wait(file);
    AWAIT_OK(&op, berth_file_remove(port, op_ticket(&op), NULL, scratch.path));
    CHECK_OK(berth_port_destroy(port));
}

enum { BURST = 100 };

struct burst {
    berth_ticket kick;
    berth_handle *stream;
    char data[BURST * 10];
    struct op ops[BURST];
};

static void send_burst(const berth_completion *done)
{
    struct burst *burst = done->key;
    for (size_t i = 0; i < BURST; i++)
        CHECK_OK(berth_send(burst->stream, op_ticket(&burst->ops[i]), burst->data + i * 10, 10));
}

/* The watcher may pass on the sends of a handler that is preempted, so the fewest count. */
TEST(layer, gathers_a_burst_into_one_write_after_its_first)
{
    static struct burst burst;
    set_environment("BERTH_DISABLE", NULL);
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct coder coders[2] = {0};
    berth_handle *reader = cover(link.reader, &plain, &coders[1]);
    burst.stream = cover(link.writer, &plain, &coders[0]);
    traffic_write(burst.data, sizeof burst.data, 0);
    berth_ticket_init(&burst.kick, send_burst);
    for (int tries = 0; coders[0].writes != 2; tries++) {
        CHECK_LE(tries, 50);
        coders[0].writes = 0;
        CHECK_OK(berth_post(port, &burst.kick, &burst, 0));
        receive_traffic(reader, sizeof burst.data, 0);
        for (size_t i = 0; i < BURST; i++)
            CHECK(op_await(&burst.ops[i]).bytes == 10 && !burst.ops[i].result.status);
    }
    CHECK_EQ(berth_handle_queued_bytes(burst.stream), 0);
    CHECK_OK(berth_port_destroy(port));
}

static void peer_sends_and_ends(const berth_layer *layer, const char *text, size_t size,
                                berth_status want)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct coder coder = {0};
    struct op op = {0};
    berth_handle *layered = cover(link.reader, layer, &coder);
    send_text(link.writer, text, size);
    AWAIT_OK(&op, berth_half_close(link.writer, op_ticket(&op)));
    if (memchr(text, 'a', size))
        receive_text(layered, "aa", 2);
    CHECK_STATUS(next_receive(layered), want);
    CHECK_STATUS(next_receive(layered), want);
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(layer, end_mark_is_a_clean_end,
             peer_sends_and_ends(&full, "RLE1\2a\0\0", 8, BERTH_END_OF_STREAM))
TEST_CALLING(layer, end_without_the_mark_is_an_error,
             peer_sends_and_ends(&full, "RLE1\2a", 6, BERTH_STREAM_CUT))
TEST_CALLING(layer, end_within_the_handshake_is_an_error,
             peer_sends_and_ends(&full, "RL", 2, BERTH_STREAM_CUT))
TEST_CALLING(layer, end_within_a_frame_is_an_error,
             peer_sends_and_ends(&plain, "\2a\7", 3, BERTH_STREAM_CUT))
TEST_CALLING(layer, own_error_comes_after_the_data_and_stays,
             peer_sends_and_ends(&full, "RLE1\2a\0!", 8, GARBLED))

TEST_WITH_WORKERS(layer, handshake_that_times_out_fails_every_operation)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct coder coder = {0};
    struct op wait = {0}, send = {0};
    berth_layer_options options = {sizeof options, .handshake_timeout = 50 * BERTH_MILLISECOND};
    berth_handle *layered;
    berth_time start = berth_now();
    CHECK_OK(berth_layer_open(link.writer, &full, &coder, &options, &layered));
    CHECK_OK(berth_wait_handshake(layered, op_ticket(&wait)));
    CHECK_OK(berth_send(layered, op_ticket(&send), "x", 1));
    CHECK_STATUS(next_receive(layered), BERTH_TIMED_OUT);
    CHECK_GE(berth_now() - start, options.handshake_timeout);
    CHECK_STATUS(op_await(&wait).status, BERTH_TIMED_OUT);
    CHECK_STATUS(op_await(&send).status, BERTH_TIMED_OUT);
    AWAIT_STATUS(&wait, berth_wait_handshake(layered, op_ticket(&wait)), BERTH_TIMED_OUT);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(layer, stopped_receive_loses_no_part_of_a_frame)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct coder coder = {0};
    struct op op = {0};
    char data[8];
    berth_layer_options options = {sizeof options, .received = "RLE", .received_size = 3};
    berth_handle *layered;
    CHECK_OK(berth_layer_open(link.reader, &full, &coder, &options, &layered));
    send_text(link.writer, "1\3", 2);
    AWAIT_OK(&op, berth_wait_handshake(layered, op_ticket(&op)));
    CHECK_OK(berth_recv(layered, op_ticket(&op), data, sizeof data));
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    berth_with_timeout(op_ticket(&op), BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_recv(layered, &op.ticket, data, sizeof data), BERTH_TIMED_OUT);
    send_text(link.writer, "q", 1);
    receive_text(layered, "qqq", 3);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(layer, close_that_cuts_a_send_short_leaves_no_end_mark)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct coder coders[2] = {0};
    struct op op = {0}, send = {0};
    berth_handle *writer = cover(link.writer, &full, &coders[0]);
    berth_handle *reader = cover(link.reader, &full, &coders[1]);
    berth_handle *file = nameless_file(port, 10);
    AWAIT_STATUS(&send, berth_send_file(writer, op_ticket(&send), NULL, 0, file, 0, 11),
                 BERTH_END_OF_STREAM);
    CHECK_EQ(berth_handle_queued_bytes(writer), 0);
    AWAIT_OK(&op, berth_close(writer, op_ticket(&op)));
    receive_traffic(reader, 10, 0);
    CHECK_STATUS(next_receive(reader), BERTH_STREAM_CUT);
    CHECK_OK(berth_port_destroy(port));
}

/* The lower layer's send is undelivered, since the only worker is held. */
static void close_behind_a_send(const berth_layer *layer, const char *last_words, size_t size)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct coder coders[3] = {0};
    struct op send = {0}, close = {0};
    struct hold hold = {.manner = WAITING};
    berth_handle *lower = cover(link.writer, &marking, &coders[0]);
    berth_handle *reader = cover(link.reader, &marking, &coders[1]);
    hold_enter(port, &hold);
    CHECK_OK(berth_send(lower, op_ticket(&send), "x", 1));
    CHECK_OK(berth_close(cover(lower, layer, &coders[2]), op_ticket(&close)));
    hold_release(&hold);
    receive_text(reader, "x", 1);
    receive_text(reader, last_words, size);
    check_ended(reader);
    CHECK_OK(op_await(&send).status);
    CHECK_OK(op_await(&close).status);
    CHECK_OK(berth_port_destroy(port));
}

static berth_status refuse(void *state, berth_wire *wire, bool *done)
{
    (void)state;
    *done = false;
    CHECK_OK(berth_wire_write(wire, "no", 2));
    return GARBLED;
}

static const berth_layer refusing = {sizeof refusing, refuse, expand, squeeze, mark_end, NULL};

TEST_CALLING(layer, close_loses_no_end_mark_behind_another_send,
             close_behind_a_send(&marking, "\0\0", 2))
TEST_CALLING(layer, close_loses_no_refusal_behind_another_send,
             close_behind_a_send(&refusing, "no", 2))

static void close_with_no_room(bool awaited)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct coder coder = {0};
    struct stuck_send send = {0};
    struct op close = {0};
    stuck_send_start(link.writer, &send);
    CHECK_OK(berth_close(cover(link.writer, &marking, &coder), op_ticket(&close)));
    if (awaited)
        EVENTUALLY(op_done(&close));
    CHECK_OK(berth_port_destroy(port));
    CHECK_STATUS(op_await(&close).status, awaited ? BERTH_TIMED_OUT : BERTH_STREAM_BROKEN);
    CHECK_STATUS(op_await(&send.op).status, BERTH_CANCELLED);
    free(send.data);
}

TEST_CALLING(layer, close_gives_up_an_end_mark_that_finds_no_room, close_with_no_room(true))
TEST_CALLING(layer, destroy_ends_a_close_that_waits_for_room, close_with_no_room(false))

static void copy_state(void *state, void *key)
{
    *(void **)key = state;
}

TEST(layer, refuses_misuse_and_changes_nothing)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct coder coder = {0};
    struct op op = {0};
    berth_handle *made;
    char byte;
    void *seen = NULL;
    const berth_layer lacking = {.size = sizeof lacking, .read = expand};
    const berth_layer_options no_bytes = {sizeof no_bytes, .received_size = 1};
    CHECK_INVALID(berth_layer_open(NULL, &full, &coder, NULL, &made));
    CHECK_INVALID(berth_layer_open(group_open(port), &full, &coder, NULL, &made));
    CHECK_INVALID(berth_layer_open(link.reader, NULL, &coder, NULL, &made));
    CHECK_INVALID(berth_layer_open(link.reader, &lacking, &coder, NULL, &made));
    CHECK_INVALID(berth_layer_open(link.reader, &full, &coder, &no_bytes, &made));
    CHECK_INVALID(berth_layer_open(link.reader, &full, &coder, NULL, NULL));
    CHECK_INVALID(berth_wait_handshake(link.reader, op_ticket(&op)));
    CHECK_OK(berth_handle_set_key(link.reader, &coder));
    CHECK_OK(berth_recv(link.reader, op_ticket(&op), &byte, 1));
    CHECK_STATUS(berth_layer_open(link.reader, &full, &coder, NULL, &made), BERTH_IN_USE);
    CHECK(!made && !latch_count(&coder.released));
    send_text(link.writer, "x", 1);
    CHECK_OK(op_await(&op).status);

    berth_handle *layered = cover(link.reader, &plain, &coder);
    CHECK_STATUS(berth_layer_open(link.reader, &full, &coder, NULL, &made), BERTH_IN_USE);
    CHECK_STATUS(berth_send(link.reader, op_ticket(&op), "x", 1), BERTH_IN_USE);
    CHECK_STATUS(berth_close(link.reader, NULL), BERTH_IN_USE);
    CHECK_INVALID(berth_layer_visit(layered, &full, copy_state, (void *)&seen));
    CHECK_OK(berth_layer_visit(layered, &plain, copy_state, (void *)&seen));
    CHECK(seen == &coder);
    CHECK(AWAIT_OK(&op, berth_wait_handshake(layered, op_ticket(&op))).key == &coder);
    CHECK_OK(berth_port_destroy(port));
}

struct slow_coder {
    struct coder coder;
    berth_status verdict;
    bool asked;
    struct latch begun, allowed;
    atomic_bool ended;
};

static berth_status consult(void *state)
{
    struct slow_coder *slow = state;
    latch_raise(&slow->begun);
    LATCH_AWAIT(&slow->allowed, 1);
    slow->ended = true;
    return slow->verdict;
}

static berth_status consult_and_greet(void *state, berth_wire *wire, bool *done)
{
    struct slow_coder *slow = state;
    if (slow->asked) {
        CHECK(slow->ended);
        return greet(state, wire, done);
    }
    slow->asked = true;
    CHECK_OK(berth_wire_call_blocking(wire, consult));
    CHECK_INVALID(berth_wire_call_blocking(wire, consult));
    return BERTH_OK;
}

static void release_after_consulting(void *state)
{
    struct slow_coder *slow = state;
    CHECK(slow->ended);
    release(state);
}

static const berth_layer consulting = {
    sizeof consulting, consult_and_greet, expand, squeeze, NULL, release_after_consulting};

/* Meanwhile the port's one worker goes on, a send is cancelled, and the peer says all and ends. */
static void blocking_call_gives(berth_status verdict)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct slow_coder slow = {.verdict = verdict};
    struct op op = {0};
    berth_layer_options options = {sizeof options, .handshake_timeout = AN_HOUR};
    berth_handle *layered;
    CHECK_OK(berth_layer_open(link.reader, &consulting, &slow, &options, &layered));
    LATCH_AWAIT(&slow.begun, 1);
    CHECK_OK(berth_send(layered, op_ticket(&op), "x", 1));
    AWAIT_STATUS(&op, op_cancel(&op), BERTH_CANCELLED);
    send_text(link.writer, "RLE1\2a", 6);
    AWAIT_OK(&op, berth_half_close(link.writer, op_ticket(&op)));
    EVENTUALLY(port_stats(port).in_flight == 1);
    latch_raise(&slow.allowed);
    AWAIT_STATUS(&op, berth_wait_handshake(layered, op_ticket(&op)), verdict);
    if (!verdict)
        receive_text(layered, "aa", 2);
    CHECK_OK(berth_port_destroy(port));
}
TEST_CALLING(layer, handshake_goes_on_after_a_blocking_call, blocking_call_gives(BERTH_OK))
TEST_CALLING(layer, blocking_call_can_fail_the_handshake, blocking_call_gives(GARBLED))

TEST_WITH_WORKERS(layer, blocking_call_outlasts_the_timeout_but_not_the_close)
{
    berth_port *port = port_with_workers(workers);
    struct slow_coder slow = {0};
    struct op op = {0}, post = {0};
    berth_layer_options options = {sizeof options, .handshake_timeout = 50 * BERTH_MILLISECOND};
    berth_handle *layered;
    CHECK_OK(berth_layer_open(link_open(port, TCP).reader, &consulting, &slow, &options, &layered));
    LATCH_AWAIT(&slow.begun, 1);
    AWAIT_STATUS(&op, berth_wait_handshake(layered, op_ticket(&op)), BERTH_TIMED_OUT);
    CHECK_OK(berth_close(layered, op_ticket(&op)));
    AWAIT_OK(&post, berth_post(port, op_ticket(&post), NULL, 0));
    CHECK(!op_done(&op));
    latch_raise(&slow.allowed);
    op_await(&op);
    CHECK_OK(berth_port_destroy(port));
}
