/* Each connection sends a request, and another as soon as the reply is whole, or when it is due.
 * An echo's reply is its request. An HTTP reply is a header and then a known body. */
#include "wire.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_MAX = 1024, REQUEST_MAX = 512, SETTLE_MILLISECONDS = 500 };
#define TRICKLE_INTERVAL (100 * BERTH_MILLISECOND)

typedef struct exchange {
    const char *expected; /* the rest of the reply */
    size_t remaining;
    berth_time sent;
    bool in_header;
    uint32_t header_size;
    char *header;
} exchange;

static const wire *connections;
static exchange *exchanges;
static size_t exchange_count;
static size_t reply_size;
static bool pipelined;
static char http_request[REQUEST_MAX];
static char *http_body; /* null for an echo */

static berth_time turn_end;
static size_t outstanding;
static uint64_t completed;
static size_t messages_per_request = 1;
static latencies round_trips;
static uint32_t rate;

static void request(size_t connection, berth_time now)
{
    exchange *e = &exchanges[connection];
    e->sent = now;
    e->remaining = reply_size;
    outstanding++;
    if (http_body) {
        e->expected = http_body;
        e->in_header = true;
        e->header_size = 0;
        connections->send(connection, http_request, strlen(http_request));
    } else {
        e->expected = payload_next();
        connections->send(connection, e->expected, reply_size);
    }
}

/* Returns how many of the bytes belong to the header. */
static size_t take_header(exchange *e, const char *data, size_t size)
{
    static const char success[] = "HTTP/1.1 200 ";
    size_t before = e->header_size;
    size_t taken = size < HEADER_MAX - before ? size : HEADER_MAX - before;
    memcpy(e->header + before, data, taken);
    e->header_size += (uint32_t)taken;
    e->header[e->header_size] = '\0';

    const char *blank_line = strstr(e->header, "\r\n\r\n");
    if (!blank_line && e->header_size < HEADER_MAX)
        return taken;
    if (!blank_line || strncmp(e->header, success, sizeof success - 1) != 0)
        bench_fail("mismatch: the server answered '%.*s'", (int)strcspn(e->header, "\r\n"),
                   e->header);
    e->in_header = false;
    return (size_t)(blank_line + 4 - e->header) - before;
}

static void receive(size_t connection, const char *data, size_t size, berth_time now)
{
    exchange *e = &exchanges[connection];
    if (e->in_header) {
        size_t taken = take_header(e, data, size);
        data += taken;
        size -= taken;
    }
    if (size > e->remaining)
        bench_fail("mismatch: connection %zu received too many bytes", connection);
    payload_verify(data, e->expected, size, connection);
    e->expected += size;
    e->remaining -= size;
    if (e->remaining)
        return;
    outstanding--;
    completed += messages_per_request;
    latencies_add(&round_trips, now - e->sent);
    if (now < turn_end)
        request(connection, now);
}

static void exchange_until(berth_time end)
{
    turn_end = end;
    completed = 0;
    round_trips.count = 0;
    for (size_t i = 0; i < exchange_count; i++)
        request(i, berth_now());
    while (outstanding) {
        wire_await(connections);
        /* A pipelined load shares its cores with a server that has plenty queued, so it collects
         * replies in bulk instead of waking for each. */
        if (pipelined && outstanding)
            example_sleep(1);
    }
}

static uint64_t exchange_turn(berth_time end)
{
    exchange_until(end);
    latencies_note(&round_trips, "p50_us", "p99_us");
    return completed;
}

static void open_exchanges(const load_settings *settings, size_t read_size)
{
    exchange_count = settings->connections;
    exchanges = bench_allocate(exchange_count, sizeof *exchanges);
    connections = wire_open(settings, read_size, receive);
}

bench_turn *load_echo(const load_settings *settings)
{
    messages_per_request = settings->pipeline;
    pipelined = settings->pipeline > 1;
    reply_size = (size_t)settings->size * settings->pipeline;
    payload_prepare(reply_size);
    /* The spare byte shows an overlong reply at once, and tells the kernel that none is left. */
    open_exchanges(settings, reply_size + 1);
    return exchange_turn;
}

/* The connections take turns. Requests fall due at random, as those of separate clients do, and
 * are timed from then, so one that has to wait for its connection counts the wait. */
static uint64_t paced_turn(berth_time end)
{
    uint64_t random = 0;
    uint32_t longest_gap = (uint32_t)(2 * BERTH_SECOND / rate);
    size_t next = 0;
    turn_end = 0;
    completed = 0;
    for (berth_time due = berth_now(); due < end; connections->wait(0)) {
        berth_time now = berth_now();
        while (due <= now && due < end && !exchanges[next].remaining) {
            request(next, due);
            next = (next + 1) % exchange_count;
            due += bench_random(&random, longest_gap);
        }
        if (now > end + LOAD_PATIENCE)
            bench_fail("the server cannot keep up");
    }
    while (outstanding)
        wire_await(connections);
    latencies_note(&round_trips, "p50_us", "p99_us");
    return completed;
}

bench_turn *load_paced(const load_settings *settings)
{
    rate = settings->rate;
    load_echo(settings);
    exchange_until(0);
    round_trips.count = 0;
    return paced_turn;
}

static uint64_t idle_turn(berth_time end)
{
    for (berth_time now = berth_now(); now < end; now = berth_now())
        connections->wait(end - now);
    return 0;
}

static uint64_t counted_idle_turn(berth_time end)
{
    bench_note("connections", (double)exchange_count);
    return idle_turn(end);
}

bench_turn *load_idle(const load_settings *settings)
{
    load_echo(settings);
    exchange_until(0);
    example_sleep(SETTLE_MILLISECONDS);
    return counted_idle_turn;
}

static uint64_t trickle_turn(berth_time end)
{
    uint64_t total = 0;
    for (berth_time due = berth_now(); due < end;) {
        exchange_until(0);
        total += completed;
        due += TRICKLE_INTERVAL;
        idle_turn(due);
    }
    return total;
}

bench_turn *load_trickle(const load_settings *settings)
{
    load_echo(settings);
    return trickle_turn;
}

static void read_body(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        bench_fail("cannot open --file '%s'", path);
    size_t got = 0;
    do {
        http_body = bench_resize(http_body, reply_size + BENCH_READ_SIZE, 1);
        got = fread(http_body + reply_size, 1, BENCH_READ_SIZE, file);
        reply_size += got;
    } while (got == BENCH_READ_SIZE);
    if (ferror(file) || !reply_size)
        bench_fail("--file '%s' is empty or unreadable", path);
    (void)fclose(file);
}

bench_turn *load_http(const load_settings *settings)
{
    read_body(settings->file);
    const char *slash = strrchr(settings->file, '/');
    (void)snprintf(http_request, sizeof http_request,
                   "GET /%.255s HTTP/1.1\r\nHost: localhost\r\n\r\n",
                   slash ? slash + 1 : settings->file);
    open_exchanges(settings, reply_size + HEADER_MAX);
    for (size_t i = 0; i < exchange_count; i++)
        exchanges[i].header = bench_allocate(HEADER_MAX + 1, 1);
    return exchange_turn;
}
