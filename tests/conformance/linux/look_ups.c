/* Look-ups whose answers and pace the test decides, by standing in for the resolver. */
#include "linux.h"

#include <dlfcn.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

/* None can be put in a query, since each has an empty label. */
#define SLOW_HOST "slow..host" /* and any name that begins so */
#define TRIPLE_HOST "triple..host"
#define LISTED_HOST "listed..host"
#define BUSY_HOST "busy..host"

static struct latch entered, gate;
static const char *const *listed; /* the addresses of LISTED_HOST, ending with null */

static int ask_system(const char *host, const char *service, const struct addrinfo *hints,
                      struct addrinfo **list)
{
    int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **);
    void *symbol = dlsym(RTLD_NEXT, "getaddrinfo");
    memcpy(&real, &symbol, sizeof real);
    return real(host, service, hints, list);
}

static bool is(const char *host, const char *name)
{
    return host && strcmp(host, name) == 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int getaddrinfo(const char *host, const char *service,
                                                       const struct addrinfo *hints,
                                                       struct addrinfo **list)
{
    static const char *const three[] = {"127.0.0.1", "127.0.0.2", "127.0.0.3", NULL};
    if (is(host, BUSY_HOST))
        return EAI_AGAIN;
    if (host && !strncmp(host, SLOW_HOST, strlen(SLOW_HOST))) {
        latch_raise(&entered);
        LATCH_AWAIT(&gate, 1);
        host = three[0];
    }
    if (!is(host, TRIPLE_HOST) && !is(host, LISTED_HOST))
        return ask_system(host, service, hints, list);
    for (const char *const *one = is(host, TRIPLE_HOST) ? three : listed; *one; one++) {
        CHECK_EQ(ask_system(*one, service, hints, list), 0);
        while (*list)
            list = &(*list)->ai_next;
    }
    return 0;
}

/* The last byte of an IPv4 address chooses the answer.
 * NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int getnameinfo(const struct sockaddr *address,
                                                       socklen_t size, char *host, socklen_t room,
                                                       char *service, socklen_t service_room,
                                                       int flags)
{
    enum { UNKNOWN = 3, BUSY, FIRST_SLOW };
    CHECK(size == sizeof(struct sockaddr_in) && !service && !service_room && flags == NI_NAMEREQD);
    uint32_t last =
        ntohl(((const struct sockaddr_in *)(const void *)address)->sin_addr.s_addr) & 255;
    if (last >= FIRST_SLOW) {
        latch_raise(&entered);
        LATCH_AWAIT(&gate, 1);
    }
    snprintf(host, room, "host%u", last);
    return last == UNKNOWN ? EAI_NONAME : last == BUSY ? EAI_AGAIN : 0;
}

TEST(look_ups, of_one_address_share_one_call_whatever_their_ports)
{
    static const uint8_t last_bytes[] = {3, 4, 5, 5, 5, 6};
    berth_port *port = port_with_workers(2);
    struct op ops[COUNT_OF(last_bytes)] = {0};
    char names[COUNT_OF(last_bytes)][8] = {0};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        berth_address address = loopback(BERTH_IPV4, (uint16_t)i);
        address.bytes[3] = last_bytes[i];
        CHECK_OK(berth_resolve_address(port, op_ticket(&ops[i]), NULL, &address, names[i], 8));
    }
    CHECK_STATUS(op_await(&ops[0]).status, BERTH_HOST_NOT_FOUND);
    CHECK_STATUS(op_await(&ops[1]).status, BERTH_TRY_AGAIN);
    LATCH_AWAIT(&entered, 2);
    berth_address found;
    AWAIT_OK(ops, berth_resolve(port, op_ticket(ops), NULL, TRIPLE_HOST, 1, &found, 1));
    CHECK_OK(op_cancel(&ops[2]));
    CHECK_STATUS(op_await(&ops[2]).status, BERTH_CANCELLED);
    latch_raise(&gate);
    for (size_t i = 3; i < COUNT_OF(ops); i++) {
        CHECK_EQ(op_await(&ops[i]).bytes, 5);
        CHECK_STR(names[i], i < 5 ? "host5" : "host6");
    }
    CHECK(!names[2][0] && latch_count(&entered) == 2);
    CHECK_OK(berth_port_destroy(port));
}

static berth_status trivial_job(void *key, uint64_t *bytes)
{
    (void)key;
    *bytes = 0;
    return BERTH_OK;
}

static berth_status look_up_once(berth_port *port)
{
    berth_address found;
    struct op op = {0};
    return AWAIT(&op, berth_resolve(port, op_ticket(&op), NULL, TRIPLE_HOST, 1, &found, 1)).status;
}

/* Valid until the next call. */
static const char *new_slow_host(void)
{
    static char host[32];
    static unsigned count;
    snprintf(host, sizeof host, SLOW_HOST "%u", count++);
    return host;
}

TEST(look_ups, of_one_name_share_one_call_and_are_cancelled_one_by_one)
{
    enum { COUNT = 300 };
    berth_port *port = port_with_workers(2);
    static struct op ops[COUNT], dialing;
    static berth_address found[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_resolve(port, op_ticket(&ops[i]), NULL, SLOW_HOST, (uint16_t)(i + 1),
                               &found[i], 1));
    berth_address listening;
    berth_handle *listener = tcp_listener_open(port, &listening);
    CHECK_OK(berth_connect_host(port, op_ticket(&dialing), NULL, SLOW_HOST, listening.port));
    CHECK_OK(look_up_once(port)); /* which was behind them all in the queue */
    for (size_t i = 0; i < COUNT; i += 3) {
        CHECK_OK(op_cancel(&ops[i]));
        CHECK_STATUS(op_await(&ops[i]).status, BERTH_CANCELLED);
    }
    latch_raise(&gate);
    for (size_t i = 0; i < COUNT; i++) {
        CHECK(i % 3 == 0 || op_await(&ops[i]).bytes == 1);
        CHECK_EQ(found[i].port, i % 3 ? i + 1 : 0);
    }
    CHECK_OK(op_await(&dialing).status);
    check_carries(dialing.result.opened, accept_one(listener));
    CHECK_EQ(latch_count(&entered), 1);

    AWAIT_OK(ops, berth_resolve(port, op_ticket(ops), NULL, SLOW_HOST, 1, found, 1));
    CHECK_EQ(latch_count(&entered), 2); /* no answer is kept */
    CHECK_OK(berth_port_destroy(port));
}

TEST(look_ups, that_are_tried_again_wait_for_the_call_that_was_given_up)
{
    berth_port *port = port_with_workers(1);
    berth_address found;
    struct op op = {0};
    for (int i = 0; i < 200; i++) {
        CHECK_OK(berth_resolve(port, op_ticket(&op), NULL, SLOW_HOST, 1, &found, 1));
        LATCH_AWAIT(&entered, 1);
        CHECK_OK(op_cancel(&op));
        CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    }
    CHECK_OK(berth_resolve(port, op_ticket(&op), NULL, SLOW_HOST, 1, &found, 1));
    latch_raise(&gate);
    CHECK_OK(op_await(&op).status);
    CHECK_EQ(latch_count(&entered), 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST(look_ups, slow_names_hold_up_no_other_name_and_no_job)
{
    enum { COUNT = 40 };
    berth_port_options options = {.size = sizeof options, .max_work_threads = 1};
    berth_port *port = NULL;
    CHECK_OK(berth_port_create(&options, &port));
    CHECK_OK(berth_pool_start(port, NULL));
    static struct op ops[COUNT], op;
    berth_address found[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_resolve(port, op_ticket(&ops[i]), NULL, new_slow_host(), 1, &found[i], 1));
    LATCH_AWAIT(&entered, COUNT);
    CHECK_OK(look_up_once(port));
    AWAIT_OK(&op, berth_job(port, op_ticket(&op), NULL, trivial_job));
    check_port_works(port);
    latch_raise(&gate);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_EQ(op_await(&ops[i]).bytes, 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST(look_ups, temporary_failure_is_not_an_unknown_host)
{
    berth_port *port = port_with_workers(1);
    berth_address found;
    struct op op = {0};
    AWAIT_STATUS(&op, berth_resolve(port, op_ticket(&op), NULL, BUSY_HOST, 1, &found, 1),
                 BERTH_TRY_AGAIN);
    CHECK_EQ(op.result.native_error, EAI_AGAIN);
    AWAIT_STATUS(&op, berth_connect_host(port, op_ticket(&op), NULL, BUSY_HOST, 1),
                 BERTH_TRY_AGAIN);
    CHECK_OK(berth_port_destroy(port));
}

enum { THREADS_OF_A_PORT = 128, ORPHANS = 256 };

/* Leaves `count` more threads in the system's call. */
static void give_up(berth_port *port, size_t count)
{
    berth_address found;
    struct op op = {0};
    for (; count; count--) {
        uint64_t before = latch_count(&entered);
        CHECK_OK(berth_resolve(port, op_ticket(&op), NULL, new_slow_host(), 1, &found, 1));
        LATCH_AWAIT(&entered, before + 1);
        CHECK_OK(op_cancel(&op));
        CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    }
}

TEST(look_ups, wait_only_when_the_port_has_all_its_threads)
{
    berth_port *port = port_with_workers(1);
    give_up(port, THREADS_OF_A_PORT - 1);
    CHECK_OK(look_up_once(port));
    give_up(port, 1);
    berth_address found;
    struct op op = {0};
    CHECK_OK(berth_resolve(port, op_ticket(&op), NULL, TRIPLE_HOST, 1, &found, 1));
    settle();
    CHECK(!op_done(&op));
    latch_raise(&gate);
    CHECK_OK(op_await(&op).status);
    CHECK_OK(berth_port_destroy(port));
}

/* The gate opens only after the destroys, so none of them can have waited for the system. */
TEST(look_ups, stuck_ones_hold_up_no_destroy_and_no_later_port)
{
    CHECK_OK(berth_port_destroy(port_with_workers(1))); /* a sanitizer may start a thread now */
    size_t threads = process_threads();
    berth_port *port;
    for (size_t left = 0; left < ORPHANS; left += THREADS_OF_A_PORT) {
        port = port_with_workers(1);
        CHECK_OK(look_up_once(port));
        give_up(port, THREADS_OF_A_PORT);
        CHECK_OK(berth_port_destroy(port));
    }
    port = port_with_workers(1);
    CHECK_STATUS(look_up_once(port), BERTH_TRY_AGAIN);
    latch_raise(&gate);
    EVENTUALLY(look_up_once(port) == BERTH_OK);
    CHECK_OK(berth_port_destroy(port));
    EVENTUALLY(process_threads() <= threads);
}

/* Binds one port number on each of the host's addresses. */
static uint16_t bind_three(berth_port *port, berth_handle *sockets[3])
{
    for (size_t bound = 0;; bound = 0) {
        berth_address address = loopback(BERTH_IPV4, 0);
        for (; bound < 3; bound++, address.bytes[3]++) {
            sockets[bound] = tcp_open(port, BERTH_IPV4);
            if (berth_bind(sockets[bound], &address) == BERTH_ADDRESS_IN_USE)
                break;
            address = local_address(sockets[bound]);
        }
        if (bound == 3)
            return address.port;
    }
}

TEST_WITH_WORKERS(look_ups, connect_by_name_tries_each_address_in_turn)
{
    berth_port *port = port_with_workers(workers);
    berth_handle *sockets[3];
    uint16_t number = bind_three(port, sockets);
    uint64_t handles = port_stats(port).handles;
    struct op op = {0};
    AWAIT_STATUS(&op, berth_connect_host(port, op_ticket(&op), NULL, TRIPLE_HOST, number),
                 BERTH_REFUSED);
    EVENTUALLY(port_stats(port).handles == handles);
    for (size_t i = 3; i--;) {
        CHECK_OK(berth_listen(sockets[i], 0));
        AWAIT_OK(&op, berth_connect_host(port, op_ticket(&op), NULL, TRIPLE_HOST, number));
        check_carries(op.result.opened, accept_one(sockets[i]));
    }
    CHECK_OK(berth_port_destroy(port));
}

/* A host whose addresses share a port number. Each refuses until it is told otherwise. */
struct host {
    berth_port *port;
    uint16_t number;
    berth_handle *sockets[4];
    uint64_t handles; /* of the port, with no connect under way */
};

static bool bind_listed(struct host *host)
{
    host->number = 0;
    for (size_t i = 0; listed[i]; i++) {
        berth_address address;
        CHECK_OK(berth_address_parse(listed[i], host->number, &address));
        need_family(host->port, (berth_family)address.family);
        host->sockets[i] = tcp_open(host->port, (berth_family)address.family);
        if (berth_bind(host->sockets[i], &address) == BERTH_ADDRESS_IN_USE)
            return false;
        host->number = local_address(host->sockets[i]).port;
    }
    return true;
}

static struct host host_open(unsigned workers, const char *const *addresses)
{
    struct host host = {.port = port_with_workers(workers)};
    listed = addresses;
    while (!bind_listed(&host)) {
    }
    host.handles = port_stats(host.port).handles;
    return host;
}

/* A listener whose backlog is full drops what comes next. With a backlog of 0, one fills it. */
static void silence(struct host *host, size_t which)
{
    berth_address address = local_address(host->sockets[which]);
    CHECK_CALL(listen(descriptor_of(host->sockets[which]), 0));
    tcp_connect(host->port, &address);
    struct pollfd queued = {.fd = descriptor_of(host->sockets[which]), .events = POLLIN};
    CHECK_EQ(poll(&queued, 1, PATIENCE_MS), 1);
    host->handles++;
}

static berth_status dial(const struct host *host, berth_ticket *ticket)
{
    return berth_connect_host(host->port, ticket, NULL, LISTED_HOST, host->number);
}

static void check_reaches(struct host *host, size_t which)
{
    struct op op = {0};
    berth_address peer;
    berth_handle *opened = AWAIT_OK(&op, dial(host, op_ticket(&op))).opened;
    CHECK_OK(berth_peer_address(opened, &peer));
    CHECK(same_address(peer, local_address(host->sockets[which])));
    EVENTUALLY(port_stats(host->port).handles == host->handles + 1);
    CHECK_OK(berth_handle_set_key(opened, host));
    check_carries(opened, accept_one(host->sockets[which]));
}

TEST_WITH_WORKERS(look_ups, connect_by_name_passes_silent_addresses_and_closes_their_sockets)
{
    static const char *const addresses[] = {"127.0.0.1", "127.0.0.2", "127.0.0.3", NULL};
    struct host host = host_open(workers, addresses);
    silence(&host, 0);
    silence(&host, 1);
    CHECK_OK(berth_listen(host.sockets[2], 0));
    berth_time start = berth_now();
    check_reaches(&host, 2);
    CHECK_GE(berth_now() - start, 500 * BERTH_MILLISECOND);
    CHECK_OK(berth_port_destroy(host.port));
}

TEST(look_ups, connect_by_name_lets_the_families_take_turns)
{
    static const char *const addresses[] = {"127.0.0.1", "127.0.0.2", "::1", NULL};
    struct host host = host_open(1, addresses);
    CHECK_OK(berth_listen(host.sockets[1], 0));
    CHECK_OK(berth_listen(host.sockets[2], 0));
    check_reaches(&host, 2);
    CHECK_OK(berth_port_destroy(host.port));
}

/* The kernel refuses a link-local address with no interface before it sends anything. */
TEST(look_ups, connect_by_name_reports_the_refusal_wherever_it_comes)
{
    static const char *const bound[] = {"127.0.0.1", NULL};
    static const char *const orders[][3] = {{"127.0.0.1", "fe80::1"}, {"fe80::1", "127.0.0.1"}};
    struct host host = host_open(1, bound);
    struct op op = {0};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        listed = orders[i];
        AWAIT_STATUS(&op, dial(&host, op_ticket(&op)), BERTH_REFUSED);
        CHECK_EQ(op.result.native_error, ECONNREFUSED);
    }
    CHECK_OK(berth_port_destroy(host.port));
}

TEST_WITH_WORKERS(look_ups, connect_by_name_that_is_stopped_among_attempts_leaves_nothing)
{
    enum { BY_CANCEL, BY_DEADLINE, BY_OWNER, BY_SHUTDOWN, WAYS };
    static const char *const addresses[] = {"127.0.0.1", "127.0.0.2", "127.0.0.3", NULL};
    struct host host = host_open(workers, addresses);
    for (size_t i = 0; addresses[i]; i++)
        silence(&host, i);
    struct op op = {0};
    for (int way = 0; way < WAYS; way++) {
        berth_handle *owner = group_open(host.port);
        berth_time timeout = way == BY_DEADLINE ? 300 * BERTH_MILLISECOND : BERTH_FOREVER;
        CHECK_OK(dial(&host, berth_with_timeout(berth_with_owner(op_ticket(&op), owner), timeout)));
        EVENTUALLY(way == BY_DEADLINE || port_stats(host.port).handles >= host.handles + 3);
        if (way == BY_CANCEL)
            CHECK_OK(op_cancel(&op));
        if (way == BY_OWNER)
            CHECK_OK(berth_close(owner, NULL));
        if (way == BY_SHUTDOWN)
            berth_port_shutdown(host.port);
        CHECK_STATUS(op_await(&op).status, way == BY_DEADLINE ? BERTH_TIMED_OUT : BERTH_CANCELLED);
        if (way != BY_OWNER)
            CHECK_OK(berth_close(owner, NULL));
        EVENTUALLY(port_stats(host.port).handles == host.handles);
        EVENTUALLY(port_stats(host.port).in_flight == 0);
    }
    CHECK_OK(berth_port_destroy(host.port));
}
