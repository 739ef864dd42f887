/* berth-disk's peer on libuv, which gives transfers to its thread pool. */
#include "disk.h"
#include "peer.h"

#include <uv.h>

static uv_file file;
static uv_fs_t requests[DISK_DEPTH_MAX];

static void on_transferred(uv_fs_t *request);

static void start(size_t place)
{
    uint64_t offset = 0;
    uv_buf_t buffer = uv_buf_init(disk_blocks[place], DISK_BLOCK_SIZE);
    if (disk_next(place, &offset))
        peer_check((disk.writes ? uv_fs_write : uv_fs_read)(uv_default_loop(), &requests[place],
                                                            file, &buffer, 1, (int64_t)offset,
                                                            on_transferred),
                   "cannot start a transfer");
}

static void on_transferred(uv_fs_t *request)
{
    size_t place = (size_t)(request - requests);
    disk_verify(place, request->result);
    uv_fs_req_cleanup(request);
    start(place);
}

static void run_loop(void)
{
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static uint64_t turn(berth_time end)
{
    return disk_turn(end, start, run_loop);
}

int main(int argc, char **argv)
{
    disk_prepare("uv-disk", (example_option){0}, argc, argv);
    file = disk_open();
    disk_take_turns(turn);
    return 0;
}
