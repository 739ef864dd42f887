/* Locals that are given to an awaited operation. They are gone as soon as the task waits. */
#include "../files/sandbox.h"
#include "tasks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct user {
    berth_task task;
    berth_handle *stream, *file, *udp;
    berth_channel *channel;
    berth_address address;
    berth_branch branch;
    char data[16];
};

static berth_status send_local(berth_handle *stream, berth_ticket *ticket, const char *text)
{
    char line[16];
    memcpy(line, text, strlen(text) + 1);
    return berth_send(stream, ticket, line, strlen(line));
}

static BERTH_TASK(send_locals, struct user, u)
{
    BERTH_AWAIT(berth_sendv(u->stream, BERTH_TICKET, (berth_buffer[]){{"ab", 2}, {"c", 1}}, 2));
    BERTH_AWAIT(send_local(u->stream, BERTH_TICKET, "de"));
    BERTH_AWAIT(BERTH_FIRST_OF(BERTH_BRANCH(
        &u->branch, berth_sendv(u->stream, BERTH_TICKET,
                                (berth_buffer[]){{(char[]){"f"}, 1}, {(char[]){"g"}, 1}}, 2))));
}
BERTH_END

static void overwrite_stack(void)
{
    volatile char junk[16384];
    for (size_t i = 0; i < sizeof junk; i++)
        junk[i] = 1;
}

static void (*volatile overwrite)(void) = overwrite_stack;

/* The sends queue behind one that the peer has yet to take. */
TEST_WITH_LINKS(locals, that_are_sent_arrive_however_late_the_send_begins)
{
    enum { AHEAD = 8 * MIB };
    void *ahead = traffic_make(AHEAD, 0);
    struct user u = {.stream = link.writer};
    struct op op = {0};
    CHECK_OK(berth_send(link.writer, op_ticket(&op), ahead, AHEAD));
    CHECK_OK(berth_task_start(link.port, send_locals(&u)));
    overwrite();
    receive_traffic(link.reader, AHEAD, 0);
    CHECK_OK(op_await(&op).status);
    for (size_t got = 0; got < 7;)
        got += AWAIT_OK(&op, berth_recv(link.reader, op_ticket(&op), u.data + got, 7 - got)).bytes;
    CHECK_STR(u.data, "abcdefg");
    CHECK_OK(result_of(&u.task));
    free(ahead);
}

static BERTH_TASK(use_literals, struct user, u)
{
    BERTH_AWAIT(berth_channel_send(BERTH_PORT, BERTH_TICKET, NULL, u->channel, &(int){42}));
    BERTH_AWAIT(berth_file_writev(u->file, BERTH_TICKET,
                                  (berth_buffer[]){{(char[]){"ab"}, 2}, {"cd", 2}}, 2, 0));
    BERTH_AWAIT(berth_file_readv(u->file, BERTH_TICKET,
                                 (berth_buffer[]){{u->data + 2, 2}, {u->data, 2}}, 2, 0));
    BERTH_AWAIT(berth_send_to(u->udp, BERTH_TICKET, (char[]){"ef"}, 2, &u->address));
    BERTH_AWAIT(berth_recv(u->udp, BERTH_TICKET, u->data + 4, 2));
    BERTH_AWAIT(
        berth_recvv(u->stream, BERTH_TICKET, (berth_buffer[]){{NULL, 0}, {u->data + 6, 1}}, 2));
}
BERTH_END

TEST(locals, in_literals_work_for_channels_files_datagrams_and_receives)
{
    berth_port *port = port_with_workers(2);
    struct link link = link_open(port, TCP);
    struct user u = {.stream = link.reader, .file = nameless_file(port, 0)};
    struct op op = {0};
    int item = 0;
    u.address = loopback(BERTH_IPV4, 0);
    CHECK_OK(berth_udp_open(port, BERTH_IPV4, &u.udp));
    CHECK_OK(berth_bind(u.udp, &u.address));
    u.address = local_address(u.udp);
    CHECK_OK(berth_channel_create(sizeof item, 0, &u.channel));
    CHECK_OK(berth_task_start(port, use_literals(&u)));
    overwrite();
    CHECK_OK(berth_channel_try_recv(u.channel, &item));
    CHECK_EQ(item, 42);
    AWAIT_OK(&op, berth_send(link.writer, op_ticket(&op), "g", 1));
    CHECK_OK(result_of(&u.task));
    CHECK_STR(u.data, "cdabefg");
    CHECK_OK(berth_channel_destroy(u.channel));
    CHECK_OK(berth_port_destroy(port));
}

static berth_status do_nothing(void *key, uint64_t *bytes)
{
    *bytes = key != NULL;
    return BERTH_OK;
}

static berth_status write_aligned_local(berth_handle *file, berth_ticket *ticket, bool as_array)
{
    char room[2 * BERTH_FILE_ALIGNMENT];
    char *block = room + (0 - (uintptr_t)room) % BERTH_FILE_ALIGNMENT;
    memset(block, as_array ? 'b' : 'a', BERTH_FILE_ALIGNMENT);
    berth_buffer twice[] = {{block, BERTH_FILE_ALIGNMENT}, {block, BERTH_FILE_ALIGNMENT}};
    return as_array ? berth_file_writev(file, ticket, twice, 2, BERTH_FILE_ALIGNMENT)
                    : berth_file_write(file, ticket, block, BERTH_FILE_ALIGNMENT, 0);
}

static BERTH_TASK(write_blocks, struct user, u)
{
    BERTH_AWAIT(write_aligned_local(u->file, BERTH_TICKET, false));
    BERTH_AWAIT(write_aligned_local(u->file, BERTH_TICKET, true));
}
BERTH_END

TEST_IN_SANDBOX(locals, keep_their_alignment_for_an_unbuffered_file)
{
    uint32_t flags = BERTH_FILE_WRITE | BERTH_FILE_CREATE | BERTH_FILE_UNBUFFERED;
    berth_completion opened = file_try_open(port, at("blocks"), flags);
    if (opened.status == BERTH_NOT_SUPPORTED)
        sandbox_skip("the file system has no unbuffered files");
    CHECK_OK(opened.status);
    struct user u = {.file = opened.opened};
    CHECK_OK(run_task(port, write_blocks(&u)));
    close_and_wait(u.file);

    static char got[4 * BERTH_FILE_ALIGNMENT];
    struct op op = {0};
    berth_handle *file = file_open(port, at("blocks"), BERTH_FILE_READ);
    CHECK_EQ(AWAIT_OK(&op, berth_file_read(file, op_ticket(&op), got, sizeof got, 0)).bytes,
             3 * BERTH_FILE_ALIGNMENT);
    CHECK_EQ(strspn(got, "a"), BERTH_FILE_ALIGNMENT);
    CHECK_EQ(strspn(got + BERTH_FILE_ALIGNMENT, "b"), 2 * BERTH_FILE_ALIGNMENT);
    close_and_wait(file);
}

/* Something for each pointer that a starting call takes. */
struct memory {
    char bytes[8], path[1024], host[16], name[256];
    const char *arguments[2];
    berth_buffer buffers[2];
    berth_address address;
    berth_datagram datagram;
    berth_datagram_info info;
    berth_file_info file_info;
    berth_space_info space;
    berth_directory_entry entry;
    berth_change change;
    berth_process_options options;
    berth_process_extras extras;
    berth_interface network;
    berth_reader reader;
    berth_writer writer;
    berth_event event;
    berth_mutex mutex;
    berth_semaphore semaphore;
};

/* One call of the list below, awaited with memory that is local or that lasts. */
struct trial {
    berth_task task;
    unsigned number;
    bool local;
    berth_port *port;
    berth_handle *stream, *file, *udp, *directory, *watch;
    berth_channel *channel;
    berth_address listening;
    struct memory lasting;

    const char *text; /* of the call; null beyond the last */
    bool must_refuse;
    berth_status status; /* that the call gave */
    bool points_to_local;
};

static void fill(struct memory *m, const struct trial *t)
{
    *m = (struct memory){.bytes = "bytes", .host = "127.0.0.1", .address = local_address(t->udp)};
    snprintf(m->path, sizeof m->path, "%s", at("absent/name"));
    snprintf(m->name, sizeof m->name, "%s", local_name());
    m->arguments[0] = m->path;
    m->options = (berth_process_options){.size = sizeof m->options, .arguments = m->arguments};
    m->extras = (berth_process_extras){.size = sizeof m->extras, .id_variable = m->bytes};
    m->buffers[0] = m->buffers[1] = (berth_buffer){m->bytes, 4};
    m->datagram = (berth_datagram){m->bytes, 4, 4, m->address, false};
    CHECK_OK(berth_reader_init(&m->reader, t->stream, NULL));
    CHECK_OK(berth_writer_init(&m->writer, t->stream, 8));
}

#define LISTED(refuses, call)                                                                      \
    if (count++ == t->number) {                                                                    \
        t->text = #call;                                                                           \
        t->must_refuse = (refuses);                                                                \
        t->status = (call);                                                                        \
    }
#define COPIES(call) LISTED(false, call)
#define REFUSES(call) LISTED(true, call)

/* Every starting call that takes a pointer to the program's memory: programs/covered.py checks that
 * none is missing. `m` is the memory on trial, and `kept` always lasts. A call that refuses locals
 * has a line for each such pointer. NOLINTBEGIN(readability-function-*): it is a table. */
static void make_call(struct trial *t, berth_ticket *ticket, struct memory *m)
{
    struct memory *kept = &t->lasting;
    berth_port *port = t->port;
    unsigned count = 0;
    t->text = NULL;

    COPIES(berth_send(t->stream, ticket, m->bytes, 4))
    COPIES(berth_send(t->udp, ticket, m->bytes, 4))
    COPIES(berth_sendv(t->stream, ticket, m->buffers, 2))
    COPIES(berth_send_file(t->stream, ticket, m->bytes, 4, t->file, 0, 1))
    REFUSES(berth_recv(t->stream, ticket, m->bytes, 4))
    REFUSES(berth_recv(t->udp, ticket, m->bytes, 4))
    REFUSES(berth_recvv(t->stream, ticket, m->buffers, 2))
    COPIES(berth_recvv(t->stream, ticket, memcpy(m->buffers, kept->buffers, sizeof m->buffers), 2))

    REFUSES(berth_reader_read_exact(&m->reader, ticket, 1))
    REFUSES(berth_reader_read_line(&m->reader, ticket, 8))
    REFUSES(berth_reader_read_until(&m->reader, ticket, "\n", 1, 8))
    COPIES(berth_reader_read_until(&kept->reader, ticket, m->bytes, 1, 8))
    REFUSES(berth_reader_fill(&m->reader, ticket, 1))
    REFUSES(berth_writer_flush(&m->writer, ticket))

    COPIES(berth_connect(t->udp, ticket, &m->address))
    COPIES(berth_connect_host(port, ticket, NULL, m->host, t->listening.port))
    COPIES(berth_local_connect(port, ticket, NULL, m->name))
    COPIES(berth_resolve(port, ticket, NULL, m->host, 1, &kept->address, 1))
    REFUSES(berth_resolve(port, ticket, NULL, kept->host, 1, &m->address, 1))
    COPIES(berth_resolve_address(port, ticket, NULL, &m->address, kept->name, sizeof m->name))
    REFUSES(berth_resolve_address(port, ticket, NULL, &kept->address, m->name, sizeof m->name))
    REFUSES(berth_interface_list(port, ticket, NULL, &m->network, 1))

    COPIES(berth_send_to(t->udp, ticket, m->bytes, 4, &m->address))
    REFUSES(berth_recv_from(t->udp, ticket, m->bytes, 4, NULL))
    REFUSES(berth_recv_from(t->udp, ticket, kept->bytes, 4, &m->address))
    REFUSES(berth_send_batch(t->udp, ticket, &m->datagram, 1))
    REFUSES(berth_recv_batch(t->udp, ticket, (m->datagram = kept->datagram, &m->datagram), 1))
    REFUSES(berth_recv_batch(t->udp, ticket, (kept->datagram = m->datagram, &kept->datagram), 1))
    REFUSES(berth_send_batch_info(t->udp, ticket, &kept->datagram, &m->info, 1))
    REFUSES(berth_recv_batch_info(t->udp, ticket, &kept->datagram, &m->info, 1))

    COPIES(berth_file_write(t->file, ticket, m->bytes, 4, 0))
    COPIES(berth_file_writev(t->file, ticket, m->buffers, 2, 0))
    COPIES(berth_file_write_durable(t->file, ticket, m->bytes, 4, 0))
    COPIES(berth_file_writev_durable(t->file, ticket, m->buffers, 2, 0))
    COPIES(berth_file_append(t->file, ticket, m->bytes, 4))
    REFUSES(berth_file_read(t->file, ticket, m->bytes, 4, 0))
    REFUSES(berth_file_readv(t->file, ticket, m->buffers, 2, 0))
    REFUSES(berth_file_size(t->file, ticket, &m->file_info))

    COPIES(berth_file_open(port, ticket, NULL, m->path, BERTH_FILE_READ))
    COPIES(berth_file_open_with_mode(port, ticket, NULL, m->path, READ_WRITE | BERTH_FILE_CREATE,
                                     0600))
    COPIES(berth_file_open_in(t->directory, ticket, m->bytes))
    COPIES(berth_file_open_temporary(port, ticket, NULL, m->path, NULL, 0))
    REFUSES(berth_file_open_temporary(port, ticket, NULL, kept->path, m->path, sizeof m->path))
    COPIES(berth_file_rename(port, ticket, NULL, m->path, m->path))
    COPIES(berth_file_copy(port, ticket, NULL, m->path, m->path))
    COPIES(berth_file_space(port, ticket, NULL, m->path, &kept->space))
    REFUSES(berth_file_space(port, ticket, NULL, kept->path, &m->space))
    COPIES(berth_file_remove(port, ticket, NULL, m->path))
    COPIES(berth_file_describe(port, ticket, NULL, m->path, 0, &kept->file_info))
    REFUSES(berth_file_describe(port, ticket, NULL, kept->path, 0, &m->file_info))
    COPIES(berth_file_set_mode(port, ticket, NULL, m->path, 0600))
    COPIES(berth_file_set_times(port, ticket, NULL, m->path, 1, 1))
    COPIES(berth_link_create(port, ticket, NULL, m->bytes, m->path, 0))
    COPIES(berth_link_read(port, ticket, NULL, m->path, kept->bytes, 8))
    REFUSES(berth_link_read(port, ticket, NULL, kept->path, m->bytes, 8))
    COPIES(berth_directory_create(port, ticket, NULL, m->path, 0700))
    COPIES(berth_directory_remove(port, ticket, NULL, m->path))
    REFUSES(
        berth_directory_create_temporary(port, ticket, NULL, kept->path, m->path, sizeof m->path))
    REFUSES(berth_directory_list(t->directory, ticket, &m->entry, 1, 0))
    COPIES(berth_watch_open(port, ticket, NULL, m->path, 0))
    COPIES(berth_watch_open_polling(port, ticket, NULL, m->path, 0, AN_HOUR))
    REFUSES(berth_watch_read(t->watch, ticket, &m->change, 1))

    COPIES(berth_process_spawn(port, ticket, NULL, &m->options))
    COPIES(berth_process_spawn_with(port, ticket, NULL, &m->options, &m->extras))
    REFUSES(berth_job(port, ticket, m->bytes, do_nothing))
    REFUSES(berth_event_wait(port, ticket, NULL, &m->event))
    REFUSES(berth_mutex_lock(port, ticket, NULL, &m->mutex))
    REFUSES(berth_semaphore_acquire(port, ticket, NULL, &m->semaphore))
    COPIES(berth_channel_send(port, ticket, NULL, t->channel, m->bytes))
    REFUSES(berth_channel_recv(port, ticket, NULL, t->channel, m->bytes))
}
/* NOLINTEND(readability-function-*) */

/* An operation's arguments are in its ticket. Other threads may be writing to the rest of that. */
#ifdef __GNUC__
__attribute__((no_sanitize_thread, noinline))
#endif
static bool
points_into(const berth_ticket *ticket, const struct memory *m)
{
    const volatile uintptr_t *words = (const void *)ticket;
    for (size_t i = 0; i < sizeof *ticket / sizeof *words; i++) {
        if (words[i] - (uintptr_t)m < sizeof *m)
            return true;
    }
    return false;
}

static berth_status call_on_trial(struct trial *t, berth_ticket *ticket)
{
    struct memory local;
    fill(&local, t);
    make_call(t, ticket, t->local ? &local : &t->lasting);
    t->points_to_local = points_into(ticket, &local);
    return t->status;
}

static BERTH_TASK(stand_trial, struct trial, t)
{
    BERTH_AWAIT(call_on_trial(t, BERTH_TICKET));
}
BERTH_END

/* Gives whether the call was accepted. */
static bool try_call(struct trial *t, bool local, berth_time deadline)
{
    memset(&t->task, 0, sizeof t->task);
    t->local = local;
    fill(&t->lasting, t);
    CHECK_OK(berth_task_start(t->port, berth_task_with_deadline(stand_trial(t), deadline)));
    berth_task_cancel(&t->task);
    CHECK_OK(berth_task_wait(&t->task, PATIENCE));
    CHECK_OK(berth_reader_clear(&t->lasting.reader));
    return t->status == BERTH_OK || t->status == BERTH_DONE;
}

TEST_IN_SANDBOX(locals, are_copied_or_refused_by_every_starting_call)
{
    struct trial t = {.port = port, .file = nameless_file(port, 8), .watch = watch_open("", 0)};
    berth_address any = loopback(BERTH_IPV4, 0);
    tcp_listener_open(port, &t.listening);
    t.directory = file_open(port, at(""), BERTH_FILE_DIRECTORY);
    CHECK_OK(berth_udp_open(port, BERTH_IPV4, &t.udp));
    CHECK_OK(berth_bind(t.udp, &any));
    CHECK_OK(berth_set_option(t.udp, BERTH_OPTION_DATAGRAM_INFO, 1));
    CHECK_OK(berth_channel_create(4, 0, &t.channel));
    do {
        struct link link = link_open(port, TCP);
        t.stream = link.writer;
        CHECK_MSG(try_call(&t, false, BERTH_FOREVER), "%s gives %s with memory that lasts", t.text,
                  berth_status_name(t.status));
        bool accepted = try_call(&t, true, BERTH_FOREVER);
        if (t.text && t.must_refuse)
            CHECK_MSG(t.status == BERTH_INVALID_ARGUMENT, "%s takes a local", t.text);
        else if (t.text)
            CHECK_MSG(accepted && !t.points_to_local, "%s does not copy a local", t.text);
        try_call(&t, false, 0);
        CHECK_MSG(!t.text || t.status == BERTH_TIMED_OUT, "%s starts in a stopped task", t.text);
        t.status = BERTH_OK;
        close_and_wait(link.writer);
        close_and_wait(link.reader);
        t.number++;
    } while (t.text);
    close_and_wait(t.directory);
    close_and_wait(t.watch);
    CHECK_OK(berth_channel_destroy(t.channel));
}

#define CHECK_REFUSED(call)                                                                        \
    BERTH_TRY(call);                                                                               \
    CHECK_INVALID(BERTH_RESULT.status)

static BERTH_TASK(misuse_locals, struct user, u)
{
    CHECK_REFUSED(berth_promise_await(BERTH_SELF, &(berth_promise){0}, BERTH_FOREVER));
    CHECK_REFUSED(berth_task_job(BERTH_SELF, &(int){0}, do_nothing));
    CHECK_REFUSED(berth_task_call(BERTH_SELF, pass_gate(&(struct gated){0})));
    CHECK_REFUSED(berth_task_spawn(BERTH_SELF, pass_gate(&(struct gated){0})));
    CHECK_REFUSED(BERTH_FIRST_OF(BERTH_BRANCH(&(berth_branch){0}, berth_task_yield(BERTH_SELF))));
    CHECK_REFUSED(BERTH_FIRST_OF(
        BERTH_BRANCH(&u->branch, berth_job(BERTH_PORT, BERTH_TICKET, &(int){0}, do_nothing))));
    BERTH_AWAIT(berth_task_job(BERTH_SELF, u, do_nothing));
}
BERTH_END

/* The frame is a local of the function that starts the task, and so none of the task's. */
TEST(locals, are_refused_by_awaitables_but_those_of_the_starter_are_not)
{
    berth_port *port = port_with_workers(1);
    struct user u = {0};
    CHECK_OK(berth_task_start(port, misuse_locals(&u)));
    CHECK_OK(result_of(&u.task));
    CHECK_OK(berth_port_destroy(port));
}

#define YIELD_AND_NOTE(at, letter)                                                                 \
    BERTH_AWAIT(berth_task_yield(BERTH_SELF));                                                     \
    u->data[at] = (letter)
#define YIELD_TWICE                                                                                \
    YIELD_AND_NOTE(0, 'a');                                                                        \
    YIELD_AND_NOTE(1, 'b')

static BERTH_TASK(await_twice_on_a_line, struct user, u)
{
    YIELD_TWICE;
}
BERTH_END

TEST(task, macro_may_hold_several_awaits)
{
    berth_port *port = port_with_workers(1);
    struct user u = {0};
    CHECK_OK(run_task(port, await_twice_on_a_line(&u)));
    CHECK_STR(u.data, "ab");
    CHECK_OK(berth_port_destroy(port));
}
