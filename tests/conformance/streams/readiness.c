#include "../io/plain_socket.h"

/* A library that reads one byte each time that it is told to, and is driven from a serial context.
 */
struct library {
    berth_port *port;
    berth_handle *group, *peer;
    berth_native socket;
    berth_readiness *readiness;
    uint32_t wanted;
    uint64_t closes_after; /* that many reads; or 0 */
    berth_status failure;
    berth_ticket change;
    struct latch reads, writes, failures, changes;
};

static void on_ready(void *key, berth_native socket, uint32_t event, berth_status status)
{
    struct library *self = key;
    CHECK(socket == self->socket && self->readiness && (self->wanted & event));
    if (status) {
        self->failure = status;
        latch_raise(&self->failures);
    } else if (event == BERTH_WRITABLE) {
        if (latch_raise(&self->writes) == 3)
            CHECK_OK(berth_readiness_set(self->readiness, self->wanted &= ~BERTH_WRITABLE));
    } else {
        CHECK_EQ(plain_recv(socket, &(char){0}, 1), 1);
        if (latch_raise(&self->reads) == self->closes_after) {
            berth_readiness_close(self->readiness);
            self->readiness = NULL;
        }
    }
}

static void on_change(const berth_completion *done)
{
    struct library *self = done->key;
    self->wanted = (uint32_t)done->bytes;
    CHECK_OK(berth_readiness_set(self->readiness, self->wanted));
    latch_raise(&self->changes);
}

static void want(struct library *self, uint32_t events)
{
    uint64_t changes = latch_count(&self->changes);
    berth_ticket_init(&self->change, on_change);
    CHECK_OK(berth_post(self->port, berth_with_owner(&self->change, self->group), self, events));
    LATCH_AWAIT(&self->changes, changes + 1);
}

static void library_open(struct library *self, unsigned workers)
{
    self->port = port_with_workers(workers);
    self->group = group_open(self->port);
    CHECK_OK(berth_handle_serialize(self->group, NULL));
    self->socket = plain_link(self->port, &self->peer);
    plain_stop_blocking(self->socket);
    CHECK_OK(berth_readiness_open(self->group, self->socket, on_ready, self, &self->readiness));
}

static void library_finish(struct library *self)
{
    CHECK_OK(berth_port_destroy(self->port));
    CHECK(plain_is_open(self->socket));
    plain_close(self->socket);
}

TEST_WITH_WORKERS(readiness, calls_back_while_ready_and_wanted)
{
    struct library library = {0};
    library_open(&library, workers);
    want(&library, BERTH_READABLE | BERTH_WRITABLE);
    send_traffic(library.peer, 50, 0);
    LATCH_AWAIT(&library.reads, 50);
    LATCH_AWAIT(&library.writes, 3);
    want(&library, 0);
    send_traffic(library.peer, 5, 0);
    settle();
    CHECK(latch_count(&library.reads) == 50 && latch_count(&library.writes) == 3);
    want(&library, BERTH_READABLE);
    LATCH_AWAIT(&library.reads, 55);
    library_finish(&library);
}

TEST_WITH_WORKERS(readiness, no_callback_follows_a_close)
{
    struct library library = {.closes_after = 2};
    library_open(&library, workers);
    want(&library, BERTH_READABLE | BERTH_WRITABLE);
    send_traffic(library.peer, 50, 0);
    LATCH_AWAIT(&library.reads, 2);
    library_finish(&library);
    CHECK(latch_count(&library.reads) == 2 && !latch_count(&library.failures));
}

TEST(readiness, is_run_by_a_wait_and_never_returned_from_it)
{
    berth_port *port = port_create(1);
    struct library library = {.port = port, .wanted = BERTH_READABLE | BERTH_WRITABLE};
    berth_ticket ticket = {0};
    berth_address address;
    berth_completion batch[4];
    size_t count;
    CHECK_OK(berth_accept(tcp_listener_open(port, &address), &ticket));
    library.socket = plain_connect(&address);
    plain_stop_blocking(library.socket);
    library.peer = wait_one(port).opened;
    library.group = group_open(port);
    CHECK_OK(berth_handle_serialize(library.group, NULL));
    CHECK_OK(berth_readiness_open(library.group, library.socket, on_ready, &library,
                                  &library.readiness));
    CHECK_OK(berth_readiness_set(library.readiness, library.wanted));
    CHECK_OK(berth_send(library.peer, &ticket, "12345", 5));
    CHECK(wait_one(port).ticket == &ticket);
    berth_time end = berth_now() + PATIENCE;
    while (latch_count(&library.reads) < 5 || latch_count(&library.writes) < 3) {
        CHECK_STATUS(berth_port_wait(port, batch, 4, &count, BERTH_MILLISECOND), BERTH_TIMED_OUT);
        CHECK_LE(berth_now(), end);
    }
    library_finish(&library);
    CHECK_EQ(latch_count(&library.failures), 1);
}

TEST(readiness, destroy_reports_one_cancel_and_frees_it)
{
    struct library library = {0};
    library_open(&library, 1);
    want(&library, BERTH_READABLE);
    library_finish(&library);
    CHECK_EQ(latch_count(&library.failures), 1);
    CHECK_STATUS(library.failure, BERTH_CANCELLED);
}

TEST(readiness, misuse_is_refused)
{
    struct library library = {0};
    library_open(&library, 1);
    berth_handle *with = library.group, *in_no_context = group_open(library.port);
    berth_native socket = library.socket;
    berth_readiness *made = library.readiness;
    uint64_t handles = port_stats(library.port).handles;
    CHECK_INVALID(berth_readiness_open(NULL, socket, on_ready, NULL, &made));
    CHECK(!made);
    CHECK_INVALID(berth_readiness_open(with, -1, on_ready, NULL, &made));
    CHECK_INVALID(berth_readiness_open(with, socket, NULL, NULL, &made));
    CHECK_INVALID(berth_readiness_open(with, socket, on_ready, NULL, NULL));
    CHECK_INVALID(berth_readiness_open(in_no_context, socket, on_ready, NULL, &made));
    CHECK_INVALID(berth_readiness_set(NULL, BERTH_READABLE));
    CHECK_INVALID(berth_readiness_set(library.readiness, 4));
    berth_readiness_close(NULL);
    CHECK_LE(port_stats(library.port).handles, handles);
    library_finish(&library);
}
