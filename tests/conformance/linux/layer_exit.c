/* A process that exits with a layered stream open. */
#include "../io/plain_socket.h"
#include "linux.h"

#include <stdlib.h>
#include <sys/socket.h>

enum { SIZE = 150000 };

static berth_status read_nothing(void *state, berth_wire *wire, void *data, size_t size,
                                 size_t *count)
{
    (void)state, (void)data, (void)size;
    *count = 0;
    return berth_wire_consume(wire, berth_wire_input(wire).size);
}

static berth_status write_as_is(void *state, berth_wire *wire, const void *data, size_t size)
{
    (void)state;
    return berth_wire_write(wire, data, size);
}

static _Noreturn void upload_and_exit(const berth_address *address, int report)
{
    static const berth_layer deaf = {sizeof deaf, .read = read_nothing, .write = write_as_is};
    berth_handle *stream = tcp_connect(port_with_workers(1), address);
    CHECK_OK(berth_set_option(stream, BERTH_OPTION_SEND_BUFFER, 1 << 20));
    CHECK_OK(berth_layer_open(stream, &deaf, NULL, NULL, &stream));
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
