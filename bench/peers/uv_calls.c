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
        uv_process_t child;
        uv_handle_t listener; /* one of the next three, which keeps the loop alive during a call */
        uv_fs_event_t watch;
        uv_signal_t signal;
        uv_udp_t socket;
    };
    uint64_t count;
    const call_paths *paths;
    uv_file file;
    uv_buf_t data;
    struct sockaddr_in address;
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
    else if (request->fs_type == UV_FS_SCANDIR && result != CALL_LISTED)
        bench_fail("a listing is incomplete");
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

static void heard(uv_handle_t *listener, int result)
{
    uv_unref(listener);
    go_on((chain *)(void *)listener, result);
}

static void on_changed(uv_fs_event_t *watch, const char *name, int events, int status)
{
    (void)name, (void)events;
    heard((uv_handle_t *)watch, status);
}

static void on_signalled(uv_signal_t *signal, int number)
{
    heard((uv_handle_t *)signal, number);
}

static void give_buffer(uv_handle_t *socket, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    *buffer = ((chain *)(void *)socket)->data;
}

static void on_received(uv_udp_t *socket, ssize_t size, const uv_buf_t *buffer,
                        const struct sockaddr *from, unsigned flags)
{
    (void)buffer, (void)flags;
    if (size || from)
        heard((uv_handle_t *)socket, (int)size);
}

static void on_closed(uv_handle_t *child)
{
    go_on((chain *)(void *)child, 0);
}

static void on_exited(uv_process_t *child, int64_t code, int signal)
{
    (void)code, (void)signal;
    uv_close((uv_handle_t *)child, on_closed);
}

static int spawn(uv_loop_t *loop, chain *c)
{
    char *arguments[] = {(char[]){CALL_PROGRAM}, NULL};
    uv_stdio_container_t streams[3];
    for (int i = 0; i < 3; i++)
        streams[i] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = i};
    uv_process_options_t options = {.exit_cb = on_exited,
                                    .file = CALL_PROGRAM,
                                    .args = arguments,
                                    .stdio_count = 3,
                                    .stdio = streams};
    return uv_spawn(loop, &c->child, &options);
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
    case CALL_COPY:
        return undoes ? uv_fs_unlink(loop, &c->fs, at->unused, on_filed)
                      : uv_fs_copyfile(loop, &c->fs, at->file, at->unused, UV_FS_COPYFILE_EXCL,
                                       on_filed);
    case CALL_WATCH:
    case CALL_SIGNAL:
        uv_ref(&c->listener);
        calls_cause(at);
        return 0;
    case CALL_DATAGRAM:
        uv_ref(&c->listener);
        return uv_udp_try_send(&c->socket, &c->data, 1, (struct sockaddr *)&c->address);
    case CALL_LIST:
        return uv_fs_scandir(loop, &c->fs, calls.listed, 0, on_filed);
    case CALL_SPAWN:
        return spawn(loop, c);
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

static void prepare_for_kind(uv_loop_t *loop, chain *c)
{
    if (calls.kind == CALL_TIMER) {
        peer_check(uv_timer_init(loop, &c->timer), "cannot make a timer");
    } else if (calls.kind == CALL_WATCH) {
        peer_check(uv_fs_event_init(loop, &c->watch), "cannot make a watch");
        peer_check(uv_fs_event_start(&c->watch, on_changed, c->paths->file, 0), "cannot watch");
    } else if (calls.kind == CALL_SIGNAL) {
        peer_check(uv_signal_init(loop, &c->signal), "cannot make a signal's handle");
        peer_check(uv_signal_start(&c->signal, on_signalled, c->paths->signal),
                   "cannot catch a signal");
    } else if (calls.kind == CALL_DATAGRAM) {
        struct sockaddr *address = (struct sockaddr *)&c->address;
        peer_check(uv_ip4_addr(CALL_LOOPBACK, 0, &c->address), "cannot parse an address");
        peer_check(uv_udp_init(loop, &c->socket), "cannot open a socket");
        peer_check(uv_udp_bind(&c->socket, address, 0), "cannot bind");
        peer_check(uv_udp_getsockname(&c->socket, address, &(int){sizeof c->address}),
                   "cannot read an address");
        peer_check(uv_udp_recv_start(&c->socket, give_buffer, on_received), "cannot receive");
    } else {
        c->file = peer_check(uv_fs_open(NULL, &c->fs, c->paths->file, UV_FS_O_RDWR, 0, NULL),
                             "cannot open a file");
    }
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
        prepare_for_kind(uv_default_loop(), &chains[i]);
    }
    bench_take_turns(calls_turn, "calls");
    return 0;
}
