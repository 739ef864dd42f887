/* berth-calls' peer on libuv, with its default of four threads for blocking work. */
#include "calls.h"
#include "peer.h"

#include <uv.h>

typedef struct chain {
    _Alignas(128) union {
        uv_work_t work;
        uv_fs_t fs;
        uv_getaddrinfo_t lookup;
        uv_timer_t timer;
    };
    uint64_t count;
    const call_paths *paths;
    uv_file file;
    uv_buf_t data;
} chain;

static chain *chains;

static void call(chain *c);

static void go_on(chain *c, int result)
{
    peer_check(result, "a call failed");
    if (calls_count(&c->count))
        call(c);
}

static void work(uv_work_t *request)
{
    (void)request;
    calls_work();
}

static void on_worked(uv_work_t *request, int status)
{
    go_on((chain *)(void *)request, status);
}

static void on_filed(uv_fs_t *request)
{
    chain *c = (chain *)(void *)request;
    int result = (int)request->result;
    if (request->fs_type == UV_FS_OPEN)
        c->file = result;
    uv_fs_req_cleanup(request);
    go_on(c, result);
}

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *found)
{
    uv_freeaddrinfo(found);
    go_on((chain *)(void *)request, status);
}

static void on_due(uv_timer_t *timer)
{
    go_on((chain *)(void *)timer, 0);
}

static int start(uv_loop_t *loop, chain *c)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    const call_paths *at = c->paths;
    bool undoes = c->count % 2;
    switch (calls.kind) {
    case CALL_JOB:
        return uv_queue_work(loop, &c->work, work, on_worked);
    case CALL_DESCRIBE:
        return uv_fs_stat(loop, &c->fs, at->file, on_filed);
    case CALL_OPEN:
        return undoes ? uv_fs_close(loop, &c->fs, c->file, on_filed)
                      : uv_fs_open(loop, &c->fs, at->file, UV_FS_O_RDONLY, 0, on_filed);
    case CALL_SIZE:
        return uv_fs_fstat(loop, &c->fs, c->file, on_filed);
    case CALL_RENAME:
        return undoes ? uv_fs_rename(loop, &c->fs, at->unused, at->file, on_filed)
                      : uv_fs_rename(loop, &c->fs, at->file, at->unused, on_filed);
    case CALL_DIRECTORY:
        return undoes ? uv_fs_rmdir(loop, &c->fs, at->unused, on_filed)
                      : uv_fs_mkdir(loop, &c->fs, at->unused, 0700, on_filed);
    case CALL_LINK:
        return uv_fs_readlink(loop, &c->fs, at->link, on_filed);
    case CALL_RESOLVE:
        return uv_getaddrinfo(loop, &c->lookup, on_resolved, CALL_HOST, NULL, &hints);
    case CALL_READ:
        return uv_fs_read(loop, &c->fs, c->file, &c->data, 1, 0, on_filed);
    case CALL_WRITE:
        return uv_fs_write(loop, &c->fs, c->file, &c->data, 1, 0, on_filed);
    case CALL_FLUSH:
        return uv_fs_fdatasync(loop, &c->fs, c->file, on_filed);
    case CALL_TIMER:
        return uv_timer_start(&c->timer, on_due, 1, 0);
    default:
        return UV_ENOTSUP;
    }
}

static void call(chain *c)
{
    peer_check(start(uv_default_loop(), c), "cannot start a call");
}

static uint64_t calls_turn(berth_time end)
{
    calls.turn_end = end;
    for (chain *c = chains; c < chains + calls.depth; c++) {
        c->count = 0;
        call(c);
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    uint64_t count = 0;
    for (const chain *c = chains; c < chains + calls.depth; c++)
        count += c->count;
    return count;
}

int main(int argc, char **argv)
{
    calls_prepare("uv-calls", argc, argv);
    chains = berth_aligned_alloc(_Alignof(chain), calls.depth * sizeof *chains);
    if (!chains)
        bench_fail("out of memory");
    for (uint32_t i = 0; i < calls.depth; i++) {
        chains[i] = (chain){.paths = &calls.paths[i]};
        chains[i].data = uv_buf_init(bench_allocate(calls.size, 1), calls.size);
        if (calls.kind == CALL_TIMER)
            peer_check(uv_timer_init(uv_default_loop(), &chains[i].timer), "cannot make a timer");
        else
            chains[i].file = peer_check(
                uv_fs_open(NULL, &chains[i].fs, calls.paths[i].file, UV_FS_O_RDWR, 0, NULL),
                "cannot open a file");
    }
    bench_take_turns(calls_turn, "calls");
    return 0;
}
