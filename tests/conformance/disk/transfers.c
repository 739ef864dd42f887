/* Many unbuffered transfers in flight, and the contract's rules for them. */
#include "blocks.h"

#include <string.h>

#define THOUSANDS (calls_are_slow() ? 600U : 4000U)

TEST_WITH_WORKERS(disk, thousands_of_transfers_can_be_in_flight)
{
    berth_port *port = port_with_workers(workers);
    struct blocks blocks = blocks_open(port, THOUSANDS, BERTH_FILE_UNBUFFERED);
    blocks_check(&blocks);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(disk, writes_that_extend_the_file_or_fill_its_holes_can_be_in_flight)
{
    berth_port *port = port_with_workers(workers);
    struct blocks blocks = blocks_open(port, 600, BERTH_FILE_UNBUFFERED);
    AWAIT_OK(blocks.ops, berth_file_truncate(blocks.file, op_ticket(blocks.ops), 200 * BLOCK));
    AWAIT_OK(blocks.ops, berth_file_truncate(blocks.file, op_ticket(blocks.ops), 400 * BLOCK));
    blocks_check(&blocks);
    CHECK_EQ(file_size(blocks.file), 600 * BLOCK);
    CHECK_OK(berth_port_destroy(port));
}

struct starter {
    struct hold hold;
    struct blocks blocks;
    struct op backlog[8];
};

static void read_blocks(struct hold *hold)
{
    blocks_read(&BERTH_CONTAINER_OF(hold, struct starter, hold)->blocks);
}

/* A worker that has more completions in hand holds transfers back, to submit them together. Both
 * workers are kept busy until those are queued, so that one of them takes all. */
static void go_on_beside(enum manner manner)
{
    berth_port *port = port_with_workers(2);
    struct starter starter = {.hold = {.manner = manner, .first = read_blocks},
                              .blocks = blocks_open(port, 600, BERTH_FILE_UNBUFFERED)};
    blocks_write(&starter.blocks);
    blocks_await(&starter.blocks);
    struct hold busy[2];
    holds_prepare(busy, COUNT_OF(busy), COMPUTING);
    hold_enter(port, &busy[0]);
    hold_enter(port, &busy[1]);
    hold_post(port, &starter.hold);
    for (size_t i = 0; i < COUNT_OF(starter.backlog); i++)
        CHECK_OK(berth_post(port, op_ticket(&starter.backlog[i]), NULL, 0));
    hold_release(&busy[0]);
    EVENTUALLY(starter.hold.entered);
    hold_release(&busy[1]);
    blocks_await(&starter.blocks);
    hold_release(&starter.hold);
    CHECK_OK(berth_port_destroy(port));
    blocks_free(&starter.blocks);
}

TEST_CALLING(disk, transfers_go_on_while_their_handler_blocks, go_on_beside(WAITING))
TEST_CALLING(disk, transfers_go_on_while_their_handler_computes, go_on_beside(COMPUTING))

static void write_blocks(void *blocks)
{
    blocks_write(blocks);
}

TEST(disk, transfers_outlive_the_thread_that_started_them)
{
    berth_port *port = port_with_workers(1);
    struct blocks blocks = blocks_open(port, 600, BERTH_FILE_UNBUFFERED);
    thread_join(thread_start(write_blocks, &blocks));
    blocks_await(&blocks);
    blocks_read(&blocks);
    blocks_await(&blocks);
    CHECK_OK(berth_port_destroy(port));
    blocks_free(&blocks);
}

/* Each read is whole, or cancelled with a true count. */
static void check_stopped_reads(struct blocks *blocks)
{
    for (size_t i = 0; i < blocks->count; i++) {
        CHECK(op_done(&blocks->ops[i]));
        berth_completion done = op_await(&blocks->ops[i]);
        CHECK(done.status == BERTH_CANCELLED || (!done.status && done.bytes == BLOCK));
        traffic_check(blocks->data + i * BLOCK, done.bytes, i * BLOCK);
    }
}

static void stop_reads(unsigned workers, bool destroys)
{
    berth_port *port = port_with_workers(workers);
    struct blocks blocks = blocks_open(port, THOUSANDS, BERTH_FILE_UNBUFFERED);
    blocks_write(&blocks);
    blocks_await(&blocks);
    blocks_read(&blocks);
    for (size_t i = 0; i < blocks.count; i += 5)
        op_cancel(&blocks.ops[i]);
    if (destroys)
        CHECK_OK(berth_port_destroy(port));
    else
        close_and_wait(blocks.file);
    check_stopped_reads(&blocks);
    blocks_free(&blocks);
    CHECK_OK(berth_port_destroy(destroys ? NULL : port));
}

TEST_WITH_WORKERS(disk, close_comes_after_the_kernel_is_done_with_every_buffer)
{
    stop_reads(workers, false);
}

TEST_WITH_WORKERS(disk, destroy_returns_after_the_kernel_is_done_with_every_buffer)
{
    stop_reads(workers, true);
}

TEST(disk, draining_close_finishes_every_write)
{
    berth_port *port = port_with_workers(1);
    struct blocks blocks =
        blocks_open(port, THOUSANDS, BERTH_FILE_UNBUFFERED | BERTH_FILE_WRITE_THROUGH);
    struct op close = {0};
    blocks_write(&blocks);
    AWAIT_OK(&close, berth_close_draining(blocks.file, op_ticket(&close), AN_HOUR));
    blocks_await(&blocks);
    CHECK_OK(berth_port_destroy(port));
    blocks_free(&blocks);
}

TEST(disk, access_that_was_not_asked_for_is_denied)
{
    berth_port *port = port_with_workers(1);
    struct blocks blocks = blocks_open(port, 1, BERTH_FILE_UNBUFFERED);
    struct scratch scratch;
    scratch_create(port, &scratch, BLOCK);
    berth_handle *reader = file_open(port, scratch.path, BERTH_FILE_READ | BERTH_FILE_UNBUFFERED);
    berth_handle *writer = file_open(port, scratch.path, BERTH_FILE_WRITE | BERTH_FILE_UNBUFFERED);
    struct op *op = blocks.ops;
    AWAIT_STATUS(op, berth_file_read(writer, op_ticket(op), blocks.data, BLOCK, 0),
                 BERTH_ACCESS_DENIED);
    AWAIT_STATUS(op, berth_file_write(reader, op_ticket(op), blocks.data, BLOCK, 0),
                 BERTH_ACCESS_DENIED);
    scratch_finish(port, &scratch);
    blocks_free(&blocks);
}
