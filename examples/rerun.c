/* berth-rerun: runs a command, and again whenever something beneath a directory changes.
 *
 * One thread runs every callback, so nothing needs a lock. A run goes round this circle:
 *
 *     IDLE -> STARTING -> STARTED -> STOPPING -> CLOSING -> IDLE
 *
 * It stays STARTED after the command has exited, since descendants may live on. */
#include "example.h"

#include <inttypes.h>
#include <stdio.h>

#define CHANGES_PER_READ 16

/* Passes one of the command's outputs on. */
typedef struct relay {
    berth_ticket ticket;
    berth_handle *from; /* null once it is closed */
    berth_handle *to;
    char data[65536];
} relay;

static berth_port *port;
static uint32_t quiet_ms = 100;
static uint32_t grace_ms = 2000;
static bool run_due = true, quitting, failed;

static struct {
    enum { IDLE, STARTING, STARTED, STOPPING, CLOSING } phase;
    berth_handle *process;
    berth_ticket step; /* the start, then the wait, then the close */
    berth_ticket grace;
    relay relays[2];
    unsigned unfinished; /* of the wait and the two relays */
    bool killed;
    bool ever_started;
} run;

static struct {
    const char *path;
    berth_handle *handle;
    berth_ticket read, quiet;
    berth_change changes[CHANGES_PER_READ];
    berth_time quiet_at;
} watch;

static void advance(void);

static void quit(bool failure)
{
    quitting = true;
    failed |= failure;
    advance();
}

/* After the shutdown nothing new can start, which is no failure. */
static void started(berth_status status, const char *what)
{
    if (status == BERTH_SHUT_DOWN || !example_warn(status, "cannot %s", what))
        return;
    failed = true;
    berth_port_shutdown(port);
}

static void finish_relay(relay *self)
{
    if (self->from)
        berth_close(self->from, NULL);
    self->from = NULL;
    run.unfinished--;
    advance();
}

static void on_received(const berth_completion *done);

static void receive(relay *self)
{
    berth_ticket *ticket = berth_with_callback(&self->ticket, on_received);
    started(berth_recv(self->from, ticket, self->data, sizeof self->data), "read the output");
}

static void on_sent(const berth_completion *done)
{
    relay *self = BERTH_CONTAINER_OF(done->ticket, relay, ticket);
    if (done->status != BERTH_CANCELLED && example_warn(done->status, "cannot pass the output on"))
        quit(true);
    if (done->status == BERTH_OK && self->from)
        receive(self);
    else
        finish_relay(self);
}

static void on_received(const berth_completion *done)
{
    relay *self = BERTH_CONTAINER_OF(done->ticket, relay, ticket);
    if (done->status != BERTH_OK) {
        finish_relay(self);
        return;
    }
    berth_ticket *ticket = berth_with_callback(&self->ticket, on_sent);
    started(berth_send(self->to, ticket, self->data, (size_t)done->bytes), "pass the output on");
}

static void on_ended(const berth_completion *done)
{
    if (run.phase == STARTED && done->status == BERTH_OK && done->bytes != 0) {
        (void)fprintf(stderr, "berth-rerun: the command exited with %" PRIu32 "\n",
                      BERTH_EXIT_CODE(done->bytes));
        (void)fflush(stderr);
    }
    run.unfinished--;
    advance();
}

static void follow(berth_handle *process)
{
    run.process = process;
    run.unfinished = 3;
    run.killed = false;
    run.ever_started = true;
    started(berth_process_wait(process, berth_with_callback(&run.step, on_ended)), "wait");
    for (int i = 0; i < 2; i++) {
        berth_standard stream = i ? BERTH_STANDARD_ERROR : BERTH_STANDARD_OUTPUT;
        started(berth_process_take_pipe(process, stream, &run.relays[i].from), "read the output");
        if (run.relays[i].from)
            receive(&run.relays[i]);
    }
}

/* A command that has run before may be missing only while it is built again. */
static void on_spawned(const berth_completion *done)
{
    run.phase = done->opened ? STARTED : IDLE;
    if (done->opened)
        follow(done->opened);
    else if (example_warn(done->status, "cannot run '%s'", example_command[0]) && !run.ever_started)
        quit(true);
    advance();
}

static void start_run(void)
{
    berth_process_options options = {
        .size = sizeof options,
        .arguments = example_command,
        .input = BERTH_STDIO_DISCARD,
        .output = BERTH_STDIO_PIPE,
        .error = BERTH_STDIO_PIPE,
        .flags = BERTH_PROCESS_GROUP,
    };
    run.phase = STARTING;
    run_due = false;
    started(berth_process_spawn(port, berth_with_callback(&run.step, on_spawned), NULL, &options),
            "run the command");
}

static void kill_run(void)
{
    run.killed = true;
    example_warn(berth_process_kill(run.process, BERTH_PROCESS_WITH_DESCENDANTS),
                 "cannot kill the command");
}

static void start_grace(void);

/* Even a kill may not end the output: a descendant can leave the group, or our reader can stall. */
static void on_grace_over(const berth_completion *done)
{
    if (done->status != BERTH_OK || run.phase != STOPPING)
        return;
    if (!run.killed) {
        kill_run();
    } else if (quitting) {
        berth_port_shutdown(port);
    } else {
        for (relay *each = run.relays; each < run.relays + 2; each++) {
            if (each->from)
                berth_close(each->from, NULL);
            each->from = NULL;
        }
    }
    start_grace();
}

/* The process owns the timer, so closing it cancels that. */
static void start_grace(void)
{
    berth_ticket *ticket = berth_with_callback(&run.grace, on_grace_over);
    berth_time grace = run.killed ? BERTH_SECOND : grace_ms * BERTH_MILLISECOND;
    started(berth_timer(port, berth_with_owner(ticket, run.process), NULL, grace), "start a timer");
}

static void stop_run(void)
{
    run.phase = STOPPING;
    if (berth_process_stop(run.process, BERTH_PROCESS_WITH_DESCENDANTS) != BERTH_OK)
        kill_run();
    start_grace();
}

static void on_closed(const berth_completion *done)
{
    (void)done;
    run.phase = IDLE;
    advance();
}

/* Takes whatever steps are now due. The close kills what is left of the group. */
static void advance(void)
{
    if (run.phase == STARTED && (run_due || quitting))
        stop_run();
    if (run.phase == STOPPING && run.unfinished == 0) {
        run.phase = CLOSING;
        started(berth_close(run.process, berth_with_callback(&run.step, on_closed)), "close");
    }
    if (run.phase == IDLE && quitting)
        berth_port_shutdown(port);
    else if (run.phase == IDLE && run_due)
        start_run();
}

static void on_quiet(const berth_completion *done)
{
    if (done->status != BERTH_OK)
        return;
    if (berth_now() < watch.quiet_at) {
        started(berth_timer_at(port, &watch.quiet, NULL, watch.quiet_at), "start a timer");
        return;
    }
    run_due = true;
    advance();
}

static void read_changes(void)
{
    started(berth_watch_read(watch.handle, &watch.read, watch.changes, CHANGES_PER_READ), "watch");
}

static bool watch_failed(const berth_completion *done)
{
    if (done->status != BERTH_CANCELLED &&
        example_warn(done->status, "cannot watch '%s'", watch.path))
        quit(true);
    return done->status != BERTH_OK;
}

/* Every kind of change counts, and so does the news that some were lost. */
static void on_changes(const berth_completion *done)
{
    if (watch_failed(done))
        return;
    watch.quiet_at = berth_now() + quiet_ms * BERTH_MILLISECOND;
    if (!berth_ticket_id(&watch.quiet))
        started(berth_timer_at(port, &watch.quiet, NULL, watch.quiet_at), "start a timer");
    read_changes();
}

/* The first run starts only now, so that no change after its start is missed. */
static void on_watching(const berth_completion *done)
{
    if (watch_failed(done))
        return;
    watch.handle = done->opened;
    berth_ticket_init(&watch.read, on_changes);
    berth_ticket_init(&watch.quiet, on_quiet);
    read_changes();
    advance();
}

/* A watch would wait for a missing directory to appear, but here that is a mistyped name. */
static void on_described(const berth_completion *done)
{
    if (watch_failed(done))
        return;
    berth_ticket *ticket = berth_with_callback(&watch.read, on_watching);
    started(berth_watch_open(port, ticket, NULL, watch.path, BERTH_WATCH_TREE), "watch");
}

static void on_stop_requested(const berth_completion *done)
{
    if (done->status == BERTH_OK)
        quit(false);
}

int main(int argc, char **argv)
{
    const char *name = NULL;
    const example_option options[] = {
        {"--quiet-ms N", "how long nothing must change before a run (default 100)", &quiet_ms, 0,
         3600000, NULL},
        {"--grace-ms N", "how long the command has to stop before it is killed (default 2000)",
         &grace_ms, 0, 3600000, NULL},
        {"DIR", "the directory to watch, with everything beneath it", .text = &watch.path},
        {"-- COMMAND [ARG...]", "what to run, with no shell", .text = &name},
        {0},
    };
    example_parse("berth-rerun", "Runs a command, and again whenever a file changes.", options,
                  argc, argv);
    example_check(berth_port_create(NULL, &port), "cannot create the port");
    example_check(berth_standard_open(port, BERTH_STANDARD_OUTPUT, &run.relays[0].to),
                  "cannot use the standard output");
    example_check(berth_standard_open(port, BERTH_STANDARD_ERROR, &run.relays[1].to),
                  "cannot use the standard error");

    /* The command's group hears nothing from the terminal, not even that it has closed. */
    static berth_ticket stop, hangup;
    example_check(berth_stop_requested(port, berth_with_callback(&stop, on_stop_requested), NULL),
                  "cannot watch for Ctrl-C");
    example_check(berth_signal_wait(port, berth_with_callback(&hangup, on_stop_requested), NULL,
                                    BERTH_SIGHUP),
                  "cannot watch for a hang-up");
    static berth_file_info info;
    example_check(berth_file_describe(port, berth_with_callback(&watch.read, on_described), NULL,
                                      watch.path, 0, &info),
                  "cannot watch '%s'", watch.path);
    berth_status status = berth_port_run(port);
    failed |= status != BERTH_SHUT_DOWN && example_warn(status, "cannot run the port");
    example_check(berth_port_destroy(port), "cannot destroy the port");
    return failed ? 1 : 0;
}
