/* berth-interleave: keeps several contenders up and gives them short turns, so that a drift in the
 * machine's speed falls on all of them alike. */
#include "child.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { CONTENDERS_MAX = 64, GAP_MILLISECONDS = 5 };

typedef struct contender {
    child server;
    child load;
    usage used;
    char report[1024];
} contender;

static contender contenders[CONTENDERS_MAX];
static uint32_t contender_count;

static void start_contender(char *line)
{
    line[strcspn(line, "\n")] = '\0';
    const char *name = strsep(&line, "\t");
    const char *server = strsep(&line, "\t");
    const char *load = strsep(&line, "\t");
    if (!load || contender_count == CONTENDERS_MAX)
        bench_fail("the input is at most %d lines of three fields", CONTENDERS_MAX);

    contender *c = &contenders[contender_count++];
    char more[64] = "--seconds 0";
    if (*server) {
        c->server = child_start(name, server, "");
        const char *colon = strrchr(child_read_line(&c->server), ':');
        uint32_t port = 0;
        if (!colon || !example_number(colon + 1, 1, UINT16_MAX, &port))
            bench_fail("%s did not say where it listens", name);
        (void)snprintf(more, sizeof more, "--seconds 0 --port %" PRIu32, port);
    }
    c->load = child_start(name, load, more);
    if (strcmp(child_read_line(&c->load), "ready") != 0)
        bench_fail("%s did not say that it is ready", name);
}

/* The order is new each time, so that nobody always follows the same neighbour. */
static void run_round(berth_time length)
{
    static uint64_t random;
    uint32_t order[CONTENDERS_MAX] = {0};
    for (uint32_t i = 0; i < contender_count; i++) {
        uint32_t place = bench_random(&random, i + 1);
        order[i] = order[place];
        order[place] = i;
    }
    for (uint32_t i = 0; i < contender_count; i++) {
        contender *c = &contenders[order[i]];
        (void)fprintf(c->load.input, "%" PRIu64 "\n", length);
        (void)fflush(c->load.input);
        (void)snprintf(c->report, sizeof c->report, "%s", child_read_line(&c->load));
        example_sleep(GAP_MILLISECONDS);
    }
}

/* Charges a contender for the whole round, and so also for what it does after its turn. */
static void account(contender *c, bool print)
{
    usage before = c->used;
    usage now = child_usage(c->server.pid ? &c->server : &c->load);
    c->used = now;
    if (!print)
        return;
    /* The sum falls when a thread exits, which it woke to do. */
    uint64_t wakeups = now.wakeups >= before.wakeups ? now.wakeups - before.wakeups : 1;
    printf("%s\t%s wakeups=%" PRIu64 " threads=%" PRIu32 " memory=%" PRIu64, c->load.name,
           c->report, wakeups, now.threads, now.memory);
    if (!strstr(c->report, "cpu_ns=")) /* one whose children do the work reports their CPU */
        printf(" cpu_ns=%" PRIu64, now.cpu - before.cpu);
    if (now.has_watcher)
        printf(" watcher_ns=%" PRIu64, now.watcher_cpu - before.watcher_cpu);
    printf("\n");
}

int main(int argc, char **argv)
{
    uint32_t rounds = 21;
    uint32_t turn = 100;
    const example_option options[] = {
        {"--rounds N", "rounds after the one that warms up (default 21)", &rounds, 1, 100000, NULL},
        {"--turn-ms N", "the length of a turn (default 100)", &turn, 1, 10000, NULL},
        {0}};
    bench_parse("berth-interleave",
                "Reads lines of a name, a server's command and its load's command, with tabs\n"
                "between them. Runs the loads in turns, and prints a line for each turn with what\n"
                "the server used. Where there is no server, the load itself is measured.",
                options, argc, argv);
    (void)signal(SIGPIPE, SIG_IGN);

    static char lines[CONTENDERS_MAX + 1][4 * BERTH_PATH_MAX];
    while (fgets(lines[contender_count], sizeof *lines, stdin))
        start_contender(lines[contender_count]);
    for (uint32_t round = 0; round <= rounds; round++) {
        run_round(turn * BERTH_MILLISECOND);
        for (uint32_t i = 0; i < contender_count; i++)
            account(&contenders[i], round > 0);
    }
    for (uint32_t i = 0; i < contender_count; i++) {
        child_end(&contenders[i].load);
        child_end(&contenders[i].server);
    }
    return 0;
}
