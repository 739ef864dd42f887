/* Between them, these reach every place where the library asks for a resource. The handles that one
 * leaves open are for berth_port_destroy to close. */
#include "faults.h"

#include <string.h>

#define MESSAGE "a message"
#define SLAB 64 /* handles */

static berth_status expect_message(const void *data)
{
    if (result.bytes != sizeof MESSAGE || memcmp(data, MESSAGE, sizeof MESSAGE) != 0) {
        run_fails("a transfer", "the wrong bytes");
    }
    return BERTH_OK;
}

static berth_status receive_message(berth_handle *from)
{
    char data[2 * sizeof MESSAGE];
    AWAIT(berth_recv(from, berth_with_timeout(&ticket, 60 * BERTH_SECOND), data, sizeof data));
    return expect_message(data);
}

static berth_status exchange(berth_handle *sender, berth_handle *receiver)
{
    AWAIT(berth_send(sender, &ticket, MESSAGE, sizeof MESSAGE));
    TRY(receive_message(receiver));
    AWAIT(berth_close(sender, &ticket));
    return berth_close(receiver, NULL);
}

static berth_status listen_on_loopback(berth_handle **listener, berth_address *address)
{
    TRY(berth_address_parse("127.0.0.1", 0, address));
    TRY(berth_tcp_listen(port, address, listener));
    return berth_local_address(*listener, address);
}

static berth_status connect_pair(berth_handle **client, berth_handle **server)
{
    berth_handle *listener;
    berth_address address;
    TRY(listen_on_loopback(&listener, &address));
    TRY(berth_tcp_open(port, BERTH_IPV4, client));
    TRY(berth_handle_serialize(*client, NULL));
    AWAIT(berth_connect(*client, &ticket, &address));
    AWAIT(berth_accept(listener, &ticket));
    *server = result.opened;
    return BERTH_OK;
}

static berth_status tcp(void)
{
    berth_handle *client, *server;
    TRY(connect_pair(&client, &server));
    return exchange(client, server);
}

static berth_status draining_close(void)
{
    berth_handle *client, *server;
    TRY(connect_pair(&client, &server));
    AWAIT(berth_send(server, &ticket, MESSAGE, sizeof MESSAGE));
    AWAIT(berth_close_draining(server, &ticket, 2 * BERTH_MILLISECOND));
    return receive_message(client);
}

/* Whatever is refused leaves the stream as it was, and what is lost fails the close. */
static berth_status copies(void)
{
    enum { LARGE = 3000 };
    static berth_writer writer;
    char data[2 * sizeof MESSAGE + LARGE + 1];
    berth_handle *client, *server;
    berth_shared *shared;
    TRY(connect_pair(&client, &server));
    TRY(berth_send_copy(server, MESSAGE, sizeof MESSAGE));
    TRY(berth_shared_create(NULL, LARGE, &shared));
    memset(berth_shared_bytes(shared).data, 's', LARGE);
    berth_status status = berth_send_shared(server, shared);
    berth_shared_release(shared);
    TRY(status);
    TRY(berth_writer_init(&writer, server, LARGE));
    berth_writer_write(&writer, MESSAGE, sizeof MESSAGE);
    AWAIT(berth_writer_flush(&writer, &ticket));
    AWAIT(berth_close(server, &ticket));
    for (size_t size = 0; size < sizeof data - 1; size += (size_t)result.bytes) {
        AWAIT(berth_recv(client, &ticket, data + size, sizeof data - size));
    }
    if (data[sizeof MESSAGE] != 's' || strcmp(data, data + sizeof MESSAGE + LARGE) != 0) {
        run_fails("copies", "the wrong bytes");
    }
    return BERTH_OK;
}

/* Nobody reads, so the close needs a record to wait with. It may never report success. */
static berth_status stalled_copies(void)
{
    static char data[256 * 1024];
    berth_handle *reader, *writer;
    TRY(berth_pipe_open(port, &reader, &writer));
    berth_status copied = berth_send_copy(writer, data, sizeof data);
    berth_status closed = finish(berth_close_draining(writer, &ticket, BERTH_MILLISECOND));
    if (!copied && !closed) {
        run_fails("a close", "it succeeds, and copies are lost");
    }
    TRY(copied);
    return closed == BERTH_TIMED_OUT ? BERTH_OK : closed;
}

static berth_status pooled_receive(void)
{
    berth_handle *client, *server;
    berth_buffer_pool *buffers;
    TRY(connect_pair(&client, &server));
    TRY(berth_buffer_pool_create(port, 64, 64, &buffers));
    AWAIT(berth_send(client, &ticket, MESSAGE, sizeof MESSAGE));
    AWAIT(berth_recv_pooled(server, &ticket, buffers));
    TRY(expect_message(result.buffer));
    return berth_buffer_release(buffers, result.buffer);
}

/* There is more than one buffer of it, so the rest is spliced where it can be. */
static berth_status relay(void)
{
    static char data[36 * 1024];
    berth_handle *client, *from, *to, *server;
    TRY(connect_pair(&client, &from));
    TRY(connect_pair(&to, &server));
    for (int i = 0; i < 2; i++) {
        AWAIT(berth_send(client, &ticket, data, sizeof data));
    }
    AWAIT(berth_close(client, &ticket));
    AWAIT(berth_relay(from, &ticket, to, 60 * BERTH_SECOND));
    if (result.bytes != 2 * sizeof data) {
        run_fails("a relay", "the wrong count");
    }
    return BERTH_OK;
}

static berth_status open_groups(int count)
{
    for (berth_handle *group; count; count--) {
        TRY(berth_group_open(port, &group));
    }
    return BERTH_OK;
}

/* The table of handles grows for an accept, a pipe's second end, and a pipe's first end. The port
 * has one handle of its own. */
static berth_status many_handles(void)
{
    berth_handle *one, *other;
    TRY(open_groups(SLAB - 3));
    TRY(connect_pair(&one, &other));
    TRY(open_groups(SLAB - 2));
    TRY(berth_pipe_open(port, &one, &other));
    TRY(open_groups(SLAB - 1));
    return berth_pipe_open(port, &one, &other);
}

static berth_status names(void)
{
    berth_handle *listener;
    berth_address address, found;
    TRY(listen_on_loopback(&listener, &address));
    AWAIT(berth_resolve(port, &ticket, NULL, "localhost", 1, &found, 1));
    static char name[BERTH_HOST_NAME_MAX + 1];
    AWAIT(berth_resolve_address(port, &ticket, NULL, &address, name, sizeof name));
    berth_status counted = finish(berth_interface_list(port, &ticket, NULL, NULL, 0));
    TRY(counted == BERTH_TOO_LARGE ? BERTH_OK : counted);
    AWAIT(berth_connect_host(port, &ticket, NULL, "127.0.0.1", address.port));
    berth_handle *client = result.opened;
    AWAIT(berth_accept(listener, &ticket));
    return exchange(client, result.opened);
}

static berth_status udp(void)
{
    berth_handle *sender, *receiver;
    berth_address address;
    TRY(berth_address_parse("127.0.0.1", 0, &address));
    TRY(berth_udp_open(port, BERTH_IPV4, &receiver));
    TRY(berth_bind(receiver, &address));
    TRY(berth_local_address(receiver, &address));
    TRY(berth_udp_open(port, BERTH_IPV4, &sender));
    AWAIT(berth_connect(sender, &ticket, &address));
    return exchange(sender, receiver);
}

static berth_status udp_runs_with_info(void)
{
    enum { COUNT = 8 };
    static char bytes[COUNT];
    static berth_datagram run[COUNT];
    static berth_datagram_info infos[COUNT];
    berth_handle *socket;
    berth_address address;
    TRY(berth_address_parse("127.0.0.1", 0, &address));
    TRY(berth_udp_open(port, BERTH_IPV4, &socket));
    TRY(berth_set_option(socket, BERTH_OPTION_DATAGRAM_INFO, 1));
    TRY(berth_set_option(socket, BERTH_OPTION_RECV_OFFLOAD, 1));
    TRY(berth_bind(socket, &address));
    TRY(berth_local_address(socket, &address));
    for (size_t i = 0; i < COUNT; i++) {
        bytes[i] = (char)i;
        run[i] = (berth_datagram){&bytes[i], 1, 1, address, false};
    }
    AWAIT(berth_send_batch(socket, &ticket, run, COUNT));
    /* A receive that finds no memory has taken nothing, so the next one goes on from there. */
    berth_status first_failure = BERTH_OK;
    for (size_t done = 0; done < COUNT;) {
        berth_status status =
            finish(berth_recv_batch_info(socket, &ticket, run, infos, done ? 3 : 1));
        if (status && first_failure)
            return first_failure;
        first_failure = first_failure ? first_failure : status;
        for (size_t i = 0; !status && i < result.bytes; i++, done++) {
            if (run[i].bytes != 1 || bytes[i] != (char)done)
                run_fails("a datagram was lost", "after a lack of memory");
        }
    }
    return first_failure;
}

static berth_status local_pair(berth_handle **client, berth_handle **server)
{
    static int attempts;
    char name[64];
    berth_handle *listener;
    make_local_name(name, sizeof name, attempts++);
    TRY(berth_local_listen(port, name, &listener));
    AWAIT(berth_local_connect(port, &ticket, NULL, name));
    *client = result.opened;
    AWAIT(berth_accept(listener, &ticket));
    *server = result.opened;
    return BERTH_OK;
}

static berth_status local_streams(void)
{
    berth_handle *client, *server;
    TRY(local_pair(&client, &server));
    return exchange(client, server);
}

static berth_status handing_over(void)
{
    berth_handle *client, *server, *socket;
    berth_peer peer;
    TRY(local_pair(&client, &server));
    TRY(sendable_socket(&socket));
    AWAIT(berth_send_socket(client, &ticket, socket));
    AWAIT(berth_recv_socket(server, &ticket));
    TRY(berth_local_peer(server, &peer));
    return exchange(client, server);
}

/* Only a system with receive offload leaves berth with the rest of a run. */
static berth_status handing_over_in_mid_run(void)
{
    static char bytes[] = "ab", got;
    berth_handle *client, *server, *socket;
    berth_address address;
    int32_t offloads;
    TRY(berth_address_parse("127.0.0.1", 0, &address));
    TRY(berth_udp_open(port, BERTH_IPV4, &socket));
    TRY(berth_set_option(socket, BERTH_OPTION_RECV_OFFLOAD, 1));
    TRY(berth_get_option(socket, BERTH_OPTION_RECV_OFFLOAD, &offloads));
    if (!offloads)
        return BERTH_OK;
    TRY(berth_bind(socket, &address));
    TRY(berth_local_address(socket, &address));
    berth_datagram run[] = {{bytes, 1, 1, address, false}, {bytes + 1, 1, 1, address, false}};
    AWAIT(berth_send_batch(socket, &ticket, run, 2));
    AWAIT(berth_recv(socket, &ticket, &got, 1));
    TRY(local_pair(&client, &server));
    AWAIT(berth_send_socket(client, &ticket, socket));
    AWAIT(berth_recv_socket(server, &ticket));
    AWAIT(berth_recv(result.opened, &ticket, &got, 1));
    if (got != 'b')
        run_fails("a datagram was lost", "in a hand-over");
    return BERTH_OK;
}

static berth_status standard_streams(void)
{
    berth_handle *stream;
    TRY(berth_standard_open(port, BERTH_STANDARD_ERROR, &stream));
    AWAIT(berth_close(stream, &ticket));
    return berth_standard_open(port, BERTH_STANDARD_ERROR, &stream);
}

static void never_ready(void *key, berth_native object, uint32_t event, berth_status status)
{
    (void)key, (void)object, (void)event, (void)status;
    run_fails("a readiness", "it calls back with no event set");
}

static berth_status wait_in_vain(berth_native object)
{
    berth_handle *foreign;
    berth_readiness *readiness;
    TRY(berth_foreign_open(port, object, &foreign));
    TRY(berth_handle_serialize(foreign, NULL));
    TRY(berth_readiness_open(foreign, object, never_ready, NULL, &readiness));
    berth_status status = finish(berth_wait_readable(foreign, berth_with_timeout(&ticket, 1)));
    return status == BERTH_TIMED_OUT ? BERTH_OK : status ? status : BERTH_SYSTEM_ERROR;
}

static berth_status foreign_waits(void)
{
    return with_idle_object(wait_in_vain);
}

static berth_status pipes(void)
{
    berth_handle *reader, *writer;
    TRY(berth_pipe_open(port, &reader, &writer));
    return exchange(writer, reader);
}

static berth_status write_file(const char *name)
{
    AWAIT(berth_file_open(port, &ticket, NULL, "draft", BERTH_FILE_WRITE | BERTH_FILE_CREATE));
    berth_handle *file = result.opened;
    AWAIT(berth_file_write(file, &ticket, MESSAGE, sizeof MESSAGE, 0));
    AWAIT(berth_close(file, &ticket));
    return finish(berth_file_rename(port, &ticket, NULL, "draft", name));
}

static berth_status files(void)
{
    static char name[] = "file-a";
    name[sizeof name - 2]++; /* an earlier attempt's may be open, and Wine cannot replace that */
    char data[sizeof MESSAGE];
    berth_handle *client, *server;
    TRY(write_file(name));
    AWAIT(berth_file_open(port, &ticket, NULL, ".", BERTH_FILE_DIRECTORY));
    AWAIT(berth_file_open_in(result.opened, &ticket, name));
    berth_handle *file = result.opened;
    AWAIT(berth_file_read(file, &ticket, data, sizeof data, 0));
    TRY(expect_message(data));
    TRY(connect_pair(&client, &server));
    AWAIT(berth_send_file(client, &ticket, NULL, 0, file, 0, sizeof MESSAGE));
    TRY(receive_message(server));
    return finish(berth_file_remove(port, &ticket, NULL, name));
}

static berth_status count_one(void *key, uint64_t *bytes)
{
    (void)key;
    *bytes = 1;
    return BERTH_OK;
}

static berth_status timers_and_jobs(void)
{
    AWAIT(berth_timer(port, &ticket, NULL, 1));
    AWAIT(berth_job(port, &ticket, NULL, count_one));
    return result.bytes == 1 ? BERTH_OK : BERTH_SYSTEM_ERROR;
}

static berth_status pollable(void)
{
    berth_native native;
    TRY(berth_port_pollable(port, &native));
    return timers_and_jobs();
}

static berth_status moving(void)
{
    berth_handle *player, *room;
    TRY(berth_group_open(port, &player));
    TRY(berth_group_open(port, &room));
    TRY(berth_handle_serialize(player, NULL));
    TRY(berth_handle_serialize(room, NULL));
    return berth_handle_move(player, berth_handle_context(room));
}

static berth_status stop_requests(void)
{
    berth_status status = finish(berth_stop_requested(port, berth_with_timeout(&ticket, 1), NULL));
    return status == BERTH_TIMED_OUT ? BERTH_OK : status ? status : BERTH_SYSTEM_ERROR;
}

static void block_until_freed(const berth_completion *completion)
{
    (void)completion;
    gate_open(BLOCKING);
    gate_pass(FREED);
}

static void compute_until_freed(const berth_completion *completion)
{
    (void)completion;
    gate_open(BLOCKING);
    while (!gate_try(FREED)) {
    }
}

static berth_status run_beside(berth_callback *handler)
{
    static berth_ticket blocker;
    berth_ticket_init(&blocker, handler);
    TRY(berth_post(port, &blocker, NULL, 0));
    gate_pass(BLOCKING);
    berth_status status = finish(berth_timer(port, &ticket, NULL, 1));
    gate_open(FREED);
    return status;
}

/* The pool's one worker blocks with no hint, so only a new one can run the rest. */
static berth_status blocked_worker(void)
{
    return run_beside(block_until_freed);
}

/* The first worker keeps its lane, so the spare needs a new one. */
static berth_status second_lane(void)
{
    return run_beside(compute_until_freed);
}

typedef struct visit {
    berth_task task;
    berth_context *context;
} visit;

static BERTH_TASK(visit_context, visit, self)
{
    BERTH_AWAIT(berth_task_switch(BERTH_SELF, self->context));
    BERTH_AWAIT(berth_task_job(BERTH_SELF, NULL, count_one));
}
BERTH_END

static void schedule_nothing(void *key, berth_continuation *continuation)
{
    (void)key, (void)continuation;
    run_fails("a context", "it is given a task that never entered it");
}

static berth_status tasks(void)
{
    visit frame = {0};
    berth_context *pumped, *own;
    berth_context_options options = {.size = sizeof options, .schedule = schedule_nothing};
    TRY(berth_context_create(&options, &own));
    TRY(berth_context_destroy(own));
    TRY(berth_context_create_pumped(NULL, NULL, &pumped));
    TRY(berth_context_destroy(pumped));
    TRY(berth_context_create_serial(port, NULL, &frame.context));
    TRY(berth_task_start(port, visit_context(&frame)));
    TRY(berth_task_wait(&frame.task, BERTH_FOREVER));
    TRY(berth_context_destroy(frame.context));
    return berth_task_status(&frame.task);
}

const scenario scenarios[] = {
    {.name = "tcp", .run = tcp},
    {.name = "draining close", .run = draining_close},
    {.name = "copies", .run = copies},
    {.name = "stalled copies", .run = stalled_copies},
    {.name = "pooled receive", .run = pooled_receive},
    {.name = "relay", .run = relay},
    {.name = "many handles", .run = many_handles},
    {.name = "names", .run = names, .needs_descriptors = true},
    {.name = "udp", .run = udp},
    {.name = "udp runs with info", .run = udp_runs_with_info},
    {.name = "local streams", .run = local_streams},
    {.name = "handing over", .run = handing_over},
    {.name = "handing over in mid-run", .run = handing_over_in_mid_run},
    {.name = "standard streams", .run = standard_streams},
    {.name = "foreign waits", .run = foreign_waits},
    {.name = "pipes", .run = pipes},
    {.name = "files", .run = files},
    {.name = "directories", .run = scenario_directories},
    {.name = "storage", .run = scenario_storage},
    {.name = "watches", .run = scenario_watches},
    {.name = "timers and jobs", .run = timers_and_jobs},
    {.name = "tracing", .run = timers_and_jobs, .traces = true},
    {.name = "pollable", .run = pollable},
    {.name = "moving", .run = moving},
    {.name = "stop requests", .run = stop_requests},
    {.name = "signals", .run = signal_waits},
    {.name = "child process", .run = child_process},
    {.name = "missing program", .run = missing_program},
    {.name = "blocked worker", .run = blocked_worker, .needs_pool = true},
    {.name = "second lane",
     .run = second_lane,
     .needs_pool = true,
     .spare_workers = 1,
     .needs_descriptors = true},
    {.name = "tasks", .run = tasks, .needs_pool = true},
    {0},
};
