/* A process that exits with a layered stream open, or with copies queued. */
#include "../io/clear_layer.h"
#include "../io/plain_socket.h"
#include "linux.h"

#include <stdlib.h>
#include <sys/socket.h>

enum { SIZE = 150000 };

static _Noreturn void upload_and_exit(const berth_address *address, int report)
{
    berth_handle *stream = tcp_connect(port_with_workers(1), address);
    CHECK_OK(berth_set_option(stream, BERTH_OPTION_SEND_BUFFER, 1 << 20));
    CHECK_OK(clear_layer_open(&stream));
    send_traffic(stream, SIZE, 0);
    close(report);
    exit(0);
}

TEST(layer_exit, delivers_what_was_sent_though_the_peers_layer_speaks)
{
    static char got[SIZE];
    berth_address address;
    int report[2];
    int listener = (int)plain_listener(&address);
    CHECK_CALL(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){16384}, sizeof(int)));
    CHECK_CALL(pipe(report));
    pid_t child = fork_for_threads();
    if (!child)
        upload_and_exit(&address, report[1]);
    close(report[1]);
    int peer = accept(listener, NULL, NULL);
    CHECK_EQ(read(report[0], got, 1), 0);
    settle();
    CHECK_EQ(plain_send(peer, "ticket", 6), 6);
    CHECK_EQ(recv(peer, got, SIZE, MSG_WAITALL), SIZE);
    traffic_check(got, SIZE, 0);
    await_success(child);
    close(peer);
    close(listener);
    close(report[0]);
}

enum { COPIED = 3000000 };

enum leaver { BESIDE_WORKERS, LAST_WORKER, IN_HANDLER, BY_DESTROY };

static void exit_now(const berth_completion *done)
{
    (void)done;
    exit(0);
}

/* A completion of the program's waits in the queue meanwhile. */
static _Noreturn void copy_and_exit(int socket, int report, enum leaver leaver, int layers)
{
    static berth_ticket last, unheard;
    berth_port *port = leaver == BESIDE_WORKERS ? port_with_workers(1) : port_create(1);
    berth_handle *stream = adopt_descriptor(port, socket);
    CHECK_OK(berth_set_option(stream, BERTH_OPTION_SEND_BUFFER, 65536));
    while (layers--)
        CHECK_OK(clear_layer_open(&stream));
    void *data = traffic_make(COPIED, 0);
    CHECK_OK(berth_send_copy(stream, data, COPIED));
    free(data);
    CHECK(berth_handle_queued_bytes(stream) > 0);
    berth_ticket_init(&last, leaver == IN_HANDLER ? exit_now : NULL);
    CHECK_OK(berth_post(port, &last, NULL, 0));
    CHECK_OK(berth_post(port, &unheard, NULL, 0));
    close(report);
    if (leaver == IN_HANDLER)
        berth_port_run(port);
    if (leaver == BY_DESTROY)
        CHECK_OK(berth_port_destroy(port));
    exit(0);
}

static void check_copies_arrive(enum leaver leaver, int layers, bool reads)
{
    static char got[COPIED];
    berth_address address;
    int report[2];
    int listener = (int)plain_listener(&address);
    CHECK_CALL(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){65536}, sizeof(int)));
    CHECK_CALL(pipe(report));
    pid_t child = fork_for_threads();
    if (!child)
        copy_and_exit((int)plain_connect(&address), report[1], leaver, layers);
    close(report[1]);
    int peer = accept(listener, NULL, NULL);
    CHECK_EQ(read(report[0], got, 1), 0);
    settle();
    if (reads) {
        CHECK_EQ(recv(peer, got, COPIED, MSG_WAITALL), COPIED);
        traffic_check(got, COPIED, 0);
    }
    await_success(child);
    close(peer);
    close(listener);
    close(report[0]);
}

#define COPIES_CASES(name, leaver)                                                                 \
    TEST_CALLING(copies_exit, name##__bare, check_copies_arrive(leaver, 0, true))                  \
    TEST_CALLING(copies_exit, name##__two_layers, check_copies_arrive(leaver, 2, true))

COPIES_CASES(arrive_beside_workers, BESIDE_WORKERS)
COPIES_CASES(arrive_with_no_worker, LAST_WORKER)
COPIES_CASES(arrive_from_a_handler, IN_HANDLER)
COPIES_CASES(arrive_through_a_destroy, BY_DESTROY)
TEST_CALLING(copies_exit, gives_up_on_a_stalled_peer, check_copies_arrive(LAST_WORKER, 1, false))
