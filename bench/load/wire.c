/* Choosing the wire. */
#include "wire.h"

static bool spins;

const wire *wire_open(const load_settings *settings, size_t read_size, wire_receiver *receiver)
{
    spins = settings->spins;
    if (read_size > BENCH_READ_SIZE)
        read_size = BENCH_READ_SIZE;
#ifndef _WIN32
    const wire *ring = *settings->ca_file ? NULL : wire_open_ring(settings, read_size, receiver);
    if (ring)
        return ring;
#endif
    return wire_open_berth(settings, read_size, receiver);
}

void wire_await(const wire *connections)
{
    berth_time limit = berth_now() + LOAD_PATIENCE;
    while (!connections->wait(spins ? 0 : LOAD_PATIENCE))
        if (berth_now() >= limit)
            bench_fail("the server has stopped answering");
}
