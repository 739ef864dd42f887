/* What happens between the two sides: peers that stall, garble or cut, and what records cost. */
#include "scene.h"

#include <openssl/err.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A client and a server with the test between them. */
struct relayed {
    berth_handle *client, *by_client, *by_server, *server;
};

static struct relayed relayed_open(struct scene *scene)
{
    struct tcp_pair first = scene_tcp(scene), second = scene_tcp(scene);
    struct relayed self = {.by_client = first.server, .by_server = second.client};
    CHECK_OK(berth_set_option(self.by_client, BERTH_OPTION_NO_DELAY, 1));
    CHECK_OK(berth_set_option(self.by_server, BERTH_OPTION_NO_DELAY, 1));
    CHECK_OK(berth_tls_connect(scene->client, first.client, "localhost", &self.client));
    CHECK_OK(berth_tls_accept(scene->server, second.server, &self.server));
    return self;
}

/* Passes on `size` bytes at a time, until it is stopped. */
struct drip {
    berth_ticket ticket;
    berth_handle *from, *to;
    size_t size;
    char bytes[4096];
    bool sending;
    struct latch ended;
};

static void on_dripped(const berth_completion *done)
{
    struct drip *self = BERTH_CONTAINER_OF(done->ticket, struct drip, ticket);
    self->sending = !self->sending;
    if (done->status ||
        (self->sending ? berth_send(self->to, done->ticket, self->bytes, done->bytes)
                       : berth_recv(self->from, done->ticket, self->bytes, self->size)))
        latch_raise(&self->ended);
}

static void drip_start(struct drip *self, berth_handle *from, berth_handle *to, size_t size)
{
    self->size = size;
    self->sending = false;
    self->from = from;
    self->to = to;
    berth_ticket_init(&self->ticket, on_dripped);
    CHECK_OK(berth_recv(from, &self->ticket, self->bytes, size));
}

static void drip_stop(struct drip *self)
{
    EVENTUALLY(
        (berth_cancel(&self->ticket, berth_ticket_id(&self->ticket)), latch_count(&self->ended)));
}

/* Shakes hands through the relay, and leaves the client's direction to the test. */
static struct relayed relayed_establish(struct scene *scene, size_t piece)
{
    static struct drip up, down;
    struct relayed self = relayed_open(scene);
    drip_start(&up, self.by_client, self.by_server, piece);
    drip_start(&down, self.by_server, self.by_client, piece);
    check_carries(self.client, self.server);
    check_carries(self.server, self.client);
    drip_stop(&up);
    return self;
}

static void receive_exactly(berth_handle *stream, unsigned char *data, size_t size)
{
    struct op op = {0};
    for (size_t done = 0; done < size; done += op.result.bytes)
        AWAIT_OK(&op, berth_recv(stream, op_ticket(&op), data + done, size - done));
}

struct record {
    size_t size;
    unsigned char bytes[5 + 65536];
};

static struct record *next_record(berth_handle *stream)
{
    static struct record record;
    receive_exactly(stream, record.bytes, 5);
    record.size = 5 + (size_t)record.bytes[3] * 256 + record.bytes[4];
    receive_exactly(stream, record.bytes + 5, record.size - 5);
    return &record;
}

static void send_bytes(berth_handle *stream, const void *data, size_t size)
{
    struct op op = {0};
    AWAIT_OK(&op, berth_send(stream, op_ticket(&op), data, size));
}

TEST_WITH_VERSIONS(wire, byte_at_a_time_with_cancelled_receives_loses_nothing)
{
    struct relayed link = relayed_establish(scene, 1);
    struct op op = {0};
    char data[64];
    send_traffic(link.client, 20, 0);
    const struct record *record = next_record(link.by_client);
    for (size_t i = 0; i < record->size; i++) {
        CHECK_OK(berth_recv(link.server, op_ticket(&op), data, sizeof data));
        CHECK_OK(op_cancel(&op));
        CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
        send_bytes(link.by_server, record->bytes + i, 1);
    }
    receive_traffic(link.server, 20, 0);
}

TEST_WITH_VERSIONS(wire, end_without_close_notify_is_an_error)
{
    struct relayed link = relayed_establish(scene, 4096);
    struct op op = {0};
    send_traffic(link.client, 20, 0);
    const struct record *record = next_record(link.by_client);
    send_bytes(link.by_server, record->bytes, record->size);
    AWAIT_OK(&op, berth_half_close(link.by_server, op_ticket(&op)));
    receive_traffic(link.server, 20, 0);
    CHECK_STATUS(next_receive(link.server), BERTH_STREAM_CUT);
    CHECK_STATUS(next_receive(link.server), BERTH_STREAM_CUT);
}

TEST_WITH_VERSIONS(wire, altered_record_is_an_error_for_both_sides)
{
    struct relayed link = relayed_establish(scene, 4096);
    struct op op = {0};
    send_traffic(link.client, 20, 0);
    struct record *record = next_record(link.by_client);
    record->bytes[20] ^= 1;
    send_bytes(link.by_server, record->bytes, record->size);
    check_failure(link.server, BERTH_PROTOCOL_ERROR, "bad record mac");
    AWAIT_STATUS(&op, berth_send(link.server, op_ticket(&op), "x", 1), BERTH_PROTOCOL_ERROR);
    check_failure(link.client, BERTH_PROTOCOL_ERROR, "alert bad record mac");
}

enum { BURST = 100 };

static void send_burst(const berth_completion *done)
{
    char data[BURST * 10];
    traffic_write(data, sizeof data, 0);
    for (size_t i = 0; i < BURST; i++)
        CHECK_OK(berth_send_copy(done->key, data + i * 10, 10));
}

/* The watcher may pass on the sends of a handler that is preempted, so the fewest count. */
TEST_WITH_VERSIONS(wire, small_sends_share_a_record)
{
    if (getenv("BERTH_DISABLE"))
        SKIP("BERTH_DISABLE may stop workers from holding sends");
    struct relayed link = relayed_establish(scene, 4096);
    static berth_ticket kick;
    berth_ticket_init(&kick, send_burst);
    send_traffic(link.client, 1, 0);
    const struct record *record = next_record(link.by_client);
    size_t overhead = record->size - 1;
    send_bytes(link.by_server, record->bytes, record->size);
    receive_traffic(link.server, 1, 0);
    for (size_t tries = 0, records = 0; records != 1; tries++) {
        CHECK_LE(tries, 50);
        CHECK_OK(berth_post(scene->port, &kick, link.client, 0));
        records = 0;
        for (size_t size = 0; size < (size_t)BURST * 10; size += record->size - overhead) {
            record = next_record(link.by_client);
            send_bytes(link.by_server, record->bytes, record->size);
            records++;
        }
        receive_traffic(link.server, (size_t)BURST * 10, 0);
    }
}

/* Unread, a ticket would turn the close of a client that only sends into a reset. */
TEST_WITH_SCENE(wire, server_says_nothing_after_the_handshake_until_it_sends)
{
    static struct drip up, down;
    struct relayed link = relayed_open(scene);
    struct op op = {0};
    drip_start(&up, link.by_client, link.by_server, 4096);
    drip_start(&down, link.by_server, link.by_client, 4096);
    AWAIT_OK(&op, berth_wait_handshake(link.client, op_ticket(&op)));
    drip_stop(&down);
    check_carries(link.client, link.server);
    berth_with_timeout(op_ticket(&op), 50 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_recv(link.by_server, &op.ticket, &(char){0}, 1), BERTH_TIMED_OUT);
}

static int trust_anyone(int verified, X509_STORE_CTX *store)
{
    (void)verified, (void)store;
    return 1;
}

enum after_split { SEND, HALF_CLOSE, CLOSE };

static enum after_split after_split;

/* With a client's certificate in it, the ticket needs more than one record of 512 bytes. */
static void write_during_a_split_ticket(struct scene *scene)
{
    static struct drip up, down;
    struct op receive = {0}, op = {0};
    char byte;
    scene_client(scene, (berth_tls_options){.certificates = &test_leaf()->files, 1});
    SSL_CTX_set_verify(berth_tls_ssl_ctx(scene->server), SSL_VERIFY_PEER, trust_anyone);
    CHECK(SSL_CTX_set_max_send_fragment(berth_tls_ssl_ctx(scene->server), 512));
    struct relayed link = relayed_open(scene);
    drip_start(&up, link.by_client, link.by_server, 4096);
    drip_start(&down, link.by_server, link.by_client, 4096);
    check_carries(link.client, link.server);
    drip_stop(&down);
    send_traffic(link.server, 1, 0);
    const struct record *first = next_record(link.by_server);
    send_bytes(link.by_client, first->bytes, first->size);
    berth_with_timeout(op_ticket(&receive), 100 * BERTH_MILLISECOND);
    AWAIT_STATUS(&receive, berth_recv(link.client, &receive.ticket, &byte, 1), BERTH_TIMED_OUT);
    CHECK_OK(after_split == SEND         ? berth_send(link.client, op_ticket(&op), "\0", 1)
             : after_split == HALF_CLOSE ? berth_half_close(link.client, op_ticket(&op))
                                         : berth_close(link.client, op_ticket(&op)));
    settle();
    drip_start(&down, link.by_server, link.by_client, 4096);
    CHECK_OK(op_await(&op).status);
    CHECK_STATUS(next_receive(link.server), after_split == SEND ? BERTH_OK : BERTH_END_OF_STREAM);
    if (after_split != CLOSE)
        receive_traffic(link.client, 1, 0);
}

static void split_a_ticket(enum after_split next)
{
    after_split = next;
    scene_run(write_during_a_split_ticket, TLS1_3_VERSION);
}

TEST_CALLING(wire, send_waits_for_the_rest_of_a_ticket, split_a_ticket(SEND))
TEST_CALLING(wire, half_close_waits_for_the_rest_of_a_ticket, split_a_ticket(HALF_CLOSE))
TEST_CALLING(wire, close_waits_for_the_rest_of_a_ticket, split_a_ticket(CLOSE))

TEST_WITH_SCENE(wire, garbage_in_place_of_a_handshake_is_an_error)
{
    static const char request[] = "GET / HTTP/1.1\r\n\r\n", reply[] = "HTTP/1.1 400 Bad\r\n\r\n";
    struct tcp_pair pair = scene_tcp(scene);
    CHECK_OK(berth_tls_accept(scene->server, pair.server, &pair.server));
    send_bytes(pair.client, request, sizeof request - 1);
    check_failure(pair.server, BERTH_PROTOCOL_ERROR, "http request");
    pair = scene_tcp(scene);
    CHECK_OK(berth_tls_connect(scene->client, pair.client, "localhost", &pair.client));
    send_bytes(pair.server, reply, sizeof reply - 1);
    check_failure(pair.client, BERTH_PROTOCOL_ERROR, "version");
}

TEST_WITH_SCENE(wire, peer_that_stalls_in_a_handshake_times_out)
{
    const berth_tls_options hasty = {.handshake_timeout = 100 * BERTH_MILLISECOND};
    scene_client(scene, hasty);
    scene_server(scene, hasty);
    berth_time start = berth_now();
    struct relayed link = relayed_open(scene);
    const struct record *hello = next_record(link.by_client);
    send_bytes(link.by_server, hello->bytes, hello->size / 2);
    CHECK_STATUS(next_receive(link.server), BERTH_TIMED_OUT);
    CHECK_STATUS(next_receive(link.client), BERTH_TIMED_OUT);
    CHECK_GE(berth_now() - start, hasty.handshake_timeout);
}

TEST_WITH_SCENE(wire, close_during_a_handshake_cancels_what_waits)
{
    struct relayed link = relayed_open(scene);
    struct op receive = {0}, send = {0}, wait = {0};
    char byte;
    CHECK_OK(berth_recv(link.client, op_ticket(&receive), &byte, 1));
    CHECK_OK(berth_send(link.client, op_ticket(&send), "x", 1));
    CHECK_OK(berth_wait_handshake(link.client, op_ticket(&wait)));
    close_and_wait(link.client);
    CHECK_STATUS(op_await(&receive).status, BERTH_CANCELLED);
    CHECK_STATUS(op_await(&send).status, BERTH_CANCELLED);
    CHECK_STATUS(op_await(&wait).status, BERTH_CANCELLED);
    close_and_wait(link.by_server);
    CHECK_STATUS(next_receive(link.server), BERTH_STREAM_CUT);
}

TEST_WITH_SCENE(wire, client_that_only_sends_loses_nothing_by_closing)
{
    enum { SIZE = 256 * 1024 };
    struct tcp_pair pair = scene_connect(scene, "localhost");
    struct op send = {0}, close = {0};
    void *data = traffic_make(SIZE, 0);
    CHECK_OK(berth_set_option(pair.client, BERTH_OPTION_SEND_BUFFER, 4 * SIZE));
    CHECK_OK(berth_send(pair.client, op_ticket(&send), data, SIZE));
    size_t taken = 0;
    for (; !latch_wait(&send.completions, 1, 50); taken += 4096)
        receive_traffic(pair.server, 4096, taken);
    CHECK_OK(op_await(&send).status);
    CHECK_OK(berth_close(pair.client, op_ticket(&close)));
    settle();
    CHECK_EQ(traffic_receive_to_end(pair.server, taken), SIZE);
    close_and_wait(pair.server);
    CHECK_OK(op_await(&close).status);
    free(data);
}

TEST_WITH_SCENE(wire, draining_close_outlasts_a_peer_that_sends_before_it_reads)
{
    struct tcp_pair pair = scene_converse(scene, "localhost");
    struct stuck_send send = {0};
    struct op close = {0};
    stuck_send_start(pair.server, &send);
    CHECK_OK(berth_close_draining(pair.server, op_ticket(&close), AN_HOUR));
    send_traffic(pair.client, 16 * MIB, 0);
    CHECK_EQ(traffic_receive_to_end(pair.client, 0), send.offset + STUCK_SEND_SIZE);
    close_and_wait(pair.client);
    CHECK_OK(op_await(&send.op).status);
    CHECK_OK(op_await(&close).status);
    free(send.data);
}

enum { PIECE = 50000, PIECES = 60 };

static void send_pieces(void *stream)
{
    for (size_t i = 0; i < PIECES; i++)
        send_traffic(stream, PIECE, i * PIECE);
}

static void receive_pieces(void *stream)
{
    receive_traffic(stream, (size_t)PIECES * PIECE, 0);
}

TEST_WITH_VERSIONS(wire, both_sides_send_and_receive_at_once_from_four_threads)
{
    struct tcp_pair pair = scene_connect(scene, "localhost");
    struct thread *threads[] = {
        thread_start(send_pieces, pair.client), thread_start(receive_pieces, pair.client),
        thread_start(send_pieces, pair.server), thread_start(receive_pieces, pair.server)};
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        thread_join(threads[i]);
}

TEST_WITH_SCENE(wire, error_that_the_program_left_with_openssl_is_not_the_streams)
{
    struct tcp_pair pair = scene_tcp(scene);
    ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
    CHECK_OK(berth_tls_connect(scene->client, pair.client, "localhost", &pair.client));
    CHECK_OK(berth_tls_accept(scene->server, pair.server, &pair.server));
    check_carries(pair.client, pair.server);
}

/* OpenSSL's allocations that could hold a record, of which each has its size in front. */
static atomic_int record_buffers;
enum { HEADER = 16 };

static void counted_free(void *memory, const char *file, int line)
{
    (void)file, (void)line;
    if (memory) {
        size_t *block = (size_t *)(void *)((char *)memory - HEADER);
        record_buffers -= *block >= 16384;
        free(block);
    }
}

static void *counted_malloc(size_t size, const char *file, int line)
{
    (void)file, (void)line;
    size_t *block = zeros(size + HEADER);
    *block = size;
    record_buffers += size >= 16384;
    return (char *)block + HEADER;
}

static void *counted_realloc(void *memory, size_t size, const char *file, int line)
{
    void *moved = counted_malloc(size, file, line);
    if (memory) {
        size_t old = *(size_t *)(void *)((char *)memory - HEADER);
        memcpy(moved, memory, old < size ? old : size);
    }
    counted_free(memory, file, line);
    return moved;
}

static void check_idle_streams(struct scene *scene)
{
    static struct op ops[6];
    static char byte;
    struct tcp_pair first = scene_converse(scene, "127.0.0.1"); /* for what OpenSSL sets up once */
    close_and_wait(first.client);
    close_and_wait(first.server);
    int before = record_buffers;
    struct tcp_pair silent = scene_tcp(scene), fresh = scene_connect(scene, "localhost");
    CHECK_OK(berth_tls_accept(scene->server, silent.server, &silent.server));
    struct tcp_pair used = scene_converse(scene, "::1");
    send_traffic(used.client, 20000, 0);
    receive_traffic(used.server, 20000, 0);
    AWAIT_OK(&ops[0], berth_wait_handshake(fresh.client, op_ticket(&ops[0])));
    AWAIT_OK(&ops[0], berth_wait_handshake(fresh.server, op_ticket(&ops[0])));
    check_carries(fresh.server, fresh.client); /* behind the session ticket */
    berth_handle *const all[] = {silent.server, fresh.client, fresh.server, used.client,
                                 used.server};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        CHECK_OK(berth_recv(all[i], op_ticket(&ops[i]), &byte, 1));
    EVENTUALLY(record_buffers <= before);
    CHECK_OK(berth_send(used.client, op_ticket(&ops[5]), "xy", 2));
    CHECK_OK(op_await(&ops[4]).status);
    CHECK_GE(record_buffers, before + 1); /* for the byte that is left */
}

/* It has to come before OpenSSL's first allocation, and Criterion's own libraries use OpenSSL. */
#ifdef __GNUC__
__attribute__((constructor))
#endif
static void
start_counting(void)
{
    CRYPTO_set_mem_functions(counted_malloc, counted_realloc, counted_free);
}

static void count_and_check(int version)
{
    start_counting();
    scene_run(check_idle_streams, version);
}

TEST_CALLING(wire, idle_stream_holds_no_record_buffer__tls_1_2, count_and_check(TLS1_2_VERSION))
TEST_CALLING(wire, idle_stream_holds_no_record_buffer__tls_1_3, count_and_check(TLS1_3_VERSION))
