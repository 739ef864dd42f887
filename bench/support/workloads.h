/* The workloads that need no server, so that berth and its peers are given the same one. */
#ifndef WORKLOADS_H
#define WORKLOADS_H

#include "bench.h"

/* Posts: chains that repost themselves, and look at the clock once in a while. */
enum { POST_CHAINS = 64, POSTS_PER_LOOK = 256, LOCKS_PER_POST = 64 };

/* Channels: pairs of a producer and a consumer, which checks the order of the numbers. */
enum { CHANNEL_PAIRS = 8, CHANNEL_CAPACITY = 64, ITEMS_PER_LOOK = 256 };

/* Timers: one is picked at random, cancelled and armed again. None ever fires. */
enum { TIMERS_DEFAULT = 1000000, TIMERS_MAX = 100000000, TIMERS_PER_LOOK = 64 };

static inline uint64_t timers_delay_ms(uint64_t *random)
{
    const uint32_t hour = 3600 * 1000;
    return (uint64_t)hour + bench_random(random, hour);
}

/* Datagrams: one thread sends a burst over loopback, receives it, and checks each one's number. */
enum { DATAGRAM_BURST = 48, DATAGRAM_SIZE = 1200, DATAGRAM_ROOM = 2048 };

/* Each datagram has a buffer of its own, apart from the others. */
extern char datagrams_out[DATAGRAM_BURST][DATAGRAM_ROOM],
    datagrams_in[DATAGRAM_BURST][DATAGRAM_ROOM];

/* The turn. `move` sends all of `datagrams_out`, and receives that into `datagrams_in`, with the
 * size of each in `sizes`. */
uint64_t datagrams_turn(berth_time end, void (*move)(size_t sizes[DATAGRAM_BURST]));

#endif
