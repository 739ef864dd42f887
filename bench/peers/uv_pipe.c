/* berth-pipe's peer on libuv. */
#include "peer.h"

#include <uv.h>

static uv_pipe_t reader, writer;
static char sent[BENCH_MESSAGE_SIZE], received[BENCH_READ_SIZE];
static uint64_t count;
static berth_time turn_end;

static void send_one(void)
{
    uv_buf_t buffer = uv_buf_init(sent, sizeof sent);
    peer_check(uv_try_write((uv_stream_t *)&writer, &buffer, 1), "cannot write");
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)handle;
    (void)suggested;
    *buffer = uv_buf_init(received, sizeof received);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    (void)buffer;
    if (size != sizeof sent)
        bench_fail("a message did not pass whole");
    if (++count % 256 || berth_now() < turn_end)
        send_one();
    else
        uv_stop(stream->loop);
}

static uint64_t turn(berth_time end)
{
    turn_end = end;
    count = 0;
    send_one();
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return count;
}

static void adopt(uv_pipe_t *end, uv_file file)
{
    peer_check(uv_pipe_init(uv_default_loop(), end, 0), "cannot make a handle");
    peer_check(uv_pipe_open(end, file), "cannot adopt the pipe");
}

int main(int argc, char **argv)
{
    bench_parse("uv-pipe", "Passes 64 bytes at a time through a pipe.",
                (example_option[]){BENCH_SECONDS_OPTION, {0}}, argc, argv);
    uv_file files[2];
    peer_check(uv_pipe(files, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE), "cannot make a pipe");
    adopt(&reader, files[0]);
    adopt(&writer, files[1]);
    peer_check(uv_read_start((uv_stream_t *)&reader, lend_buffer, on_read), "cannot read");
    bench_take_turns(turn, "messages");
    return 0;
}
