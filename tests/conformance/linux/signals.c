/* Interrupted waits, SIGPIPE, and requests to stop. */
#include "linux.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

static atomic_uint caught;

static void count_signal(int number)
{
    (void)number;
    caught++;
}

/* Without SA_RESTART, so that calls are interrupted. */
static void catch_signal(int number)
{
    CHECK_CALL(sigaction(number, &(struct sigaction){.sa_handler = count_signal}, NULL));
}

static void (*handler_of(int number))(int)
{
    struct sigaction action;
    CHECK_CALL(sigaction(number, NULL, &action));
    return action.sa_handler;
}

struct pest {
    pthread_t target;
    atomic_bool stop;
};

static void pester(void *argument)
{
    struct pest *pest = argument;
    for (berth_time end = berth_now() + PATIENCE; !pest->stop; sleep_ms(1)) {
        CHECK_MSG(berth_now() < end, "the signals keep putting a timeout off");
        CHECK_EQ(pthread_kill(pest->target, SIGUSR1), 0);
    }
}

TEST(signals, neither_fail_nor_shorten_nor_prolong_a_wait)
{
    const berth_time timeout = 50 * BERTH_MILLISECOND;
    catch_signal(SIGUSR1);
    berth_port *port = port_create(1);
    struct tcp_pair pair = tcp_pair_open_unserved(port);
    berth_ticket receive = {0}, timer = {0};
    char byte;
    CHECK_OK(berth_recv(pair.server, &receive, &byte, 1));
    struct pest pest = {.target = pthread_self()};
    struct thread *thread = thread_start(pester, &pest);
    do {
        berth_completion completion;
        berth_time began = berth_now();
        CHECK_STATUS(berth_port_wait(port, &completion, 1, NULL, timeout), BERTH_TIMED_OUT);
        CHECK_GE(berth_now() - began, timeout);
        CHECK_OK(berth_timer(port, &timer, NULL, timeout));
        CHECK(wait_one(port).ticket == &timer);
        CHECK_GE(berth_now() - began, 2 * timeout);
    } while (caught < 20);
    CHECK_EQ(write(descriptor_of(pair.client), "x", 1), 1);
    CHECK_EQ(wait_one(port).bytes, 1);
    pest.stop = true;
    thread_join(thread);
    leave_and_destroy(port);
}

static void check_sigpipe_untouched(void)
{
    sigset_t set;
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, NULL, &set), 0);
    CHECK(!sigismember(&set, SIGPIPE) && handler_of(SIGPIPE) == count_signal);
    CHECK_EQ(caught, 0);
}

static void run_port(void *port)
{
    CHECK_OK(berth_port_run(port));
    check_sigpipe_untouched();
}

/* On threads of the program's own, which do not block the signal. The first send is under way when
 * the peer closes; the second finds it closed. */
static void no_sigpipe(enum transport transport, bool from_file)
{
    catch_signal(SIGPIPE);
    berth_port *port = port_create(1);
    struct thread *thread = thread_start(run_port, port);
    berth_handle *file = from_file ? nameless_file(port, 8 * MIB) : NULL;
    void *data = zeros(16 * MIB);
    struct op op = {0};
    for (int under_way = 0; under_way < 2; under_way++) {
        struct link link = link_open(port, transport);
        if (!under_way)
            close_and_wait(link.reader);
        CHECK_OK(file ? berth_send_file(link.writer, op_ticket(&op), NULL, 0, file, 0, 8 * MIB)
                      : berth_send(link.writer, op_ticket(&op), data, 16 * MIB));
        if (under_way) {
            receive_traffic(link.reader, 1, 0);
            close_and_wait(link.reader);
        }
        CHECK_STATUS(op_await(&op).status, BERTH_RESET);
    }
    berth_port_shutdown(port);
    thread_join(thread);
    CHECK_OK(berth_port_destroy(port));
    check_sigpipe_untouched();
    free(data);
}

TEST_CALLING(signals, tcp_send_raises_no_sigpipe, no_sigpipe(TCP, false))
TEST_CALLING(signals, local_send_raises_no_sigpipe, no_sigpipe(LOCAL, false))
TEST_CALLING(signals, pipe_write_raises_no_sigpipe, no_sigpipe(PIPE, false))
TEST_CALLING(signals, sending_a_file_raises_no_sigpipe, no_sigpipe(TCP, true))

TEST(signals, programs_own_pending_sigpipe_is_left_for_it)
{
    catch_signal(SIGPIPE);
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, PIPE);
    close_and_wait(link.reader);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &set, NULL), 0);
    CHECK_EQ(raise(SIGPIPE), 0);
    struct op op = {0};
    AWAIT_STATUS(&op, berth_send(link.writer, op_ticket(&op), "x", 1), BERTH_RESET);
    CHECK_EQ(caught, 0);
    CHECK_EQ(pthread_sigmask(SIG_UNBLOCK, &set, NULL), 0);
    EVENTUALLY(caught == 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST(signals, no_handler_is_installed_unasked)
{
    void (*before[32])(int);
    for (int number = 1; number < 32; number++)
        before[number] = handler_of(number);
    berth_port *port = port_with_workers(2);
    check_port_works(port);
    for (int number = 1; number < 32; number++)
        CHECK(handler_of(number) == before[number]);
    CHECK_OK(berth_port_destroy(port));
}

static berth_status note_mask(void *mask, uint64_t *bytes)
{
    *bytes = 0;
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, NULL, mask), 0);
    return BERTH_OK;
}

static sigset_t masks[3];
static struct latch masks_noted;

static void note_handlers_mask(const berth_completion *completion)
{
    note_mask(completion->key, &(uint64_t){0});
    latch_raise(&masks_noted);
}

static void note_reporters_mask(void *mask, const berth_starvation *report)
{
    (void)report;
    note_handlers_mask(&(berth_completion){.key = mask});
}

/* A child process inherits it, so with berth's own mask it would ignore SIGTERM. */
TEST(signals, programs_code_runs_with_the_mask_of_the_thread_that_made_the_port)
{
    sigset_t chosen;
    sigemptyset(&chosen);
    sigaddset(&chosen, SIGUSR1);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &chosen, NULL), 0);
    berth_port *port = port_with_options((berth_port_options){.on_starvation = note_reporters_mask,
                                                              .starvation_key = &masks[2],
                                                              .starvation_time = 1},
                                         0);
    CHECK_EQ(pthread_sigmask(SIG_UNBLOCK, &chosen, NULL), 0);
    CHECK_OK(berth_pool_start(
        port, &(berth_pool_options){.size = sizeof(berth_pool_options), .max_threads = 1}));
    struct hold hold = {.manner = WAITING};
    berth_ticket ticket;
    berth_ticket_init(&ticket, note_handlers_mask);
    struct op op = {0};
    AWAIT_OK(&op, berth_job(port, op_ticket(&op), &masks[0], note_mask));
    hold_enter(port, &hold);
    CHECK_OK(berth_post(port, &ticket, &masks[1], 0));
    LATCH_AWAIT(&masks_noted, 1);
    hold_release(&hold);
    CHECK_OK(berth_port_destroy(port));
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        for (int number = 1; number < 32; number++)
            CHECK_EQ(sigismember(&masks[i], number), number == SIGUSR1);
    }
}

static void stop_reaches_everyone(int number)
{
    signal(number, SIG_DFL); /* the suite may run in the background */
    berth_port *ports[] = {port_with_workers(1), port_with_workers(2)};
    struct op ops[4] = {0};
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(ops); i++)
            CHECK_OK(berth_stop_requested(ports[i % 2], op_ticket(&ops[i]), &ops[i]));
        settle();
        for (size_t i = 0; i < COUNT_OF(ops); i++)
            CHECK(!op_done(&ops[i]));
        CHECK_CALL(kill(getpid(), number));
        for (size_t i = 0; i < COUNT_OF(ops); i++)
            CHECK(op_await(&ops[i]).status == BERTH_OK && ops[i].result.key == &ops[i]);
    }
    CHECK_OK(berth_port_destroy(ports[0]));
    CHECK_OK(berth_port_destroy(ports[1]));
}

TEST_CALLING(stop_requested, sigint_reaches_every_operation_of_every_port,
             stop_reaches_everyone(SIGINT))
TEST_CALLING(stop_requested, sigterm_reaches_every_operation_of_every_port,
             stop_reaches_everyone(SIGTERM))

TEST(stop_requested, request_that_finds_no_operation_is_kept_for_one)
{
    berth_port *port = port_with_workers(1);
    struct op op = {0};
    CHECK_OK(berth_stop_requested(port, op_ticket(&op), NULL));
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_EQ(raise(SIGTERM), 0);
    settle();
    AWAIT_OK(&op, berth_stop_requested(port, op_ticket(&op), NULL));
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 20 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_stop_requested(port, ticket, NULL), BERTH_TIMED_OUT);
    CHECK_INVALID(berth_stop_requested(NULL, op_ticket(&op), NULL));
    CHECK_INVALID(berth_stop_requested(port, NULL, NULL));
    CHECK_OK(berth_port_destroy(port));
}

TEST(stop_requested, programs_handlers_return_with_the_last_port_that_asked)
{
    catch_signal(SIGINT);
    catch_signal(SIGTERM);
    berth_port *first = port_with_workers(1), *second = port_with_workers(1);
    struct op ops[2] = {0};
    CHECK_OK(berth_stop_requested(first, op_ticket(&ops[0]), NULL));
    CHECK_OK(berth_stop_requested(second, op_ticket(&ops[1]), NULL));
    CHECK_OK(berth_port_destroy(first));
    CHECK_STATUS(op_await(&ops[0]).status, BERTH_CANCELLED);
    CHECK_EQ(raise(SIGINT), 0);
    CHECK_OK(op_await(&ops[1]).status);
    CHECK_OK(berth_port_destroy(second));
    CHECK(caught == 0 && handler_of(SIGINT) == count_signal && handler_of(SIGTERM) == count_signal);
}
