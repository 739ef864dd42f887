/* Which calls the backend makes, and what it does with answers that are hard to provoke. */
#include "natives.h"
#include "substitute.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_int receives, sends, dequeues, posts;
static atomic_bool posts_refused;

static int(WINAPI *real_receive)(SOCKET, WSABUF *, DWORD, DWORD *, DWORD *, OVERLAPPED *, void *);
static int(WINAPI *real_send)(SOCKET, WSABUF *, DWORD, DWORD *, DWORD, OVERLAPPED *, void *);
static BOOL(WINAPI *real_dequeue)(HANDLE, OVERLAPPED_ENTRY *, ULONG, ULONG *, DWORD, BOOL);
static BOOL(WINAPI *real_post)(HANDLE, DWORD, ULONG_PTR, OVERLAPPED *);
static LONG(WINAPI *real_version)(OSVERSIONINFOEXW *);

static int WINAPI counted_receive(SOCKET socket, WSABUF *vectors, DWORD count, DWORD *bytes,
                                  DWORD *flags, OVERLAPPED *overlapped, void *routine)
{
    receives++;
    return real_receive(socket, vectors, count, bytes, flags, overlapped, routine);
}

static int WINAPI counted_send(SOCKET socket, WSABUF *vectors, DWORD count, DWORD *bytes,
                               DWORD flags, OVERLAPPED *overlapped, void *routine)
{
    sends++;
    return real_send(socket, vectors, count, bytes, flags, overlapped, routine);
}

static BOOL WINAPI counted_dequeue(HANDLE port, OVERLAPPED_ENTRY *packets, ULONG room, ULONG *count,
                                   DWORD timeout, BOOL alertable)
{
    dequeues++;
    return real_dequeue(port, packets, room, count, timeout, alertable);
}

static BOOL WINAPI refusable_post(HANDLE port, DWORD bytes, ULONG_PTR key, OVERLAPPED *overlapped)
{
    bool refused = posts_refused;
    posts++;
    SetLastError(ERROR_NO_SYSTEM_RESOURCES);
    return !refused && real_post(port, bytes, key, overlapped);
}

/* The peer's plain calls are not among those counted. */
static void count_calls(void)
{
    set_environment("BERTH_DISABLE", NULL);
    SUBSTITUTE(WSARecv, counted_receive, real_receive);
    SUBSTITUTE(WSASend, counted_send, real_send);
    SUBSTITUTE(GetQueuedCompletionStatusEx, counted_dequeue, real_dequeue);
    SUBSTITUTE(PostQueuedCompletionStatus, refusable_post, real_post);
}

static void count_calls_of_an_echo(bool pooled)
{
    enum { ECHOES = 3 * BERTH_INLINE_BUDGET };
    count_calls();
    berth_port *port = port_create(1);
    berth_address address;
    berth_buffer_pool *pool;
    berth_ticket ticket = {0};
    CHECK_OK(berth_buffer_pool_create(port, 64, 1, &pool));
    CHECK_OK(berth_accept(tcp_listener_open(port, &address), &ticket));
    berth_native peer = plain_connect(&address);
    berth_handle *server = wait_one(port).opened;

    receives = sends = dequeues = posts = 0;
    for (int i = 0; i < ECHOES; i++) {
        char byte;
        berth_completion sent;
        CHECK_OK(pooled ? berth_recv_pooled(server, &ticket, pool)
                        : berth_recv(server, &ticket, &byte, 1));
        CHECK_EQ(plain_send(peer, "x", 1), 1);
        CHECK_OK(berth_buffer_release(pool, wait_one(port).buffer));
        CHECK_STATUS(berth_send(server, berth_with_inline(&ticket, &sent), "x", 1), BERTH_DONE);
        CHECK_EQ(plain_recv(peer, &byte, 1), 1);
    }
    CHECK_EQ(receives, pooled ? 2 * ECHOES : ECHOES);
    CHECK_EQ(sends, ECHOES);
    CHECK_EQ(dequeues, ECHOES);
    CHECK_EQ(posts, 0);
    plain_close(peer);
    leave_and_destroy(port);
}
TEST_CALLING(win32_calls, echo_takes_three, count_calls_of_an_echo(false))
TEST_CALLING(win32_calls, echo_from_a_buffer_pool_takes_four, count_calls_of_an_echo(true))

/* Every connection has a request waiting, and the thread takes one completion at a time. */
TEST(win32_calls, echo_under_load_takes_little_more_than_two)
{
    enum { PEERS = 32, ROUNDS = 4 };
    static berth_ticket tickets[PEERS];
    berth_native peers[PEERS];
    berth_handle *servers[PEERS];
    char bytes[PEERS];
    count_calls();
    berth_port *port = port_create(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    for (int i = 0; i < PEERS; i++) {
        CHECK_OK(berth_accept(listener, tickets));
        peers[i] = plain_connect(&address);
        servers[i] = wait_one(port).opened;
    }
    receives = sends = dequeues = posts = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PEERS; i++) {
            CHECK_OK(berth_recv(servers[i], &tickets[i], &bytes[i], 1));
            CHECK_EQ(plain_send(peers[i], "x", 1), 1);
        }
        EVENTUALLY(port_stats(port).io.queued == PEERS);
        for (int i = 0; i < PEERS; i++) {
            berth_completion sent;
            ptrdiff_t which = wait_one(port).ticket - tickets;
            berth_ticket *ticket = berth_with_inline(&tickets[which], &sent);
            CHECK_STATUS(berth_send(servers[which], ticket, "x", 1), BERTH_DONE);
        }
    }
    CHECK_EQ(receives + sends + dequeues + posts, ROUNDS * (2 * PEERS + 1));
    leave_and_destroy(port);
    for (int i = 0; i < PEERS; i++)
        plain_close(peers[i]);
}

static DWORD idler;
static struct latch idle, batch_taken;

static BOOL WINAPI dequeue_after_the_batch(HANDLE port, OVERLAPPED_ENTRY *packets, ULONG room,
                                           ULONG *count, DWORD timeout, BOOL alertable)
{
    if (GetCurrentThreadId() == idler) {
        latch_raise(&idle);
        LATCH_AWAIT(&batch_taken, 1);
    }
    return real_dequeue(port, packets, room, count, timeout, alertable);
}

enum { BATCH = 8 };

static DWORD WINAPI take_the_rest(void *port)
{
    for (int i = 1; i < BATCH; i++)
        CHECK_EQ(wait_one(port).bytes, i);
    berth_port_leave(port);
    return 0;
}

/* This thread stays in its handler, with no hint. */
static void other_thread_gets_the_rest_of_a_batch(bool was_idle)
{
    static berth_ticket tickets[BATCH];
    SUBSTITUTE(GetQueuedCompletionStatusEx, dequeue_after_the_batch, real_dequeue);
    berth_port *port = port_create(1);
    HANDLE other = CreateThread(NULL, 0, take_the_rest, port, CREATE_SUSPENDED, &idler);
    if (was_idle) {
        ResumeThread(other);
        LATCH_AWAIT(&idle, 1);
    }
    for (int i = 0; i < BATCH; i++)
        CHECK_OK(berth_post(port, &tickets[i], NULL, i));
    CHECK_EQ(wait_one(port).bytes, 0);
    latch_raise(&batch_taken);
    ResumeThread(other);
    CHECK_EQ(WaitForSingleObject(other, PATIENCE_MS), WAIT_OBJECT_0);
    CHECK(CloseHandle(other));
    leave_and_destroy(port);
}
TEST_CALLING(win32_calls, idle_thread_gets_the_rest_of_a_batch,
             other_thread_gets_the_rest_of_a_batch(true))
TEST_CALLING(win32_calls, new_thread_gets_the_rest_of_a_batch,
             other_thread_gets_the_rest_of_a_batch(false))

/* Nothing serves the port while the clients come, so only the kernel can have taken them. */
TEST(win32_calls, every_accept_waits_in_the_kernel)
{
    enum { ACCEPTS = 32 };
    static berth_ticket tickets[ACCEPTS];
    berth_native clients[ACCEPTS - 1];
    berth_port *port = port_create(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    for (int i = 0; i < ACCEPTS; i++)
        CHECK_OK(berth_accept(listener, &tickets[i]));
    CHECK_OK(berth_cancel(&tickets[1], berth_ticket_id(&tickets[1])));
    berth_completion cancelled = wait_one(port);
    CHECK(cancelled.ticket == &tickets[1] && cancelled.status == BERTH_CANCELLED);
    for (int i = 0; i < ACCEPTS - 1; i++)
        clients[i] = plain_connect(&address);
    EVENTUALLY(port_stats(port).io.queued == ACCEPTS - 1);
    for (int i = 0; i < ACCEPTS - 1; i++)
        CHECK(wait_one(port).opened);
    for (int i = 0; i < ACCEPTS - 1; i++)
        plain_close(clients[i]);
    leave_and_destroy(port);
}

TEST(win32_calls, posts_that_the_system_refuses_arrive_later_and_in_order)
{
    enum { TICKETS = 100 };
    static berth_ticket tickets[TICKETS];
    SUBSTITUTE(PostQueuedCompletionStatus, refusable_post, real_post);
    berth_port *port = port_create(1);
    posts_refused = true;
    for (int i = 0; i < TICKETS / 2; i++)
        CHECK_OK(berth_post(port, &tickets[i], NULL, i));
    EVENTUALLY(posts > 2);
    check_empty(port);
    CHECK_EQ(port_stats(port).io.queued, TICKETS / 2);

    posts_refused = false;
    for (int i = TICKETS / 2; i < TICKETS; i++)
        CHECK_OK(berth_post(port, &tickets[i], NULL, i));
    for (int i = 0; i < TICKETS; i++)
        CHECK_EQ(wait_one(port).bytes, i);
    check_empty(port);
    leave_and_destroy(port);
}

static BYTE edition;

static LONG WINAPI version_with_edition(OSVERSIONINFOEXW *version)
{
    LONG status = real_version(version);
    version->wProductType = edition;
    return status;
}

static void send_part(struct link link, berth_handle *file, size_t offset, size_t length,
                      berth_status status, size_t sent)
{
    enum { HEAD = 100 };
    struct op op = {0};
    void *head = traffic_make(HEAD, offset - HEAD);
    CHECK_OK(berth_send_file(link.writer, op_ticket(&op), head, HEAD, file, offset, length));
    receive_traffic(link.reader, HEAD + sent, offset - HEAD);
    berth_completion done = op_await(&op);
    CHECK_STATUS(done.status, status);
    CHECK_EQ(done.bytes, HEAD + sent);
    free(head);
}

static void send_a_file_on(BYTE product, const char *disabled, bool reads_it)
{
    edition = product;
    set_environment("BERTH_DISABLE", disabled);
    SUBSTITUTE(RtlGetVersion, version_with_edition, real_version);
    count_reads();
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, MIB);
    reads = 0;
    struct link link = link_open(port, TCP);
    send_part(link, file, 1000, MIB - 2000, BERTH_OK, MIB - 2000);
    send_part(link, file, 1000, 0, BERTH_OK, 0);
    send_part(link, file, MIB - 10, 1000, BERTH_END_OF_STREAM, 10);
    send_part(link_open(port, TCP), file, MIB, 1, BERTH_END_OF_STREAM, 0);
    CHECK_EQ(reads > 0, reads_it);
    CHECK_OK(berth_port_destroy(port));
}
TEST_CALLING(win32_calls, server_edition_transmits_a_file,
             send_a_file_on(VER_NT_SERVER, NULL, false))
TEST_CALLING(win32_calls, server_edition_reads_a_file_without_transmit_file,
             send_a_file_on(VER_NT_SERVER, "transmit_file", true))
TEST_CALLING(win32_calls, client_edition_reads_a_file,
             send_a_file_on(VER_NT_WORKSTATION, NULL, true))

/* The end of a hint asks the port for a packet, so that the kernel counts the thread again. */
TEST(win32_calls, completions_met_at_the_end_of_a_hint_keep_their_order)
{
    enum { TICKETS = 40 };
    static berth_ticket tickets[TICKETS];
    SUBSTITUTE(GetQueuedCompletionStatusEx, counted_dequeue, real_dequeue);
    berth_port *port = port_create(1);
    for (int i = 0; i < TICKETS; i++)
        CHECK_OK(berth_post(port, &tickets[i], NULL, i));
    for (int i = 0; i < TICKETS; i++) {
        CHECK_EQ(wait_one(port).bytes, i);
        for (int hint = 0; hint < i % 4; hint++) {
            dequeues = 0;
            berth_blocking_begin();
            berth_blocking_end();
            CHECK_EQ(dequeues, 2);
        }
        CHECK_EQ(port_stats(port).io.queued, TICKETS - 1 - i);
    }
    check_empty(port);
    leave_and_destroy(port);
}
