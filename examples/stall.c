/* berth-stall: a line server whose handlers block or compute on request, to show the scheduler.
 *
 * A connection has one operation at a time, so it needs no lock. */
#include "example.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_SIZE = 256, REPLY_SIZE = 640, STALL_MAX_MS = 60000 };

typedef struct client {
    berth_ticket ticket;
    berth_handle *socket;
    size_t filled;
    bool overlong; /* the start of the line in `input` was dropped */
    char input[LINE_SIZE];
    char reply[REPLY_SIZE];
} client;

static void format_tier(char *text, size_t size, const char *name, const berth_tier_stats *tier)
{
    (void)snprintf(text, size,
                   "%s: running=%" PRIu32 " blocked=%" PRIu32 " idle=%" PRIu32 " available=%" PRIu32
                   " queued=%" PRIu64 " replacements=%" PRIu64 " starvations=%" PRIu64,
                   name, tier->running, tier->blocked, tier->idle, tier->available, tier->queued,
                   tier->replacements, tier->starvations);
}

static void reply_stats(client *c)
{
    berth_stats stats = {.size = sizeof stats};
    example_check(berth_port_stats(berth_handle_port(c->socket), &stats), "cannot read statistics");
    char io[256];
    char work[256];
    format_tier(io, sizeof io, "io", &stats.io);
    format_tier(work, sizeof work, "work", &stats.work);
    (void)snprintf(c->reply, sizeof c->reply,
                   "%s; %s; port: in_flight=%" PRIu64 " handles=%" PRIu64 "\n", io, work,
                   stats.in_flight, stats.handles);
}

static bool is_command(const char *line, const char *verb, uint32_t *milliseconds)
{
    size_t length = strlen(verb);
    return strncmp(line, verb, length) == 0 &&
           example_number(line + length, 0, STALL_MAX_MS, milliseconds);
}

static void obey(client *c, const char *line)
{
    uint32_t milliseconds;
    (void)snprintf(c->reply, sizeof c->reply, "ok\n");
    if (is_command(line, "sleep ", &milliseconds)) {
        berth_name_handler("sleep");
        example_sleep(milliseconds);
    } else if (is_command(line, "spin ", &milliseconds)) {
        berth_name_handler("spin");
        berth_time end = berth_now() + milliseconds * BERTH_MILLISECOND;
        while (berth_now() < end) {
        }
    } else if (strcmp(line, "stats") == 0) {
        reply_stats(c);
    }
}

/* Obeys and removes the first line of the input, if it is all there. */
static bool take_line(client *c)
{
    char *newline = memchr(c->input, '\n', c->filled);
    if (!newline)
        return false;
    *newline = '\0';
    if (newline > c->input && newline[-1] == '\r')
        newline[-1] = '\0';
    obey(c, c->overlong ? "" : c->input);
    c->overlong = false;
    c->filled -= (size_t)(newline + 1 - c->input);
    memmove(c->input, newline + 1, c->filled);
    return true;
}

static berth_callback on_received, on_sent;

/* After an operation that ended with `status`: answers a line, asks for more, or hangs up. */
static void proceed(client *c, berth_status status)
{
    if (status == BERTH_OK && take_line(c)) {
        status = berth_send(c->socket, berth_with_callback(&c->ticket, on_sent), c->reply,
                            strlen(c->reply));
    } else if (status == BERTH_OK) {
        if (c->filled == LINE_SIZE) {
            c->overlong = true;
            c->filled = 0;
        }
        status = berth_recv(c->socket, berth_with_callback(&c->ticket, on_received),
                            c->input + c->filled, LINE_SIZE - c->filled);
    }
    if (status != BERTH_OK) {
        berth_close(c->socket, NULL);
        free(c);
    }
}

static void on_sent(const berth_completion *done)
{
    proceed(done->key, done->status);
}

static void on_received(const berth_completion *done)
{
    client *c = done->key;
    c->filled += done->bytes;
    bool unended_line = done->status == BERTH_END_OF_STREAM && (c->filled > 0 || c->overlong);
    if (unended_line)
        c->input[c->filled++] = '\n';
    proceed(c, unended_line ? BERTH_OK : done->status);
}

static void welcome(berth_handle *socket)
{
    client *c = calloc(1, sizeof *c);
    if (!c) {
        berth_close(socket, NULL);
        return;
    }
    c->socket = socket;
    berth_handle_set_key(socket, c);
    proceed(c, BERTH_OK);
}

static void on_starvation(void *key, const berth_starvation *report)
{
    (void)key;
    (void)fprintf(stderr,
                  "berth-stall: starved: '%s' has %s thread %" PRIu64 " for %" PRIu64
                  " ms, with %" PRIu64 " waiting\n",
                  report->name, report->blocked ? "blocked" : "computed on", report->thread,
                  report->stuck_for / BERTH_MILLISECOND, report->queued);
    (void)fflush(stderr);
}

static int run_server(int argc, char **argv)
{
    uint32_t host_port = 0;
    berth_port_options settings = {.size = sizeof settings, .on_starvation = on_starvation};
    berth_pool_options pool = {.size = sizeof pool};
    const example_option options[] = {
        EXAMPLE_PORT_OPTION(&host_port),
        {"--concurrency N", "handlers that run at once (default: 0, one for each CPU)",
         .number = &settings.concurrency, .max = BERTH_CONCURRENCY_MAX},
        {"--max-threads N", "the most I/O workers (default: 0, the concurrency value + 258)",
         .number = &pool.max_threads, .max = BERTH_THREADS_MAX},
        {0},
    };
    example_parse(
        "berth-stall",
        "Answers each line on 127.0.0.1 with one line. 'sleep MS' blocks the handler and\n"
        "'spin MS' makes it compute, for up to 60000 ms; 'stats' gives the statistics.\n"
        "The answer to every line but 'stats' is 'ok'.",
        options, argc, argv);

    berth_port *port;
    example_check(berth_port_create(&settings, &port), "cannot create the port");
    berth_handle *listener = example_listen(port, "127.0.0.1", host_port);
    example_accept(listener, welcome);
    return example_serve(listener, &pool);
}

int main(int argc, char **argv)
{
    return berth_service_main(argc, argv, run_server);
}
