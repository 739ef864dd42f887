/* A close that has completed is final, though another thread keeps starting children. */
#include "children.h"

struct starter {
    struct latch children;
    uint64_t goal;
};

static void start_children(void *argument)
{
    struct starter *self = argument;
    berth_port *port = port_with_workers(1);
    for (uint64_t i = 0; i < self->goal; i++) {
        uint32_t flags = i % 8 || on_windows() ? 0 : BERTH_PROCESS_DETACHED;
        berth_handle *process = spawn(port, OPTIONS(PUPPET("exit", "0"), .flags = flags)).process;
        if (process)
            close_and_wait(process);
        latch_raise(&self->children);
    }
    CHECK_OK(berth_port_destroy(port));
}

static void beside_children(void (*round)(berth_port *port, void *key), berth_port *port, void *key)
{
    struct starter starter = {.goal = calls_are_slow() ? 5 : 200};
    puppet_path();
    struct thread *thread = thread_start(start_children, &starter);
    while (latch_count(&starter.children) < starter.goal)
        round(port, key);
    thread_join(thread);
}

static void lock_and_close(berth_port *port, void *path)
{
    struct op op = {0};
    for (int shared = 1; shared >= 0; shared--) {
        berth_handle *file = file_open(port, path, shared ? BERTH_FILE_READ : READ_WRITE);
        uint32_t flags = BERTH_LOCK_NO_WAIT | (shared ? BERTH_LOCK_SHARED : 0);
        AWAIT_OK(&op, berth_file_lock(file, op_ticket(&op), 0, 1, flags));
        close_and_wait(file);
    }
}

TEST(final_close, releases_locks)
{
    SKIP_UNDER_GVISOR("it has no locks that belong to a handle");
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    close_and_wait(scratch_create(port, &scratch, 1));
    beside_children(lock_and_close, port, scratch.path);
    scratch_finish(port, &scratch);
}

/* Unlike a free port, a name of the test's own cannot go to another program in between. */
static void listen_and_close(berth_port *port, void *name)
{
    berth_handle *listener;
    CHECK_OK(berth_local_listen(port, name, &listener));
    close_and_wait(listener);
    CHECK_OK(berth_local_listen(port, name, &listener));
    CHECK_OK(berth_close(listener, NULL));
    berth_port *other;
    CHECK_OK(berth_port_create(NULL, &other));
    CHECK_OK(berth_local_listen(other, name, &listener));
    CHECK_OK(berth_port_destroy(other));
}

TEST(final_close, frees_an_address_with_a_ticket_without_one_and_in_a_destroy)
{
    berth_port *port = port_with_workers(1);
    beside_children(listen_and_close, port, (void *)local_name());
    CHECK_OK(berth_port_destroy(port));
}

static void close_reader_and_send(berth_port *port, void *unused)
{
    (void)unused;
    struct op op = {0};
    berth_handle *reader, *writer;
    CHECK_OK(berth_pipe_open(port, &reader, &writer));
    close_and_wait(reader);
    AWAIT_STATUS(&op, berth_send(writer, op_ticket(&op), "x", 1), BERTH_RESET);
    close_and_wait(writer);
}

TEST(final_close, is_seen_by_the_other_end)
{
    berth_port *port = port_with_workers(1);
    beside_children(close_reader_and_send, port, NULL);
    CHECK_OK(berth_port_destroy(port));
}
