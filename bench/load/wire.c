/* Choosing the wire. */
#include "wire.h"

const wire *wire_open(const load_settings *settings, size_t read_size, wire_receiver *receiver)
{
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
    if (!connections->wait(LOAD_PATIENCE))
        bench_fail("the server has stopped answering");
}
