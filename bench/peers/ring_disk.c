/* The limit for file transfers: a bare ring, and nothing else. */
#include "disk.h"
#include "ring.h"

static int file;
static uint32_t registered;

static void start(size_t place)
{
    uint64_t offset = 0;
    if (!disk_next(place, &offset))
        return;
    struct io_uring_sqe *sqe = ring_submission(place + 1);
    int plain = disk.writes ? IORING_OP_WRITE : IORING_OP_READ;
    int fixed = disk.writes ? IORING_OP_WRITE_FIXED : IORING_OP_READ_FIXED;
    io_uring_prep_rw(registered ? fixed : plain, sqe, registered ? 0 : file, disk_blocks[place],
                     DISK_BLOCK_SIZE, offset);
    if (registered)
        sqe->flags |= IOSQE_FIXED_FILE;
}

static void on_transferred(const struct io_uring_cqe *done)
{
    size_t place = done->user_data - 1;
    disk_verify(place, done->res);
    start(place);
}

static void run_batch(void)
{
    ring_run_batch(on_transferred);
}

static uint64_t turn(berth_time end)
{
    return disk_turn(end, start, run_batch);
}

int main(int argc, char **argv)
{
    example_option option = {"--registered", "register the file and the buffers with the ring",
                             .number = &registered};
    disk_prepare("ring-disk", option, argc, argv);
    file = disk_open();
    ring_open(0);
    if (registered)
        ring_register(file, (struct iovec){disk_blocks, disk.depth * sizeof *disk_blocks});
    disk_take_turns(turn);
    return 0;
}
