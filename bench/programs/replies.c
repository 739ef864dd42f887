/* berth-replies: one berth_send or berth_send_copy for each message. */
#include "replies.h"

typedef struct client {
    berth_ticket ticket;
    berth_handle *socket;
    chunk *input;
    size_t number;
} client;

typedef struct reply {
    berth_ticket ticket;
    chunk *from;
} reply;

typedef struct client_task {
    berth_task task;
    berth_handle *socket;
    size_t number;
    chunk input;
} client_task;

static members room;
static uint32_t fans_out, copies, tasks;

static void on_sent(const berth_completion *done)
{
    reply *sent = BERTH_CONTAINER_OF(done->ticket, reply, ticket);
    chunk_drop(sent->from);
    request_return(sent);
}

static void send_one(void *member, chunk *from, char *data, size_t size)
{
    reply *r = request_take(sizeof *r);
    r->from = from;
    berth_ticket_init(&r->ticket, on_sent);
    if (berth_send(member, &r->ticket, data, size) != BERTH_OK)
        on_sent(&(berth_completion){.ticket = &r->ticket});
}

static void receive(client *c, berth_status status)
{
    c->input = chunk_make();
    if (status != BERTH_OK ||
        berth_recv(c->socket, &c->ticket, c->input->data, sizeof c->input->data) != BERTH_OK) {
        room.all[c->number] = NULL;
        berth_close(c->socket, NULL);
        chunk_drop(c->input);
        free(c);
    }
}

static void on_received(const berth_completion *done)
{
    client *c = done->key;
    if (copies) {
        replies_copy(&room, fans_out, c->number, c->input->data, (size_t)done->bytes);
    } else {
        replies_pass_on(&room, fans_out, c->number, c->input, (size_t)done->bytes,
                        BENCH_MESSAGE_SIZE, send_one);
    }
    chunk_drop(c->input);
    receive(c, done->status);
}

static void welcome(berth_handle *socket)
{
    client *c = bench_allocate(1, sizeof *c);
    c->socket = socket;
    c->number = members_add(&room, socket);
    berth_ticket_init(&c->ticket, on_received);
    receive(c, berth_handle_set_key(socket, c));
}

static BERTH_TASK(serve, client_task, c)
{
    for (;;) {
        BERTH_AWAIT(berth_recv(c->socket, BERTH_TICKET, c->input.data, sizeof c->input.data));
        replies_copy(&room, fans_out, c->number, c->input.data, (size_t)BERTH_RESULT.bytes);
    }
}
BERTH_FINALLY
{
    room.all[c->number] = NULL;
    berth_close(c->socket, NULL);
}
BERTH_END

static void ignore_ending(const berth_task *task, berth_status status)
{
    (void)task;
    (void)status;
}

static void welcome_with_task(berth_handle *socket)
{
    client_task *c = bench_allocate(1, sizeof *c);
    c->socket = socket;
    c->number = members_add(&room, socket);
    bench_check(berth_task_start(berth_handle_port(socket),
                                 berth_task_detached(serve(c), free, ignore_ending)),
                "cannot start a task");
}

int main(int argc, char **argv)
{
    const example_option options[] = {
        REPLIES_FAN_OUT_OPTION(fans_out),
        {"--copies N", "1 sends copies, with no ticket (default 0)", &copies, 0, 1, NULL},
        {"--tasks N", "1 does that in a task (default 0)", &tasks, 0, 1, NULL},
        {0}};
    bench_parse("berth-replies", "Passes on each 64 bytes with a send of their own.", options, argc,
                argv);
    berth_port *port = NULL;
    berth_port_options settings = {.size = sizeof settings, .concurrency = 1};
    bench_check(berth_port_create(&settings, &port), "cannot create the port");
    berth_handle *listener = example_listen(port, "127.0.0.1", 0);
    example_accept(listener, tasks ? welcome_with_task : welcome);
    example_announce(listener);
    return berth_port_run(port) != BERTH_OK;
}
