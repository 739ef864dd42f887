/* What can be done with an open file. */
#include "scratch.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

TEST_WITH_WORKERS(file, read_before_across_at_and_past_the_end)
{
    static const struct {
        uint64_t offset, bytes;
    } cases[] = {{0, 100},  {900, 100}, {950, 50},    {999, 1},
                 {1000, 0}, {1001, 0},  {4 * GIB, 0}, {INT64_MAX - 100, 0}};
    berth_port *port = port_with_workers(workers);
    berth_handle *file = nameless_file(port, 1000);
    struct op op = {0};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        char data[101];
        memset(data, '#', sizeof data);
        berth_buffer pieces[] = {{data, 50}, {NULL, 0}, {data + 50, 50}};
        uint64_t offset = cases[i / 2].offset, bytes = cases[i / 2].bytes;
        AWAIT(&op, i % 2 ? berth_file_readv(file, op_ticket(&op), pieces, 3, offset)
                         : berth_file_read(file, op_ticket(&op), data, 100, offset));
        CHECK_STATUS(op.result.status, bytes ? BERTH_OK : BERTH_END_OF_STREAM);
        CHECK_EQ(op.result.bytes, bytes);
        CHECK(op.result.handle == file && data[bytes] == '#');
        traffic_check(data, bytes, offset);
    }
    CHECK_EQ(AWAIT_OK(&op, berth_file_read(file, op_ticket(&op), NULL, 0, 0)).bytes, 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST(file, offsets_and_sizes_above_4_gib_are_not_cut)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    berth_handle *file = scratch_create(port, &scratch, 100);
    struct op op = {0};
    char data[8] = {0};
    AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), "edge", 4, 4 * GIB - 2));
    AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), "far", 3, 4 * GIB + 2));
    AWAIT_OK(&op, berth_file_append(file, op_ticket(&op), "!", 1));
    file_check(file, 100, 0);
    CHECK_EQ(AWAIT_OK(&op, berth_file_read(file, op_ticket(&op), data, 8, 4 * GIB)).bytes, 6);
    CHECK_STR(data, "gefar!");
    CHECK_EQ(file_try_open(port, scratch.path, BERTH_FILE_READ).bytes, 4 * GIB + 6);
    AWAIT_OK(&op, berth_file_truncate(file, op_ticket(&op), 4 * GIB + 1));
    CHECK_EQ(file_size(file), 4 * GIB + 1);
    scratch_finish(port, &scratch);
}

TEST(file, vector_whose_total_is_above_4_gib_is_not_cut)
{
    enum { PIECES = 4097 };
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, 1000);
    static berth_buffer pieces[PIECES];
    char *data = zeros(MIB);
    for (size_t i = 0; i < PIECES; i++)
        pieces[i] = (berth_buffer){data, i + 1 < PIECES ? MIB : 1};
    struct op op = {0};
    CHECK_EQ(AWAIT_OK(&op, berth_file_readv(file, op_ticket(&op), pieces, PIECES, 0)).bytes, 1000);
    traffic_check(data, 1000, 0);
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

TEST_WITH_WORKERS(file, vectors_may_have_any_number_of_pieces)
{
    berth_port *port = port_with_workers(workers);
    berth_handle *file = nameless_file(port, 7);
    struct op op = {0};
    char *data = traffic_make(MIB, 7);
    berth_buffer *pieces = divide(data, MIB, MANY_PIECES);
    AWAIT_OK(&op, berth_file_writev(file, op_ticket(&op), pieces, MANY_PIECES, 7));
    CHECK_EQ(op.result.bytes, MIB);
    file_check(file, MIB + 7, 0);
    AWAIT_OK(&op, berth_file_readv(file, op_ticket(&op), pieces, MANY_PIECES, 3));
    CHECK_EQ(op.result.bytes, MIB);
    traffic_check(data, MIB, 3);
    CHECK_OK(berth_port_destroy(port));
    free(pieces);
    free(data);
}

enum { BLOCKS = 2000, BLOCK = 500 };

static void await_blocks(struct op *ops)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        CHECK_OK(op_await(&ops[i]).status);
        CHECK_EQ(ops[i].result.bytes, BLOCK);
    }
}

TEST_WITH_WORKERS(file, thousands_of_writes_and_reads_can_be_in_flight)
{
    berth_port *port = port_with_workers(workers);
    berth_handle *file = nameless_file(port, 0);
    static struct op ops[BLOCKS];
    char *data = traffic_make(BLOCKS * BLOCK, 0);
    for (size_t i = BLOCKS; i--;)
        CHECK_OK(berth_file_write(file, op_ticket(&ops[i]), data + i * BLOCK, BLOCK, i * BLOCK));
    await_blocks(ops);
    memset(data, 0, BLOCKS * BLOCK);
    for (size_t i = 0; i < BLOCKS; i++)
        CHECK_OK(berth_file_read(file, op_ticket(&ops[i]), data + i * BLOCK, BLOCK, i * BLOCK));
    await_blocks(ops);
    traffic_check(data, BLOCKS * BLOCK, 0);
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

TEST_WITH_WORKERS(file, appends_keep_their_order_and_a_draining_close_finishes_them)
{
    berth_port *port = port_with_workers(workers);
    struct scratch scratch;
    berth_handle *file = scratch_create(port, &scratch, 9);
    static struct op ops[BLOCKS];
    char *data = traffic_make(BLOCKS * BLOCK, 9);
    for (size_t i = 0; i < BLOCKS; i++)
        CHECK_OK(berth_file_append(file, op_ticket(&ops[i]), data + i * BLOCK, BLOCK));
    struct op close = {0};
    AWAIT_OK(&close, berth_close_draining(file, op_ticket(&close), AN_HOUR));
    await_blocks(ops);
    file = file_open(port, scratch.path, BERTH_FILE_READ);
    CHECK_EQ(file_size(file), 9 + BLOCKS * BLOCK);
    file_check(file, 9 + BLOCKS * BLOCK, 0);
    scratch_finish(port, &scratch);
    free(data);
}

TEST_WITH_WORKERS(file, close_comes_after_every_operation_in_flight)
{
    berth_port *port = port_with_workers(workers);
    berth_handle *file = nameless_file(port, BLOCKS * BLOCK);
    static struct op ops[BLOCKS];
    char *data = zeros(BLOCKS * BLOCK);
    for (size_t i = 0; i < BLOCKS; i++) {
        berth_ticket *ticket = op_ticket(&ops[i]);
        CHECK_OK(i % 2 ? berth_file_read(file, ticket, data + i * BLOCK, BLOCK, i * BLOCK)
                       : berth_file_write(file, ticket, data + i * BLOCK, BLOCK, i * BLOCK));
    }
    close_and_wait(file);
    for (size_t i = 0; i < BLOCKS; i++) {
        CHECK(op_done(&ops[i]));
        if (op_await(&ops[i]).status != BERTH_CANCELLED)
            CHECK(ops[i].result.status == BERTH_OK && ops[i].result.bytes == BLOCK);
    }
    free(data);
    CHECK_OK(berth_port_destroy(port));
}

/* Done within its starting call or on the only worker, the write would always come first. */
TEST(file, long_extending_write_lets_a_later_completion_pass)
{
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, 0);
    struct op write = {0}, timer = {0};
    void *data = zeros(32 * MIB);
    int tries = 0;
    do {
        CHECK_LE(++tries, 50);
        AWAIT_OK(&write, berth_file_truncate(file, op_ticket(&write), 0));
        CHECK_OK(berth_file_write(file, op_ticket(&write), data, 32 * MIB, 0));
        AWAIT_OK(&timer, berth_timer(port, op_ticket(&timer), NULL, BERTH_MILLISECOND));
        CHECK_EQ(op_await(&write).bytes, 32 * MIB);
    } while (write.order < timer.order);
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

TEST(file, truncate_cuts_and_extends_with_zeros)
{
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, 1000);
    struct op op = {0};
    char data[100], none[sizeof data] = {0};
    AWAIT_OK(&op, berth_file_truncate(file, op_ticket(&op), 10));
    CHECK_EQ(file_size(file), 10);
    AWAIT_OK(&op, berth_file_truncate(file, op_ticket(&op), 60));
    AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), "x", 1, 110));
    CHECK_EQ(AWAIT_OK(&op, berth_file_flush(file, op_ticket(&op))).bytes, 0);
    file_check(file, 10, 0);
    CHECK_EQ(AWAIT_OK(&op, berth_file_read(file, op_ticket(&op), data, 100, 10)).bytes, 100);
    CHECK(memcmp(data, none, sizeof data) == 0);
    CHECK_OK(berth_port_destroy(port));
}

static berth_file_info info_of(berth_handle *file)
{
    struct op op = {0};
    berth_file_info info;
    memset(&info, (int)(berth_now() % 255), sizeof info);
    AWAIT_OK(&op, berth_file_size(file, op_ticket(&op), &info));
    CHECK_EQ(op.result.bytes, info.size);
    return info;
}

TEST(file, info_gives_size_time_and_identity)
{
    enum { CLOCK_SLACK = 5 };
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    int64_t before = time(NULL);
    berth_file_info info = info_of(scratch_create(port, &scratch, 77));
    CHECK_EQ(info.size, 77);
    CHECK_GE(info.modified / (int64_t)BERTH_SECOND, before - CLOCK_SLACK);
    CHECK_LE(info.modified / (int64_t)BERTH_SECOND, time(NULL) + CLOCK_SLACK);
    berth_file_info same = info_of(file_open(port, scratch.path, BERTH_FILE_WRITE));
    berth_file_info other = info_of(nameless_file(port, 77));
    CHECK(memcmp(info.id, same.id, sizeof info.id) == 0);
    CHECK(memcmp(info.id, other.id, sizeof info.id) != 0);
    scratch_finish(port, &scratch);
}

TEST(file, access_that_was_not_asked_for_is_denied)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    scratch_create(port, &scratch, 10);
    berth_handle *reader = file_open(port, scratch.path, BERTH_FILE_READ);
    berth_handle *writer = file_open(port, scratch.path, BERTH_FILE_WRITE);
    struct op op = {0};
    char byte = 'x';
    AWAIT_STATUS(&op, berth_file_read(writer, op_ticket(&op), &byte, 1, 0), BERTH_ACCESS_DENIED);
    AWAIT_STATUS(&op, berth_file_write(reader, op_ticket(&op), &byte, 1, 0), BERTH_ACCESS_DENIED);
    AWAIT_STATUS(&op, berth_file_append(reader, op_ticket(&op), &byte, 1), BERTH_ACCESS_DENIED);
    AWAIT_STATUS(&op, berth_file_truncate(reader, op_ticket(&op), 0), BERTH_ACCESS_DENIED);
    file_check(reader, 10, 0);
    scratch_finish(port, &scratch);
}

TEST(file, unbuffered_takes_aligned_transfers_only)
{
    enum { PAGE = BERTH_FILE_ALIGNMENT };
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    close_and_wait(scratch_create(port, &scratch, 2 * PAGE + 100));
    berth_completion opening =
        file_try_open(port, scratch.path, READ_WRITE | BERTH_FILE_UNBUFFERED);
    if (opening.status == BERTH_NOT_SUPPORTED) {
        scratch_finish(port, &scratch);
        SKIP("the temporary folder's file system has no unbuffered mode");
    }
    CHECK_OK(opening.status);
    berth_handle *file = opening.opened;
    char *memory = zeros(5 * PAGE), *data = memory + (PAGE - (uintptr_t)memory % PAGE);
    berth_buffer pieces[] = {{data, PAGE}, {NULL, 0}, {data + PAGE, 3 * PAGE}};
    struct op op = {0};
    size_t unit = berth_file_alignment(file);
    CHECK(unit >= 2 && PAGE % unit == 0);
    CHECK_INVALID(berth_file_read(file, op_ticket(&op), data + unit / 2, PAGE, 0));
    CHECK_INVALID(berth_file_read(file, op_ticket(&op), data, unit / 2, 0));
    CHECK_INVALID(berth_file_write(file, op_ticket(&op), data, PAGE, unit / 2));
    CHECK_EQ(AWAIT_OK(&op, berth_file_read(file, op_ticket(&op), data + unit, unit, unit)).bytes,
             unit);
    traffic_check(data + unit, unit, unit);
    AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), data + unit, unit, unit));
    CHECK_INVALID(berth_file_append(file, op_ticket(&op), data, PAGE));
    CHECK_EQ(AWAIT_OK(&op, berth_file_readv(file, op_ticket(&op), pieces, 3, 0)).bytes,
             2 * PAGE + 100);
    traffic_check(data, 2 * PAGE + 100, 0);
    AWAIT_STATUS(&op, berth_file_read(file, op_ticket(&op), data, PAGE, 3 * PAGE),
                 BERTH_END_OF_STREAM);
    traffic_write(data, 4 * PAGE, PAGE);
    CHECK_EQ(AWAIT_OK(&op, berth_file_writev(file, op_ticket(&op), pieces, 3, PAGE)).bytes,
             4 * PAGE);
    file_check(file_open(port, scratch.path, BERTH_FILE_READ), 5 * PAGE, 0);
    scratch_finish(port, &scratch);
    free(memory);
}

TEST(file, calls_refuse_bad_arguments)
{
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, 10), *others[] = {NULL, link_open(port, PIPE).writer};
    berth_ticket ticket = {0};
    char data[2];
    berth_buffer piece = {data, 2};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        CHECK_INVALID(berth_file_read(others[i], &ticket, data, 2, 0));
        CHECK_INVALID(berth_file_readv(others[i], &ticket, &piece, 1, 0));
        CHECK_INVALID(berth_file_write(others[i], &ticket, data, 2, 0));
        CHECK_INVALID(berth_file_writev(others[i], &ticket, &piece, 1, 0));
        CHECK_INVALID(berth_file_append(others[i], &ticket, data, 2));
        CHECK_INVALID(berth_file_flush(others[i], &ticket));
        CHECK_INVALID(berth_file_size(others[i], &ticket, NULL));
        CHECK_INVALID(berth_file_truncate(others[i], &ticket, 0));
    }
    CHECK_INVALID(berth_file_read(file, NULL, data, 2, 0));
    CHECK_INVALID(berth_file_read(file, &ticket, NULL, 2, 0));
    CHECK_INVALID(berth_file_read(file, &ticket, data, 2, INT64_MAX - 1));
    CHECK_INVALID(berth_file_readv(file, &ticket, NULL, 1, 0));
    CHECK_INVALID(berth_file_write(file, &ticket, data, 2, UINT64_MAX));
    CHECK_INVALID(berth_file_writev(file, &ticket, NULL, 1, 0));
    CHECK_INVALID(berth_file_append(file, &ticket, NULL, 2));
    CHECK_INVALID(berth_file_truncate(file, &ticket, (uint64_t)INT64_MAX + 1));
    CHECK_INVALID(berth_recv(file, &ticket, data, 2));
    CHECK_INVALID(berth_send(file, &ticket, data, 2));
    file_check(file, 10, 0);
    CHECK_OK(berth_port_destroy(port));
}
