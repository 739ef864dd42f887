/* The modes of berth-load. Each prepares its connections and returns its turn. */
#ifndef LOAD_H
#define LOAD_H

#include "bench.h"

typedef struct load_settings {
    berth_address server;
    uint32_t connections;
    uint32_t idle;       /* stall: further connections, which fall silent after one request */
    uint32_t size;       /* of one message */
    uint32_t pipeline;   /* messages in one request */
    uint32_t rate;       /* paced: requests a second, among all connections */
    const char *line;    /* stall: the request that blocks its handler */
    const char *file;    /* http: the file to fetch; stall: the file to dirty; or empty */
    const char *ca_file; /* for TLS; or empty */
} load_settings;

typedef bench_turn *load_mode(const load_settings *settings);

load_mode load_echo, load_paced, load_fan_out, load_idle, load_trickle, load_http, load_stall,
    load_connect, load_udp, load_redis, load_publish, load_handshake, load_nbd_reads,
    load_nbd_writes;

/* How long a server may stay silent before the run fails. */
#define LOAD_PATIENCE (20 * BERTH_SECOND)

/* Payloads are windows onto one block of noise, so that making one costs nothing, while a reply
 * that belongs to another connection or request does not match. They stay valid and unchanged. */
void payload_prepare(size_t size);
const char *payload_next(void);

/* Fails the run unless the bytes received are those expected. */
void payload_verify(const void *received, const void *expected, size_t size, size_t connection);

/* Every latency of one turn. All zero is empty. */
typedef struct latencies {
    berth_time *values;
    size_t count;
    size_t capacity;
} latencies;

void latencies_add(latencies *set, berth_time latency);

/* Stops the turn's clock, notes the median and the 99th percentile in microseconds under the names
 * given, and empties the set. */
void latencies_note(latencies *set, const char *median, const char *tail);

#endif
