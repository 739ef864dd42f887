/* Whether or not the system moves datagrams in runs, the same ones arrive in the same order. */
#include "datagrams.h"
#include "probes.h"

#include <stdlib.h>
#include <string.h>

static struct udp_pair offloading_pair(unsigned workers, berth_family family)
{
    struct udp_pair pair = udp_pair_open(workers, family);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_BUFFER, 1 << 20));
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1));
    return pair;
}

static void check_nothing_more_comes(struct udp_pair pair)
{
    send_run(pair.sender, 1, 77, pair.destination);
    receive_run(pair.receiver, 0, 1, 77);
}

TEST(udp_offload, runs_longer_and_larger_than_one_message_arrive_whole)
{
    static const size_t shapes[][2] = {{2, 1},     {64, 100},  {65, 100},  {200, 7},
                                       {54, 1200}, {55, 1200}, {3, 32500}, {2, 65507}};
    struct udp_pair pair = offloading_pair(1, BERTH_IPV4);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        send_run(pair.sender, shapes[i][0], shapes[i][1], pair.destination);
        receive_run(pair.receiver, 0, shapes[i][0], shapes[i][1]);
    }
    check_nothing_more_comes(pair);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST_WITH_WORKERS(udp_offload, run_is_shared_among_the_receives_that_wait_for_it)
{
    enum { COUNT = 20, SIZE = 100 };
    struct udp_pair pair = offloading_pair(workers, BERTH_IPV4);
    static struct op receives[COUNT];
    static char in[COUNT][SIZE];
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_recv(pair.receiver, op_ticket(&receives[i]), in[i], SIZE - i % 2));
    send_run(pair.sender, COUNT, SIZE, pair.destination);
    for (size_t i = 0; i < COUNT; i++) {
        CHECK_STATUS(op_await(&receives[i]).status, i % 2 ? BERTH_TRUNCATED : BERTH_OK);
        CHECK_EQ(receives[i].result.bytes, SIZE - i % 2);
        traffic_check(in[i], SIZE - i % 2, i * SIZE);
    }
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(udp_offload, socket_can_be_closed_in_the_middle_of_a_run)
{
    struct udp_pair pair = offloading_pair(1, BERTH_IPV4);
    send_run(pair.sender, 10, 100, pair.destination);
    receive_run(pair.receiver, 0, 3, 100);
    close_and_wait(pair.receiver);
    pair.receiver = udp_bound(pair.port, BERTH_IPV4, &pair.destination);
    check_nothing_more_comes(pair);
    CHECK_OK(berth_port_destroy(pair.port));
}

/* A plain receive that comes first sets the socket aside. */
static berth_handle *hand_over(struct link link, berth_handle *socket, bool aside)
{
    struct op sending = {0}, op = {0};
    CHECK_OK(berth_send_socket(link.writer, op_ticket(&sending), socket));
    if (aside)
        check_carries(link.writer, link.reader);
    AWAIT_OK(&op, berth_recv_socket(link.reader, op_ticket(&op)));
    CHECK_OK(op_await(&sending).status);
    return op.result.opened;
}

TEST_WITH_WORKERS(udp_offload, socket_is_handed_over_in_the_middle_of_runs_with_all_their_rest)
{
    enum { COUNT = 50, SIZE = 1200, RUNS = 3 };
    need_behaviour(LEAVING_A_PORT);
    struct udp_pair pair = offloading_pair(workers, BERTH_IPV4);
    struct link link = link_open(pair.port, LOCAL);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_DATAGRAM_INFO, 1));
    for (int i = 0; i < RUNS; i++)
        send_run(pair.sender, COUNT, SIZE, pair.destination);
    receive_run(pair.receiver, 0, 2, SIZE);
    pair.receiver = hand_over(link, pair.receiver, false);

    struct op op = {0};
    berth_datagram *one = run_make(1, SIZE, (berth_address){0});
    berth_datagram_info info;
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_DATAGRAM_INFO, 1));
    AWAIT_OK(&op, berth_recv_batch_info(pair.receiver, op_ticket(&op), one, &info, 1));
    traffic_check(one->data, SIZE, (size_t)2 * SIZE);
    info.local.port = pair.destination.port;
    CHECK(same_address(one->address, pair.source) && same_address(info.local, pair.destination));

    pair.receiver = hand_over(link, hand_over(link, pair.receiver, true), false);
    for (size_t i = 0; i < RUNS; i++)
        receive_run(pair.receiver, i ? 0 : 3, COUNT, SIZE);
    check_nothing_more_comes(pair);
    check_carries(link.writer, link.reader);
    CHECK_OK(berth_port_destroy(pair.port));
    free(one);
}

TEST(udp_offload, batch_of_runs_counts_the_datagrams_before_its_error)
{
    struct udp_pair pair = offloading_pair(1, BERTH_IPV4);
    struct op op = {0};
    berth_datagram *run = run_make(20, 100, pair.destination);
    void *large = zeros(70000);
    run[9].data = large;
    run[9].bytes = 70000;
    AWAIT_STATUS(&op, berth_send_batch(pair.sender, op_ticket(&op), run, 20), BERTH_TOO_LARGE);
    CHECK_EQ(op.result.bytes, 9);
    CHECK_EQ(berth_handle_queued_bytes(pair.sender), 0);
    receive_run(pair.receiver, 0, 9, 100);
    check_nothing_more_comes(pair);
    CHECK_OK(berth_port_destroy(pair.port));
    free(large);
    free(run);
}

TEST(udp_offload, option_cannot_change_under_a_receive_or_be_taken_back)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    struct op op = {0};
    char byte;
    CHECK_EQ(udp_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD), 0);
    CHECK_OK(berth_recv(pair.receiver, op_ticket(&op), &byte, 1));
    CHECK_STATUS(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1), BERTH_IN_USE);
    op_cancel(&op);
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1));
    bool on = udp_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD);
    CHECK_STATUS(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 0),
                 on ? BERTH_IN_USE : BERTH_OK);
    CHECK_INVALID(berth_set_option(tcp_open(pair.port, BERTH_IPV4), BERTH_OPTION_RECV_OFFLOAD, 1));
    CHECK_OK(berth_port_destroy(pair.port));
}

/* A random burst goes to two receivers, which take it in random ways. It is small enough for the
 * least receive buffer that a system gives. */
enum { BURST_MAX = 100, BURST_BYTES = 60000, LARGEST = 3000, GUARD = '#' };

struct trial {
    uint64_t seed, random;
    berth_handle *sender, *receivers[2];
    berth_address source, destinations[2];
    berth_datagram burst[BURST_MAX];
    size_t count;
};

static size_t below(struct trial *trial, size_t limit)
{
    trial->random = trial->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(trial->random >> 33) % limit;
}

static size_t random_size(struct trial *trial)
{
    static const size_t limits[] = {2, 20, 1300, LARGEST};
    return below(trial, limits[below(trial, COUNT_OF(limits))]);
}

static void send_burst(struct trial *trial)
{
    static char out[BURST_BYTES + BURST_MAX];
    traffic_write(out, sizeof out, below(trial, 1 << 20));
    size_t most = 1 + below(trial, BURST_MAX), steadiness = 2 + below(trial, 60);
    size_t size = random_size(trial), to = below(trial, 2), used = 0;
    for (trial->count = 0; trial->count < most && used + size < BURST_BYTES; trial->count++) {
        trial->burst[trial->count] =
            (berth_datagram){.data = out + used, .bytes = size, .address = trial->destinations[to]};
        used += size + below(trial, 2);
        size = below(trial, steadiness) ? size : random_size(trial);
        to = below(trial, 2 * steadiness) ? to : !to;
    }
    struct op op = {0};
    AWAIT_OK(&op, berth_send_batch(trial->sender, op_ticket(&op), trial->burst, trial->count));
    CHECK_EQ(op.result.bytes, trial->count);
}

/* One receive of any kind, perhaps cancelled. Gives how many datagrams it has put in `got`. */
static size_t receive_somehow(struct trial *trial, size_t which, berth_datagram *got)
{
    static char in[BURST_MAX][LARGEST + 1];
    static berth_datagram_info infos[BURST_MAX];
    size_t count = 1 + below(trial, below(trial, 2) ? 6 : BURST_MAX), kind = below(trial, 4);
    for (size_t i = 0; i < count; i++) {
        size_t size = below(trial, 4) ? LARGEST : 1 + random_size(trial);
        got[i] = (berth_datagram){.data = in[i], .size = size};
        in[i][size] = GUARD;
    }
    struct op op = {0};
    berth_handle *socket = trial->receivers[which];
    bool single = kind == 0;
    if (single)
        CHECK_OK(berth_recv_from(socket, op_ticket(&op), got->data, got->size, &got->address));
    else if (kind == 1 && which)
        CHECK_OK(berth_recv_batch_info(socket, op_ticket(&op), got, infos, count));
    else
        CHECK_OK(berth_recv_batch(socket, op_ticket(&op), got, count));
    if (!below(trial, 4))
        op_cancel(&op);
    berth_completion done = op_await(&op);
    if (done.status == BERTH_CANCELLED)
        return 0;
    if (single) {
        got->truncated = done.status == BERTH_TRUNCATED;
        got->bytes = done.bytes;
    }
    CHECK_OK(single && got->truncated ? BERTH_OK : done.status);
    for (size_t i = 0; kind == 1 && which && i < done.bytes; i++) {
        infos[i].local.port = trial->destinations[which].port;
        CHECK(same_address(infos[i].local, trial->destinations[which]));
    }
    return single ? 1 : done.bytes;
}

static void receive_burst(struct trial *trial, size_t which)
{
    berth_datagram got[BURST_MAX];
    size_t have = 0, used = 0;
    for (const berth_datagram *sent = trial->burst; sent < trial->burst + trial->count; sent++) {
        if (!same_address(sent->address, trial->destinations[which]))
            continue;
        for (; used == have; used = 0)
            have = receive_somehow(trial, which, got);
        const berth_datagram *one = &got[used++];
        CHECK_MSG(one->truncated == (sent->bytes > one->size) &&
                      one->bytes == (one->truncated ? one->size : sent->bytes) &&
                      memcmp(one->data, sent->data, one->bytes) == 0 &&
                      ((char *)one->data)[one->size] == GUARD &&
                      same_address(one->address, trial->source),
                  "seed %d: datagram %d differs", (int)trial->seed, (int)(sent - trial->burst));
    }
    CHECK_EQ(used, have);
}

static void random_bursts_arrive(berth_family family, unsigned workers)
{
    berth_port *port = port_with_workers(workers);
    need_family(port, family);
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct trial trial = {.seed = seed, .random = seed * family};
        trial.sender = udp_bound(port, family, &trial.source);
        for (size_t i = 0; i < 2; i++) {
            trial.receivers[i] = udp_bound(port, family, &trial.destinations[i]);
            CHECK_OK(berth_set_option(trial.receivers[i], BERTH_OPTION_RECV_BUFFER, 1 << 20));
            if (seed % 3)
                CHECK_OK(
                    berth_set_option(trial.receivers[i], BERTH_OPTION_RECV_OFFLOAD, seed % 3 == 1));
        }
        CHECK_OK(berth_set_option(trial.receivers[1], BERTH_OPTION_DATAGRAM_INFO, 1));
        for (int burst = 0; burst < (calls_are_slow() ? 4 : 30); burst++) {
            send_burst(&trial);
            receive_burst(&trial, 0);
            receive_burst(&trial, 1);
        }
    }
    CHECK_OK(berth_port_destroy(port));
}
TEST_CALLING(udp_offload, random_bursts_arrive_over_ipv4, random_bursts_arrive(BERTH_IPV4, 1))
TEST_CALLING(udp_offload, random_bursts_arrive_over_ipv6,
             random_bursts_arrive(BERTH_IPV6, SEVERAL_WORKERS))
