/* berth-datagrams: bursts of datagrams from one socket to another, by the batch calls. */
#include "driver.h"
#include "workloads.h"

static berth_port *port;
static berth_handle *sender, *receiver;
static berth_datagram out[DATAGRAM_BURST], in[DATAGRAM_BURST];

static size_t finish(berth_status started)
{
    berth_completion batch[BERTH_BATCH_MAX];
    bench_check(started, "cannot start");
    driver_wait(port, batch);
    bench_check(batch[0].status, "cannot move the datagrams");
    return (size_t)batch[0].bytes;
}

static void move(size_t sizes[DATAGRAM_BURST])
{
    static berth_ticket ticket;
    finish(berth_send_batch(sender, &ticket, out, DATAGRAM_BURST));
    for (size_t done = 0; done < DATAGRAM_BURST;)
        done += finish(berth_recv_batch(receiver, &ticket, in + done, DATAGRAM_BURST - done));
    for (size_t i = 0; i < DATAGRAM_BURST; i++)
        sizes[i] = in[i].bytes;
}

static uint64_t turn(berth_time end)
{
    uint64_t count = datagrams_turn(end, move);
    berth_port_leave(port);
    return count;
}

int main(int argc, char **argv)
{
    const example_option options[] = {BENCH_SECONDS_OPTION, {0}};
    bench_parse("berth-datagrams", "Sends and receives datagrams over loopback.", options, argc,
                argv);
    port = driver_open();
    berth_address address;
    bench_check(berth_address_parse("127.0.0.1", 0, &address), "cannot parse the address");
    bench_check(berth_udp_open(port, BERTH_IPV4, &sender), "cannot make a socket");
    bench_check(berth_udp_open(port, BERTH_IPV4, &receiver), "cannot make a socket");
    bench_check(berth_set_option(receiver, BERTH_OPTION_RECV_BUFFER, 1 << 20), "cannot set up");
    bench_check(berth_set_option(receiver, BERTH_OPTION_RECV_OFFLOAD, 1), "cannot set up");
    bench_check(berth_bind(receiver, &address), "cannot bind");
    bench_check(berth_local_address(receiver, &address), "cannot read the address");
    for (size_t i = 0; i < DATAGRAM_BURST; i++) {
        out[i] =
            (berth_datagram){.data = datagrams_out[i], .bytes = DATAGRAM_SIZE, .address = address};
        in[i] = (berth_datagram){.data = datagrams_in[i], .size = DATAGRAM_ROOM};
    }
    bench_take_turns(turn, "datagrams");
    bench_check(berth_port_destroy(port), "cannot destroy the port");
    return 0;
}
