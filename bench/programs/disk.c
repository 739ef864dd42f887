/* berth-disk: random reads or writes of a file. */
#include "disk.h"
#include "driver.h"

static berth_port *port;
static berth_handle *file;
static berth_ticket tickets[DISK_DEPTH_MAX];

static void start(size_t place)
{
    uint64_t offset = 0;
    if (!disk_next(place, &offset))
        return;
    void *block = disk_blocks[place];
    bench_check(disk.writes
                    ? berth_file_write(file, &tickets[place], block, DISK_BLOCK_SIZE, offset)
                    : berth_file_read(file, &tickets[place], block, DISK_BLOCK_SIZE, offset),
                "cannot start a transfer");
}

static void take_batch(void)
{
    berth_completion batch[BERTH_BATCH_MAX];
    size_t count = driver_wait(port, batch);
    for (size_t i = 0; i < count; i++) {
        size_t place = (size_t)(batch[i].ticket - tickets);
        bench_check(batch[i].status, "a transfer failed");
        disk_verify(place, (int64_t)batch[i].bytes);
        start(place);
    }
}

static uint64_t turn(berth_time end)
{
    driver_enter(port);
    uint64_t count = disk_turn(end, start, take_batch);
    berth_port_leave(port);
    return count;
}

int main(int argc, char **argv)
{
    disk_prepare("berth-disk", (example_option){0}, argc, argv);
    port = driver_open();
    file = driver_open_file(port, disk.path,
                            (disk.writes ? BERTH_FILE_WRITE : BERTH_FILE_READ) |
                                (disk.unbuffered ? BERTH_FILE_UNBUFFERED : 0));
    disk_take_turns(turn);
    return 0;
}
