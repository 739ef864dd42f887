/* What a flush and a durable write promise, and the file threads that make them. */
#include "../io/scratch.h"
#include "hook.h"

#include <stdio.h>
#include <string.h>

/* The nth flush waits until `released` reaches n, and fails if n is `failing`. */
static struct {
    struct latch begun, released;
    uint64_t failing;
    atomic_uint of_data;
} disk;

static bool flush_when_released(bool of_data)
{
    disk.of_data += of_data;
    uint64_t number = latch_raise(&disk.begun);
    LATCH_AWAIT(&disk.released, number);
    return number != disk.failing;
}

static void release(unsigned count)
{
    while (count--)
        latch_raise(&disk.released);
}

static berth_port *port_with_held_flushes(uint64_t failing, unsigned workers)
{
    disk.failing = failing;
    flushes_hook(flush_when_released);
    return port_with_workers(workers);
}

static berth_handle *write_through_file(berth_port *port)
{
    struct scratch scratch;
    scratch_name(&scratch);
    berth_handle *file =
        file_open(port, scratch.path, READ_WRITE | BERTH_FILE_CREATE | BERTH_FILE_WRITE_THROUGH);
    file_remove(port, scratch.path);
    return file;
}

TEST_WITH_WORKERS(flush, none_succeeds_after_one_has_failed)
{
    berth_port *port = port_with_held_flushes(1, workers);
    berth_handle *file = nameless_file(port, 10), *other = nameless_file(port, 10);
    struct op first = {0}, behind = {0}, op = {0};
    CHECK_OK(berth_file_flush(file, op_ticket(&first)));
    LATCH_AWAIT(&disk.begun, 1);
    CHECK_OK(berth_file_flush(file, op_ticket(&behind)));
    release(100);
    CHECK_STATUS(op_await(&first).status, BERTH_IO_ERROR);
    CHECK_STATUS(op_await(&behind).status, BERTH_IO_ERROR);
    AWAIT_STATUS(&op, berth_file_flush(file, op_ticket(&op)), BERTH_IO_ERROR);
    AWAIT_STATUS(&op, berth_file_flush_data(file, op_ticket(&op)), BERTH_IO_ERROR);
    AWAIT_STATUS(&op, berth_file_write_durable(file, op_ticket(&op), "x", 1, 10), BERTH_IO_ERROR);
    file_check(file, 10, 0);
    AWAIT_STATUS(&op, berth_close(file, op_ticket(&op)), BERTH_IO_ERROR);
    AWAIT_OK(&op, berth_file_flush(other, op_ticket(&op)));
    AWAIT_OK(&op, berth_file_flush(nameless_file(port, 1), op_ticket(&op)));
    CHECK_OK(berth_port_destroy(port));
}

TEST(flush, none_succeeds_after_a_durable_write_has_failed)
{
    berth_port *port = port_with_held_flushes(1, 1);
    berth_handle *file = nameless_file(port, 0);
    struct op op = {0};
    release(100);
    AWAIT_STATUS(&op, berth_file_write_durable(file, op_ticket(&op), "x", 1, 0), BERTH_IO_ERROR);
    AWAIT_STATUS(&op, berth_file_flush(file, op_ticket(&op)), BERTH_IO_ERROR);
    CHECK_OK(berth_port_destroy(port));
}

TEST(flush, of_data_is_a_whole_one_when_it_serves_one)
{
    berth_port *port = port_with_held_flushes(0, 1);
    berth_handle *file = nameless_file(port, 10);
    struct op ops[3] = {0};
    CHECK_OK(berth_file_flush_data(file, op_ticket(&ops[0])));
    LATCH_AWAIT(&disk.begun, 1);
    CHECK_EQ(disk.of_data, 1);
    CHECK_OK(berth_file_flush_data(file, op_ticket(&ops[1])));
    CHECK_OK(berth_file_flush(file, op_ticket(&ops[2])));
    release(100);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_OK(op_await(&ops[i]).status);
    CHECK_EQ(latch_count(&disk.begun) - disk.of_data, 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST(flush, of_data_works_on_the_real_disk)
{
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, 10);
    struct op op = {0};
    CHECK_EQ(AWAIT_OK(&op, berth_file_flush_data(file, op_ticket(&op))).bytes, 0);
    CHECK_EQ(AWAIT_OK(&op, berth_file_write_durable(file, op_ticket(&op), "x", 1, 10)).bytes, 1);
    berth_handle *folder = file_open(port, temporary_folder(), BERTH_FILE_DIRECTORY);
    AWAIT_OK(&op, berth_file_flush_data(folder, op_ticket(&op)));
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(durable, write_waits_for_a_flush_that_begins_after_it_and_can_be_stopped)
{
    berth_port *port = port_with_held_flushes(0, workers);
    berth_handle *file = nameless_file(port, 0);
    struct op earlier = {0}, write = {0}, stopped = {0};
    CHECK_OK(berth_file_flush(file, op_ticket(&earlier)));
    LATCH_AWAIT(&disk.begun, 1);
    CHECK_OK(berth_file_write_durable(file, op_ticket(&write), "abc", 3, 0));
    CHECK_OK(berth_file_write_durable(file, op_ticket(&stopped), "de", 2, 3));
    EVENTUALLY(berth_handle_queued_bytes(file) == 0);
    CHECK_OK(op_cancel(&stopped));
    CHECK_STATUS(op_await(&stopped).status, BERTH_CANCELLED);
    CHECK_EQ(stopped.result.bytes, 2);
    release(1);
    CHECK_OK(op_await(&earlier).status);
    LATCH_AWAIT(&disk.begun, 2);
    CHECK(!op_done(&write));
    release(1);
    CHECK_OK(op_await(&write).status);
    CHECK_EQ(write.result.bytes, 3);
    CHECK_OK(berth_port_destroy(port));
}

static berth_status change(unsigned kind, berth_handle *file, berth_ticket *ticket,
                           berth_handle *source)
{
    static const berth_buffer piece = {"ab", 2};
    switch (kind) {
    case 0:
        return berth_file_write(file, ticket, "x", 1, 0);
    case 1:
        return berth_file_writev(file, ticket, &piece, 1, 0);
    case 2:
        return berth_file_append(file, ticket, "x", 1);
    case 3:
        return berth_file_truncate(file, ticket, 100);
    case 4:
        return berth_file_zero(file, ticket, 0, 10);
    default:
        return berth_file_copy_range(file, ticket, 0, source, 0, 10);
    }
}

TEST(durable, every_change_of_a_write_through_file_waits_for_the_disk)
{
    berth_port *port = port_with_held_flushes(0, 1);
    berth_handle *file = write_through_file(port), *source = nameless_file(port, 10);
    struct op op = {0};
    for (unsigned kind = 0; kind < 6; kind++) {
        CHECK_OK(change(kind, file, op_ticket(&op), source));
        LATCH_AWAIT(&disk.begun, kind + 1);
        CHECK(!op_done(&op));
        release(1);
        CHECK_OK(op_await(&op).status);
    }
    CHECK_EQ(op.result.bytes, 10);
    close_and_wait(source);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(durable, appends_keep_their_order_and_a_draining_close_flushes_them)
{
    enum { COUNT = 500, SIZE = 100 };
    berth_port *port = port_with_held_flushes(0, workers);
    berth_handle *file = write_through_file(port);
    static struct op ops[COUNT];
    char *data = traffic_make(COUNT * SIZE, 0);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_file_append(file, op_ticket(&ops[i]), data + i * SIZE, SIZE));
    EVENTUALLY(berth_handle_queued_bytes(file) == 0);
    file_check(file, COUNT * SIZE, 0);
    struct op close = {0};
    CHECK_OK(berth_close_draining(file, op_ticket(&close), AN_HOUR));
    CHECK(!op_done(&ops[0]));
    release(COUNT);
    CHECK_OK(op_await(&close).status);
    for (size_t i = 0; i < COUNT; i++) {
        CHECK(op_await(&ops[i]).status == BERTH_OK && ops[i].result.bytes == SIZE);
        CHECK(workers > 1 || !i || ops[i - 1].order < ops[i].order);
    }
    CHECK(getenv("BERTH_DISABLE") || latch_count(&disk.begun) <= 2);
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

static berth_tier_stats file_threads(berth_port *port)
{
    berth_tier_stats stats;
    CHECK_OK(berth_port_tier_stats(port, BERTH_TIER_FILE, &stats));
    return stats;
}

enum { SLOW = 20, DEFAULT_LIMIT = 64, BEYOND_DEFAULT = 70 };

static void start_slow_flushes(berth_port *port, struct op *ops, unsigned count)
{
    berth_handle *files[BEYOND_DEFAULT];
    for (size_t i = 0; i < count; i++) {
        files[i] = nameless_file(port, 0);
    }
    for (size_t i = 0; i < count; i++)
        CHECK_OK(berth_file_flush(files[i], op_ticket(&ops[i])));
}

static void finish_slow_flushes(berth_port *port, struct op *ops, unsigned count)
{
    release(count);
    for (size_t i = 0; i < count; i++)
        CHECK_OK(op_await(&ops[i]).status);
    EVENTUALLY(file_threads(port).running + file_threads(port).blocked == 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST(file_threads, grow_as_they_block_so_that_other_work_goes_on)
{
    berth_port *port = port_with_held_flushes(0, 1);
    struct op ops[SLOW] = {0}, op = {0};
    start_slow_flushes(port, ops, SLOW);
    LATCH_AWAIT(&disk.begun, SLOW);
    berth_file_info info;
    AWAIT_OK(&op, berth_file_describe(port, op_ticket(&op), NULL, temporary_folder(), 0, &info));
    EVENTUALLY(file_threads(port).blocked == SLOW);
    CHECK_GE(file_threads(port).replacements, SLOW);
    CHECK_EQ(port_stats(port).work.blocked, 0);
    finish_slow_flushes(port, ops, SLOW);
}

TEST(file_threads, stop_growing_at_the_default_limit)
{
    berth_port *port = port_with_held_flushes(0, 1);
    static struct op ops[BEYOND_DEFAULT];
    start_slow_flushes(port, ops, BEYOND_DEFAULT);
    LATCH_AWAIT(&disk.begun, DEFAULT_LIMIT);
    EVENTUALLY(file_threads(port).blocked == DEFAULT_LIMIT);
    settle();
    CHECK_EQ(latch_count(&disk.begun), DEFAULT_LIMIT);
    CHECK_EQ(file_threads(port).queued, BEYOND_DEFAULT - DEFAULT_LIMIT);
    finish_slow_flushes(port, ops, BEYOND_DEFAULT);
}

struct report {
    struct latch count;
    berth_starvation last;
};

static void note_report(void *key, const berth_starvation *starvation)
{
    struct report *report = key;
    if (starvation->tier == BERTH_TIER_FILE && !latch_count(&report->count) &&
        strcmp(starvation->name, "file_flush") == 0) {
        report->last = *starvation;
        latch_raise(&report->count);
    }
}

TEST(file_threads, keep_to_their_limit_and_report_starvation)
{
    enum { LIMIT = 3 };
    struct report report = {0};
    flushes_hook(flush_when_released);
    berth_port *port =
        port_with_options((berth_port_options){.on_starvation = note_report,
                                               .starvation_key = &report,
                                               .starvation_time = 10 * BERTH_MILLISECOND},
                          1);
    CHECK_INVALID(berth_port_set_max_file_threads(port, 0));
    CHECK_INVALID(berth_port_set_max_file_threads(port, BERTH_THREADS_MAX + 1));
    CHECK_INVALID(berth_port_tier_stats(port, (berth_tier)3, &(berth_tier_stats){0}));
    CHECK_OK(berth_port_set_max_file_threads(port, LIMIT));
    struct op ops[SLOW] = {0};
    start_slow_flushes(port, ops, SLOW);
    LATCH_AWAIT(&report.count, 1);
    EVENTUALLY(file_threads(port).blocked == LIMIT);
    berth_tier_stats stats = file_threads(port);
    CHECK(stats.queued == SLOW - LIMIT && stats.available == 0 && stats.starvations >= 1);
    CHECK(report.last.queued && !report.last.function);
    CHECK_OK(berth_port_set_max_file_threads(port, SLOW));
    LATCH_AWAIT(&disk.begun, SLOW);
    finish_slow_flushes(port, ops, SLOW);
}
