/* How many calls gathered sends and shared flushes take. */
#include "natives.h"
#include "substitute.h"

#include <stdatomic.h>

static atomic_int sends, flushes;
static struct latch disk;

static int(WINAPI *real_send)(SOCKET, WSABUF *, DWORD, DWORD *, DWORD, OVERLAPPED *, void *);
static BOOL(WINAPI *real_write)(HANDLE, const void *, DWORD, DWORD *, OVERLAPPED *);
static BOOL(WINAPI *real_flush)(HANDLE);

static int WINAPI counted_send(SOCKET socket, WSABUF *vectors, DWORD count, DWORD *bytes,
                               DWORD flags, OVERLAPPED *overlapped, void *routine)
{
    sends++;
    return real_send(socket, vectors, count, bytes, flags, overlapped, routine);
}

static BOOL WINAPI counted_write(HANDLE pipe, const void *data, DWORD size, DWORD *bytes,
                                 OVERLAPPED *overlapped)
{
    sends++;
    return real_write(pipe, data, size, bytes, overlapped);
}

enum { REPLIES = 16, TRIES = 50 };
enum stream_kind { ACCEPTED, ADOPTED, NAMED_PIPE };

static berth_handle *connect_to_plain_peer(berth_port *port, enum stream_kind kind,
                                           berth_native *peer)
{
    berth_ticket ticket = {0};
    berth_address address;
    berth_handle *stream;
    if (kind == NAMED_PIPE) {
        struct device_name name = device_name("pipe");
        *peer = (berth_native)pipe_server(name.text, 0);
        CHECK_OK(berth_local_connect(port, &ticket, NULL, name.text));
        return wait_one(port).opened;
    }
    CHECK_OK(berth_accept(tcp_listener_open(port, &address), &ticket));
    *peer = plain_connect(&address);
    stream = wait_one(port).opened;
    if (kind == ADOPTED) {
        berth_native plain = *peer;
        *peer = berth_handle_native(stream);
        CHECK_OK(berth_adopt(port, plain, &stream));
    }
    return stream;
}

/* The watcher may pass on the sends of a handler that is preempted, so the fewest count. */
static void count_calls_of_a_burst(enum stream_kind kind, const char *disabled, int expected)
{
    static berth_ticket tickets[REPLIES];
    static const char letters[] = "abcdefghijklmnop";
    set_environment("BERTH_DISABLE", disabled);
    SUBSTITUTE(WSASend, counted_send, real_send);
    SUBSTITUTE(WriteFile, counted_write, real_write);
    berth_port *port = port_create(1);
    berth_native peer;
    berth_handle *server = connect_to_plain_peer(port, kind, &peer);
    int fewest = REPLIES;
    for (int try = 0; try < TRIES; try++) {
        sends = 0;
        CHECK_OK(berth_send(server, tickets, letters, 1));
        CHECK_EQ(sends, 1);
        for (int i = 1; i < REPLIES; i++)
            CHECK_OK(berth_send(server, &tickets[i], letters + i, 1));
        for (int i = 0; i < REPLIES; i++)
            CHECK_EQ(wait_one(port).bytes, 1);
        for (int i = 0; i < REPLIES; i++) {
            char letter = 0;
            if (kind == NAMED_PIPE)
                CHECK(ReadFile((HANDLE)peer, &letter, 1, NULL, &(OVERLAPPED){0}));
            else
                CHECK_EQ(plain_recv(peer, &letter, 1), 1);
            CHECK_EQ(letter, letters[i]);
        }
        fewest = sends < fewest ? sends : fewest;
    }
    CHECK_EQ(fewest, expected);
    if (kind == ACCEPTED)
        plain_close(peer);
    if (kind == NAMED_PIPE)
        CHECK(CloseHandle((HANDLE)peer));
    leave_and_destroy(port);
}
TEST_CALLING(win32_gather, burst_takes_two_calls, count_calls_of_a_burst(ACCEPTED, NULL, 2))
TEST_CALLING(win32_gather, on_an_adopted_socket, count_calls_of_a_burst(ADOPTED, NULL, 2))
TEST_CALLING(win32_gather, on_a_local_stream, count_calls_of_a_burst(NAMED_PIPE, NULL, 2))
TEST_CALLING(win32_gather, can_be_switched_off, count_calls_of_a_burst(ACCEPTED, "gather", REPLIES))

static BOOL WINAPI slow_flush(HANDLE file)
{
    int number = ++flushes;
    LATCH_AWAIT(&disk, 1);
    SetLastError(ERROR_DISK_FULL);
    return number == 1 && real_flush(file);
}

TEST(win32_gather, flushes_that_wait_share_one_call_and_its_error)
{
    static struct op ops[REPLIES];
    set_environment("BERTH_DISABLE", NULL);
    SUBSTITUTE(FlushFileBuffers, slow_flush, real_flush);
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, 10);
    for (int i = 0; i < REPLIES; i++) {
        CHECK_OK(berth_file_flush(file, op_ticket(&ops[i])));
        EVENTUALLY(flushes == 1);
    }
    latch_raise(&disk);
    for (int i = 0; i < REPLIES; i++)
        CHECK_STATUS(op_await(&ops[i]).status, i ? BERTH_DISK_FULL : BERTH_OK);
    CHECK_EQ(flushes, 2);
    CHECK_OK(berth_port_destroy(port));
}
