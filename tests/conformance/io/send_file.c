#include "scratch.h"

#include <stdlib.h>

TEST_WITH_WORKERS(send_file, sends_head_and_range_in_turn_with_other_sends)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    berth_handle *file = nameless_file(port, 7 * MIB);
    char *data = traffic_make(7 * MIB, 0);
    const struct {
        size_t head, length;
    } parts[] = {{0, 1}, {100, 5 * MIB}, {10, 0}, {0, 0}, {MIB, 4097}, {0, 70000}};
    struct op ops[COUNT_OF(parts)] = {0}, sends[COUNT_OF(parts)] = {0};
    size_t at = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t head = parts[i].head;
        CHECK_OK(berth_send_file(link.writer, op_ticket(&ops[i]), head ? data + at : NULL, head,
                                 file, at + head, parts[i].length));
        at += head + parts[i].length;
        CHECK_OK(berth_send(link.writer, op_ticket(&sends[i]), data + at++, 1));
    }
    CHECK_OK(berth_close_draining(link.writer, NULL, AN_HOUR));
    CHECK_EQ(traffic_receive_to_end(link.reader, 0), at);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        CHECK_OK(op_await(&ops[i]).status);
        CHECK_EQ(ops[i].result.bytes, parts[i].head + parts[i].length);
        CHECK_OK(op_await(&sends[i]).status);
    }
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

/* After a failed send, the reader gets the bytes from `offset` to `end`, and no more. */
static void check_cut_short(struct link link, uint64_t offset, uint64_t end)
{
    if (!LINKS_HAVE_TLS) {
        close_and_wait(link.writer);
        CHECK_EQ(traffic_receive_to_end(link.reader, offset), end);
        return;
    }
    struct op op = {0};
    char byte;
    receive_traffic(link.reader, (size_t)(end - offset), offset);
    check_carries(link.reader, link.writer);
    close_and_wait(link.writer);
    AWAIT_STATUS(&op, berth_recv(link.reader, op_ticket(&op), &byte, 1), BERTH_STREAM_CUT);
}

static void file_ends_first(uint64_t length)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    berth_handle *file = nameless_file(port, 1000);
    struct op op = {0};
    AWAIT_STATUS(&op, berth_send_file(link.writer, op_ticket(&op), NULL, 0, file, 1000, length),
                 BERTH_END_OF_STREAM);
    CHECK_EQ(op.result.bytes, 0);
    AWAIT_STATUS(&op, berth_send_file(link.writer, op_ticket(&op), NULL, 0, file, 0, length),
                 BERTH_END_OF_STREAM);
    CHECK_EQ(op.result.bytes, 1000);
    AWAIT_STATUS(&op, berth_send(link.writer, op_ticket(&op), "x", 1), BERTH_STREAM_BROKEN);
    check_cut_short(link, 0, 1000);
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(send_file, reports_a_file_that_ends_first, file_ends_first(1001))
TEST_CALLING(send_file, does_not_cut_a_length_above_4_gib, file_ends_first(4 * GIB + 1))

TEST(send_file, does_not_cut_an_offset_above_4_gib)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    berth_handle *file = nameless_file(port, 100);
    struct op op = {0};
    void *data = traffic_make(50, 77);
    AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), data, 50, 4 * GIB + 1));
    AWAIT_OK(&op, berth_send_file(link.writer, op_ticket(&op), NULL, 0, file, 4 * GIB + 1, 50));
    receive_traffic(link.reader, 50, 77);
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

/* More than the two sockets hold. */
#define LONG_FILE (8 * MIB)

static berth_handle *start_long_send(struct link link, struct op *send)
{
    berth_handle *file = nameless_file(link.port, LONG_FILE);
    CHECK_OK(berth_set_option(link.writer, BERTH_OPTION_SEND_BUFFER, 65536));
    CHECK_OK(berth_send_file(link.writer, op_ticket(send), NULL, 0, file, 0, LONG_FILE));
    receive_traffic(link.reader, 1, 0);
    return file;
}

TEST_WITH_WORKERS(send_file, close_of_the_file_waits_for_the_send)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct op send = {0}, close = {0};
    CHECK_OK(berth_close(start_long_send(link, &send), op_ticket(&close)));
    settle();
    CHECK(!op_done(&close));
    receive_traffic(link.reader, LONG_FILE - 1, 1);
    CHECK_EQ(op_await(&send).bytes, LONG_FILE);
    CHECK_OK(op_await(&close).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(send_file, cancel_reports_what_went)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct op send = {0};
    berth_handle *file = start_long_send(link, &send);
    sleep_ms(SEND_REST_MS);
    CHECK_OK(op_cancel(&send));
    CHECK_STATUS(op_await(&send).status, BERTH_CANCELLED);
    close_and_wait(file);
    if (send.result.bytes == BERTH_BYTES_UNKNOWN) {
        CHECK(!berth_port_has(port, BERTH_TRAIT_EXACT_CUT_SENDS));
    } else {
        check_cut_short(link, 1, send.result.bytes);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(send_file, to_a_peer_that_closes_is_a_reset_and_spoils_no_other_send)
{
    /* A deadline, a cancel or a close still ends it. */
    SKIP_FOR_RACE_IN_WINE("a send that meets a reset may never complete");
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct op send = {0};
    berth_handle *file = start_long_send(link, &send);
    close_and_wait(link.reader);
    CHECK_STATUS(op_await(&send).status, BERTH_RESET);
    link = link_open(port, TCP);
    AWAIT_OK(&send, berth_send_file(link.writer, op_ticket(&send), NULL, 0, file, 5, 1000));
    receive_traffic(link.reader, 1000, 5);
    CHECK_OK(berth_port_destroy(port));
}

TEST(send_file, refuses_bad_arguments_and_keeps_no_hold_on_the_file)
{
    berth_port *port = port_with_workers(1), *other = port_with_workers(1);
    struct scratch scratch;
    berth_handle *file = scratch_create(port, &scratch, 10), *tcp = link_open(port, TCP).writer;
    berth_handle *unreadable = file_open(port, scratch.path, BERTH_FILE_WRITE);
    berth_handle *elsewhere = file_open(other, scratch.path, BERTH_FILE_READ);
    berth_ticket ticket = {0};
    CHECK_INVALID(berth_send_file(NULL, &ticket, NULL, 0, file, 0, 1));
    CHECK_INVALID(berth_send_file(link_open(port, PIPE).writer, &ticket, NULL, 0, file, 0, 1));
    CHECK_INVALID(berth_send_file(tcp, NULL, NULL, 0, file, 0, 1));
    CHECK_INVALID(berth_send_file(tcp, &ticket, NULL, 1, file, 0, 1));
    CHECK_INVALID(berth_send_file(tcp, &ticket, NULL, 0, NULL, 0, 1));
    CHECK_INVALID(berth_send_file(tcp, &ticket, NULL, 0, tcp, 0, 1));
    CHECK_INVALID(berth_send_file(tcp, &ticket, NULL, 0, unreadable, 0, 1));
    CHECK_INVALID(berth_send_file(tcp, &ticket, NULL, 0, elsewhere, 0, 1));
    CHECK_INVALID(berth_send_file(tcp, &ticket, NULL, 0, file, INT64_MAX, 1));
    CHECK_INVALID(berth_send_file(tcp, &ticket, NULL, 0, file, 0, UINT64_MAX));
    close_and_wait(file);
    CHECK_OK(berth_port_destroy(other));
    scratch_finish(port, &scratch);
}
