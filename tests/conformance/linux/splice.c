/* What is particular to a relay that splices. */
#include "linux.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct route {
    struct link in, out;
    struct op relay;
    uint64_t passed;
};

static void route_open(struct route *route, berth_port *port)
{
    *route = (struct route){.in = link_open(port, TCP), .out = link_open(port, TCP)};
}

static void route_start(struct route *route)
{
    CHECK_OK(berth_relay(route->in.reader, op_ticket(&route->relay), route->out.writer, AN_HOUR));
}

/* Afterwards the relay splices, if it may. */
static void pass_bulk(struct route *route)
{
    struct op send = {0};
    void *data = traffic_make(MIB / 4, route->passed);
    CHECK_OK(berth_send(route->in.writer, op_ticket(&send), data, MIB / 4));
    receive_traffic(route->out.reader, MIB / 4, route->passed);
    CHECK_OK(op_await(&send).status);
    route->passed += MIB / 4;
    free(data);
}

static void check_ends_whole(struct route *route)
{
    close_and_wait(route->in.writer);
    CHECK_OK(op_await(&route->relay).status);
    CHECK_EQ(route->relay.result.bytes, route->passed);
}

static size_t pipe_ends(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    struct stat about;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += !fstatat(dirfd(folder), entry->d_name, &about, 0) && S_ISFIFO(about.st_mode);
    closedir(folder);
    return count;
}

/* With one worker, a relay has given its pipe back before the next one needs it. */
static void check_pipes(const char *disabled, size_t ends)
{
    enum { ROUTES = 8 };
    set_environment("BERTH_DISABLE", disabled);
    size_t before = pipe_ends();
    berth_port *port = port_with_workers(1);
    struct route routes[ROUTES];
    for (struct route *route = routes; route < routes + ROUTES; route++) {
        route_open(route, port);
        route_start(route);
        pass_bulk(route);
    }
    CHECK_EQ(pipe_ends() - before, ends);
    CHECK_OK(berth_port_destroy(port));
    CHECK_EQ(pipe_ends(), before);
}

TEST_CALLING(splice, idle_relays_hold_no_pipe, check_pipes(NULL, under_gvisor() ? 0 : 2))
TEST_CALLING(splice, can_be_switched_off, check_pipes("splice", 0))

TEST(splice, relay_copies_where_the_call_is_forbidden)
{
    forbid_call(SYS_splice, EPERM);
    berth_port *port = port_with_workers(1);
    struct route route;
    route_open(&route, port);
    route_start(&route);
    pass_bulk(&route);
    check_ends_whole(&route);
    CHECK_OK(berth_port_destroy(port));
}

TEST(splice, stalled_relays_take_few_pipes_and_hold_up_no_other)
{
    enum { STALLED = 40 };
    SKIP_UNDER_GVISOR("relays copy, since its splice sends wrong bytes");
    set_environment("BERTH_DISABLE", NULL);
    size_t before = pipe_ends();
    berth_port *port = port_with_workers(1);
    static struct route routes[STALLED + 1];
    static berth_ticket sends[STALLED];
    void *data = zeros(16 * MIB);
    for (size_t i = 0; i < STALLED; i++) {
        route_open(&routes[i], port);
        CHECK_OK(berth_set_option(routes[i].in.writer, BERTH_OPTION_SEND_BUFFER, 65536));
        CHECK_OK(berth_set_option(routes[i].out.writer, BERTH_OPTION_SEND_BUFFER, 65536));
        route_start(&routes[i]);
        CHECK_OK(berth_send(routes[i].in.writer, &sends[i], data, 16 * MIB));
    }
    EVENTUALLY(pipe_ends() - before >= 64);
    route_open(&routes[STALLED], port);
    route_start(&routes[STALLED]);
    pass_bulk(&routes[STALLED]);
    CHECK_EQ(pipe_ends() - before, 64);
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

/* The urgent byte itself is not part of the stream. With `ends`, the worker is held until the end
 * of the stream has arrived behind it. */
static void check_urgent_data(bool ends)
{
    SKIP_UNDER_GVISOR("there is no urgent data");
    berth_port *port = port_with_workers(1);
    struct route route;
    struct hold hold = {.manner = COMPUTING};
    route_open(&route, port);
    route_start(&route);
    pass_bulk(&route);
    hold_enter(port, &hold);
    char data[100];
    int socket = descriptor_of(route.in.writer);
    traffic_write(data, sizeof data, route.passed);
    CHECK_EQ(send(socket, data, 50, 0), 50);
    CHECK_EQ(send(socket, "!", 1, MSG_OOB), 1);
    CHECK_EQ(send(socket, data + 50, 50, 0), 50);
    if (ends)
        CHECK_CALL(shutdown(socket, SHUT_WR));
    hold_release(&hold);
    receive_traffic(route.out.reader, sizeof data, route.passed);
    route.passed += sizeof data;
    check_ends_whole(&route);
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(splice, urgent_data_does_not_stall_a_relay, check_urgent_data(false))
TEST_CALLING(splice, urgent_data_is_not_the_end_of_the_stream, check_urgent_data(true))

static void run_port(void *port)
{
    CHECK_OK(berth_port_run(port));
}

/* On a thread of the program's own, which the signal would kill. */
TEST(splice, relay_raises_no_sigpipe)
{
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    berth_port *port = port_create(1);
    struct thread *thread = thread_start(run_port, port);
    struct route route;
    route_open(&route, port);
    route_start(&route);
    pass_bulk(&route);
    CHECK_CALL(shutdown(descriptor_of(route.out.writer), SHUT_WR));
    send_traffic(route.in.writer, 20000, 0);
    CHECK_STATUS(op_await(&route.relay).status, BERTH_RESET);
    berth_port_shutdown(port);
    thread_join(thread);
    CHECK_OK(berth_port_destroy(port));
}

/* splice would wait for such a socket, with the only worker. */
TEST(splice, adopted_socket_in_blocking_mode_blocks_no_worker)
{
    berth_port *port = port_with_workers(1);
    struct route route;
    route_open(&route, port);
    int copy = fcntl(descriptor_of(route.in.reader), F_DUPFD_CLOEXEC, 0);
    close_and_wait(route.in.reader);
    CHECK_CALL(fcntl(copy, F_SETFL, 0));
    route.in.reader = adopt_descriptor(port, copy);
    route_start(&route);
    pass_bulk(&route);
    CHECK_OK(op_cancel(&route.relay));
    CHECK_STATUS(op_await(&route.relay).status, BERTH_CANCELLED);
    CHECK_OK(berth_port_destroy(port));
}
