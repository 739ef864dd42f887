/* A port that a child process inherits, and one that it makes. */
#include "../tasks/tasks.h"
#include "linux.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#define CHECK_REFUSED(call) CHECK_STATUS(call, BERTH_FORKED)

/* AddressSanitizer's allocator stays locked in a child if another thread was in it at the fork, as
 * one that is still starting can be. */
static void let_threads_start(void)
{
#ifdef __SANITIZE_ADDRESS__
    struct threads others = threads_other_than(&(struct threads){1, {(long)berth_thread_id()}});
    for (size_t i = 0; i < others.count; i++)
        thread_await_sleep((uint64_t)others.ids[i]);
#endif
}

/* A port with one of everything in flight. */
struct family {
    berth_port *port;
    struct link link;
    berth_handle *listener, *file;
    berth_address address;
    berth_buffer_pool *pool;
    struct op receive, accept, timer, pend, stop;
    struct gated task;
    char byte;
};

static void family_open(struct family *f)
{
    f->port = port_with_workers(2);
    f->link = link_open(f->port, TCP);
    f->listener = tcp_listener_open(f->port, &f->address);
    f->file = nameless_file(f->port, 16);
    CHECK_OK(berth_buffer_pool_create(f->port, 16, 1, &f->pool));
    CHECK_OK(berth_recv(f->link.reader, op_ticket(&f->receive), &f->byte, 1));
    CHECK_OK(berth_accept(f->listener, op_ticket(&f->accept)));
    CHECK_OK(berth_timer(f->port, op_ticket(&f->timer), NULL, AN_HOUR));
    CHECK_OK(berth_pend(f->port, op_ticket(&f->pend), NULL));
    CHECK_OK(berth_stop_requested(f->port, op_ticket(&f->stop), NULL));
    CHECK_OK(berth_task_start(f->port, pass_gate(&f->task)));
    let_threads_start();
}

static void family_check_undisturbed(struct family *f)
{
    CHECK(!op_done(&f->receive) && !op_done(&f->accept) && !op_done(&f->timer) &&
          !op_done(&f->pend) && !op_done(&f->stop));
    send_traffic(f->link.writer, 1, 0);
    CHECK_OK(op_await(&f->receive).status);
    tcp_connect(f->port, &f->address);
    CHECK_OK(op_await(&f->accept).status);
    open_gate(&f->task, BERTH_OK);
    CHECK_OK(berth_task_wait(&f->task.task, PATIENCE));
    CHECK_OK(berth_port_destroy(f->port));
}

static berth_status no_job(void *key, uint64_t *bytes)
{
    (void)key;
    *bytes = 0;
    FAIL("a job of an inherited port ran");
}

static void check_starts_refused(struct family *f)
{
    berth_ticket ticket = {0};
    CHECK_REFUSED(berth_post(f->port, &ticket, NULL, 0));
    CHECK_REFUSED(berth_resume(f->port, berth_with_owner(&ticket, f->file), NULL, 0));
    CHECK_REFUSED(berth_timer(f->port, &ticket, NULL, 0));
    CHECK_REFUSED(berth_pend(f->port, &ticket, NULL));
    CHECK_REFUSED(berth_job(f->port, &ticket, NULL, no_job));
    CHECK_REFUSED(berth_stop_requested(f->port, &ticket, NULL));
    CHECK_REFUSED(berth_connect_host(f->port, &ticket, NULL, "127.0.0.1", f->address.port));
    CHECK_REFUSED(berth_send(f->link.writer, &ticket, "x", 1));
    CHECK_REFUSED(berth_send_file(f->link.writer, &ticket, NULL, 0, f->file, 0, 1));
    CHECK_REFUSED(berth_recv_pooled(f->link.writer, &ticket, f->pool));
    CHECK_REFUSED(berth_file_truncate(f->file, &ticket, 0));
    CHECK_REFUSED(berth_close(f->link.reader, &ticket));
    CHECK_REFUSED(berth_close_draining(f->link.writer, NULL, 0));
}

static void check_other_calls_refused(struct family *f)
{
    berth_handle *made = NULL;
    berth_context *context = NULL;
    berth_stats stats = {.size = sizeof stats};
    struct gated task = {0};
    CHECK_REFUSED(op_cancel(&f->receive));
    CHECK_REFUSED(op_cancel(&f->timer));
    CHECK_REFUSED(berth_complete(&f->pend.ticket, berth_ticket_id(&f->pend.ticket), BERTH_OK, 0));
    CHECK_REFUSED(berth_set_option(f->link.reader, BERTH_OPTION_RESET_ON_CLOSE, 1));
    CHECK_REFUSED(berth_handle_serialize(f->file, f->listener));
    CHECK_REFUSED(berth_group_open(f->port, &made));
    CHECK_REFUSED(berth_tcp_listen(f->port, &f->address, &made));
    CHECK_REFUSED(berth_buffer_pool_create(f->port, 1, 1, &(berth_buffer_pool *){0}));
    CHECK_REFUSED(berth_buffer_release(f->pool, &f->byte));
    CHECK_REFUSED(berth_context_create_serial(f->port, NULL, &context));
    CHECK_REFUSED(berth_task_start(f->port, pass_gate(&task)));
    CHECK_REFUSED(berth_task_cancel(&f->task.task));
    CHECK_REFUSED(berth_task_wait(&f->task.task, BERTH_FOREVER));
    CHECK_REFUSED(berth_pool_start(f->port, NULL));
    CHECK_REFUSED(berth_port_stats(f->port, &stats));
    CHECK_REFUSED(berth_port_retain(f->port));
    CHECK_REFUSED(berth_port_wait(f->port, &(berth_completion){0}, 1, NULL, BERTH_FOREVER));
    CHECK_REFUSED(berth_port_run(f->port));
    berth_handle_retain(f->file);
    berth_handle_release(f->file);
    berth_port_release(f->port);
    berth_port_leave(f->port);
    berth_port_shutdown(f->port);
    CHECK_REFUSED(berth_port_join(f->port));
    CHECK_REFUSED(berth_port_destroy(f->port));
}

TEST(fork, inherited_port_refuses_every_call_and_leaves_the_parents_alone)
{
    static struct family family;
    family_open(&family);
    pid_t child = fork();
    if (!child) {
        check_starts_refused(&family);
        check_other_calls_refused(&family);
        _exit(0);
    }
    await_success(child);
    family_check_undisturbed(&family);
}

TEST(fork, child_does_not_inherit_the_catching_of_sigterm)
{
    static struct family family;
    family_open(&family);
    pid_t child = fork();
    if (!child)
        _exit(raise(SIGTERM) + 1);
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    family_check_undisturbed(&family);
}

static void check_new_port_works(void)
{
    berth_port *port = port_with_options((berth_port_options){.concurrency = 1}, 2);
    struct hold blocked = {.manner = WAITING};
    struct op op = {0};
    berth_address found;
    hold_enter(port, &blocked);
    check_port_works(port);
    AWAIT_OK(&op, berth_resolve(port, op_ticket(&op), NULL, "localhost", 1, &found, 1));
    CHECK_OK(berth_stop_requested(port, op_ticket(&op), NULL));
    CHECK_EQ(raise(SIGTERM), 0);
    CHECK_OK(op_await(&op).status);
    hold_release(&blocked);
    CHECK_OK(berth_port_destroy(port));
}

static atomic_bool churns, churn_ends;

/* Keeps taking the locks that the whole process shares. It allocates nothing, since a sanitizer's
 * allocator may be left locked by a fork. */
static void churn(void *port)
{
    berth_ticket ticket = {0};
    while (!churn_ends) {
        CHECK_OK(berth_stop_requested(port, &ticket, NULL));
        CHECK_OK(berth_cancel(&ticket, berth_ticket_id(&ticket)));
        while (berth_ticket_id(&ticket))
            berth_promise_complete(&(berth_promise){0}, BERTH_OK, 0);
        churns = true;
    }
}

TEST(fork, new_port_in_the_child_works_whatever_the_parent_was_doing)
{
    static struct family family;
    family_open(&family);
    struct thread *thread = thread_start(churn, family.port);
    EVENTUALLY(churns);
    for (int round = 0; round < 10; round++) {
        pid_t child = fork_for_threads();
        if (!child) {
            check_new_port_works();
            _exit(0);
        }
        await_success(child);
    }
    churn_ends = true;
    thread_join(thread);
    family_check_undisturbed(&family);
}

TEST(fork, pre_forked_child_serves_the_listener_that_it_inherits)
{
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    let_threads_start();
    pid_t child = fork_for_threads();
    if (!child) {
        berth_port *own = port_with_workers(1);
        send_traffic(accept_one(adopt_descriptor(own, descriptor_of(listener))), 100, 0);
        CHECK_OK(berth_port_destroy(own));
        _exit(0);
    }
    receive_traffic(tcp_connect(port, &address), 100, 0);
    await_success(child);
    CHECK_OK(berth_port_destroy(port));
}

static void fork_and_return(const berth_completion *completion)
{
    pid_t child = fork();
    CHECK_CALL(child);
    if (child) {
        await_success(child);
        latch_raise(completion->key);
        berth_port_shutdown(berth_handle_port(completion->handle));
    }
}

static berth_status fork_in_job(void *key, uint64_t *bytes)
{
    *(pid_t *)key = fork();
    *bytes = 0;
    return BERTH_OK;
}

TEST(fork, child_that_returns_from_a_callback_leaves_the_loop)
{
    berth_port *port = port_create(1);
    struct latch reaped = {0};
    berth_ticket ticket;
    berth_ticket_init(&ticket, fork_and_return);
    CHECK_OK(berth_post(port, berth_with_owner(&ticket, group_open(port)), &reaped, 0));
    pid_t parent = getpid();
    berth_status status = berth_port_run(port);
    if (getpid() != parent)
        _exit(status != BERTH_FORKED);
    CHECK(status == BERTH_OK && latch_count(&reaped) == 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST(fork, child_that_returns_to_a_thread_of_berths_exits)
{
    if (SANITIZED)
        SKIP("a sanitizer's exit takes what the child has inherited for leaks");
    berth_port *port = port_with_workers(2);
    struct latch reaped = {0};
    struct op op = {0};
    pid_t child = 0;
    AWAIT_OK(&op, berth_job(port, op_ticket(&op), &child, fork_in_job));
    await_success(child);
    berth_ticket ticket;
    berth_ticket_init(&ticket, fork_and_return);
    CHECK_OK(berth_post(port, berth_with_owner(&ticket, group_open(port)), &reaped, 0));
    LATCH_AWAIT(&reaped, 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST(fork, child_does_not_keep_the_locks_of_a_closed_file)
{
    SKIP_UNDER_GVISOR("it has no locks that belong to a handle");
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    struct op op = {0};
    berth_handle *file = scratch_create(port, &scratch, 1);
    for (int ticketed = 1; ticketed >= 0; ticketed--) {
        berth_handle *next = file_open(port, scratch.path, READ_WRITE);
        AWAIT_OK(&op, berth_file_lock(file, op_ticket(&op), 10, 1, 0));
        int ends[2];
        CHECK_CALL(pipe(ends));
        pid_t child = fork();
        if (!child)
            _exit(close(ends[1]) || read(ends[0], &(char){0}, 1));
        if (ticketed)
            close_and_wait(file);
        else
            CHECK_OK(berth_close(file, NULL));
        AWAIT_OK(&op,
                 berth_file_lock(next, op_ticket(&op), 10, 1, ticketed ? BERTH_LOCK_NO_WAIT : 0));
        AWAIT_OK(&op, berth_file_unlock(next, op_ticket(&op), 10, 1));
        CHECK(!close(ends[0]) && !close(ends[1]));
        await_success(child);
        file = next;
    }
    scratch_finish(port, &scratch);
}

TEST(fork, socket_file_stays_while_a_child_has_the_listener)
{
    berth_port *port = port_with_workers(1);
    berth_handle *kept, *dropped;
    char paths[2][108];
    int gate[2];
    for (int i = 0; i < 2; i++)
        snprintf(paths[i], sizeof paths[i], "/tmp/%s", unique_name());
    CHECK_OK(berth_local_listen(port, paths[0], &kept));
    CHECK_OK(berth_local_listen(port, paths[1], &dropped));
    CHECK_CALL(pipe(gate));
    pid_t child = fork();
    CHECK_CALL(child);
    if (!child)
        _exit(read(gate[0], &(char){0}, 1) != 1);
    close_and_wait(kept);
    struct op op = {0};
    AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, paths[0]));
    CHECK_EQ(write(gate[1], "x", 1), 1);
    await_success(child);
    close_and_wait(dropped);
    CHECK(unlink(paths[0]) == 0 && unlink(paths[1]) != 0);
    CHECK_OK(berth_port_destroy(port));
}
