/* The second process of these tests.
 *
 *     berth-other copy        copies standard input to standard output, then says "copied" on error
 *     berth-other idle        waits for standard input
 *     berth-other serve NAME  takes a listener from that local name, prints the sender's process
 *                             id or else 0, and echoes for one client
 *     berth-other leave HOW LAYERS
 *                             sends standard input as one copy to standard output, through
 *                             that many layers, and exits: "alone", "beside" a pool, or
 *                             "inside" a handler
 */
#include "../io/clear_layer.h"

#include <berth.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static berth_port *port;
static berth_ticket ticket;

static void check(berth_status status)
{
    if (status != BERTH_OK && status != BERTH_END_OF_STREAM) {
        (void)fprintf(stderr, "failed: %s\n", berth_status_name(status));
        exit(1);
    }
}

static berth_completion finish(berth_status started)
{
    berth_completion done;
    check(started);
    check(berth_port_wait(port, &done, 1, NULL, 60 * BERTH_SECOND));
    check(done.status);
    return done;
}

static void copy(berth_handle *from, berth_handle *to)
{
    static char data[10000];
    for (uint64_t size; (size = finish(berth_recv(from, &ticket, data, sizeof data)).bytes);)
        finish(berth_send(to, &ticket, data, size));
    finish(berth_close_draining(to, &ticket, 60 * BERTH_SECOND));
}

static berth_handle *standard(berth_standard which)
{
    berth_handle *stream;
    check(berth_standard_open(port, which, &stream));
    return stream;
}

static void serve(const char *name)
{
    berth_handle *stream = finish(berth_local_connect(port, &ticket, NULL, name)).opened;
    berth_handle *listener = finish(berth_recv_socket(stream, &ticket)).opened;
    berth_peer peer;
    berth_status status = berth_local_peer(stream, &peer);
    check(status == BERTH_NOT_SUPPORTED ? BERTH_OK : status);
    printf("%u", (unsigned)peer.process_id);
    berth_handle *client = finish(berth_accept(listener, &ticket)).opened;
    copy(client, client);
}

static void exit_now(const berth_completion *done)
{
    (void)done;
    exit(0);
}

static void leave(const char *how, char layers)
{
    static char data[1000000];
    size_t size = 0;
    berth_handle *input = standard(BERTH_STANDARD_INPUT), *output = standard(BERTH_STANDARD_OUTPUT);
    for (uint64_t count = 1; count; size += (size_t)count)
        count = finish(berth_recv(input, &ticket, data + size, sizeof data - size)).bytes;
    berth_port_leave(port);
    for (; layers > '0'; layers--)
        check(clear_layer_open(&output));
    if (!strcmp(how, "beside"))
        check(berth_pool_start(port, NULL));
    check(berth_send_copy(output, data, size));
    if (!strcmp(how, "inside")) {
        check(berth_post(port, berth_with_callback(&ticket, exit_now), NULL, 0));
        check(berth_port_run(port));
    }
    exit(0);
}

int main(int argc, char **argv)
{
    check(berth_port_create(NULL, &port));
    if (argc == 2 && !strcmp(argv[1], "copy")) {
        copy(standard(BERTH_STANDARD_INPUT), standard(BERTH_STANDARD_OUTPUT));
        finish(berth_send(standard(BERTH_STANDARD_ERROR), &ticket, "copied", 6));
    } else if (argc == 2 && !strcmp(argv[1], "idle")) {
        finish(berth_recv(standard(BERTH_STANDARD_INPUT), &ticket, &(char){0}, 1));
    } else if (argc == 3 && !strcmp(argv[1], "serve")) {
        serve(argv[2]);
    } else if (argc == 4 && !strcmp(argv[1], "leave")) {
        leave(argv[2], argv[3][0]);
    } else {
        check(BERTH_INVALID_ARGUMENT);
    }
    berth_port_leave(port);
    check(berth_port_destroy(port));
    return 0;
}
