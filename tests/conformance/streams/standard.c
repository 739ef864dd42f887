#include "../io/plain_socket.h"
#include "shell.h"

#include <stdlib.h>

enum { SIZE = 300000 };

static void make_input(void)
{
    void *data = traffic_make(SIZE, 0);
    FILE *file = fopen(shell_file(".in"), "wb");
    CHECK(file && fwrite(data, 1, SIZE, file) == SIZE && !fclose(file));
    free(data);
}

/* Checks that the output is the input, `times` times. */
static void check_output(size_t times)
{
    char *data = zeros(SIZE);
    FILE *file = fopen(shell_file(".out"), "rb");
    CHECK(file);
    while (times--) {
        CHECK_EQ(fread(data, 1, SIZE, file), SIZE);
        traffic_check(data, SIZE, 0);
    }
    CHECK_EQ(fgetc(file), EOF);
    CHECK(!fclose(file) && !remove(shell_file(".out")) && !remove(shell_file(".in")));
    free(data);
}

TEST(standard, files_are_copied_and_appended_to)
{
    make_input();
    CHECK_STR(shell_finish(shell_start("@ copy 2>&1 <\"#.in\" >\"#.out\"")), "copied");
    CHECK_STR(shell_finish(shell_start("@ copy 2>&1 <\"#.in\" >>\"#.out\"")), "copied");
    check_output(2);
}

TEST(standard, pipeline_carries_every_byte)
{
    make_input();
    shell_finish(shell_start("@ copy <\"#.in\" 2>\"#.first\" | @ copy >\"#.out\" 2>\"#.last\""));
    check_output(1);
    for (int i = 0; i < 2; i++) {
        char *said = file_take(shell_file(i ? ".last" : ".first"));
        CHECK_STR(said, "copied");
        free(said);
    }
}

/* The copy is larger than a pipe, so it is still queued as the exit begins. */
static void copy_outlasts_exit(const char *how, int layers)
{
    char command[200];
    make_input();
    (void)snprintf(command, sizeof command, "@ leave %s %d <\"#.in\" | @ copy 2>&1 >\"#.out\"", how,
                   layers);
    CHECK_STR(shell_finish(shell_start(command)), "copied");
    check_output(1);
}

#define EXIT_CASES(name, how)                                                                      \
    TEST_CALLING(standard, name##__bare, copy_outlasts_exit(how, 0))                               \
    TEST_CALLING(standard, name##__two_layers, copy_outlasts_exit(how, 2))

EXIT_CASES(copy_outlasts_an_exit_with_no_worker, "alone")
EXIT_CASES(copy_outlasts_an_exit_beside_workers, "beside")
EXIT_CASES(copy_outlasts_an_exit_from_a_handler, "inside")

TEST(standard, output_and_error_share_one_files_position)
{
    FILE *file = fopen(shell_file(".in"), "wb");
    CHECK(file && fputs("first ", file) >= 0 && !fclose(file));
    shell_finish(shell_start("@ copy <\"#.in\" >\"#.out\" 2>&1"));
    char *text = file_take(shell_file(".out"));
    CHECK_STR(text, "first copied");
    CHECK(!remove(shell_file(".in")));
    free(text);
}

TEST(standard, null_device_is_empty)
{
    const char *command = on_windows() ? "@ copy <nul 2>&1" : "@ copy </dev/null 2>&1";
    CHECK_STR(shell_finish(shell_start(command)), "copied");
}

TEST(standard, socket_is_a_stream_that_no_close_ends)
{
    berth_port *port = port_with_workers(2);
    berth_handle *peer;
    berth_native socket = plain_link(port, &peer);
    berth_native former = standard_replace(BERTH_STANDARD_INPUT, socket);
    berth_handle *first, *second;
    CHECK_OK(berth_standard_open(port, BERTH_STANDARD_INPUT, &first));
    CHECK_OK(berth_standard_open(port, BERTH_STANDARD_INPUT, &second));
    CHECK(!berth_is_terminal(first));
    struct op op = {0};
    char byte;
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 10 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_recv(first, ticket, &byte, 1), BERTH_TIMED_OUT);
    void *data = traffic_make(4 * MIB, 0);
    CHECK_OK(berth_send(first, op_ticket(&op), data, 4 * MIB));
    receive_traffic(peer, 4 * MIB, 0);
    CHECK_OK(op_await(&op).status);
    AWAIT_STATUS(&op, berth_half_close(first, op_ticket(&op)), BERTH_NOT_SUPPORTED);

    send_traffic(peer, 100, 0);
    AWAIT_OK(&op, berth_close_draining(first, op_ticket(&op), PATIENCE));
    receive_traffic(second, 100, 0);
    check_carries(second, peer);
    AWAIT_OK(&op, berth_half_close(peer, op_ticket(&op)));
    check_ended(second);
    CHECK_OK(berth_port_destroy(port));
    standard_replace(BERTH_STANDARD_INPUT, former);
    free(data);
}

TEST(standard, listener_is_refused)
{
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_native former = standard_replace(BERTH_STANDARD_INPUT, plain_listener(&address));
    size_t descriptors = process_descriptors();
    berth_handle *stream;
    CHECK_STATUS(berth_standard_open(port, BERTH_STANDARD_INPUT, &stream), BERTH_NOT_SUPPORTED);
    CHECK_EQ(process_descriptors(), descriptors);
    standard_replace(BERTH_STANDARD_INPUT, former);
    CHECK_OK(berth_port_destroy(port));
}

/* On Linux the number of the missing stream goes to the port, and then to the pipe. */
TEST(standard, missing_stream_is_not_found)
{
    berth_handle *stream, *reader, *writer;
    berth_native former = standard_replace(BERTH_STANDARD_INPUT, -1);
    berth_port *port = port_create(1);
    CHECK_STATUS(berth_standard_open(port, BERTH_STANDARD_INPUT, &stream), BERTH_NOT_FOUND);
    CHECK_OK(berth_port_destroy(port));
    standard_replace(BERTH_STANDARD_INPUT, former);

    port = port_create(1);
    former = standard_replace(BERTH_STANDARD_INPUT, -1);
    CHECK_STATUS(berth_standard_open(port, BERTH_STANDARD_INPUT, &stream), BERTH_NOT_FOUND);
    CHECK_OK(berth_pipe_open(port, &reader, &writer));
    CHECK_STATUS(berth_standard_open(port, BERTH_STANDARD_INPUT, &stream), BERTH_NOT_FOUND);
    CHECK(!stream);
    CHECK_OK(berth_port_destroy(port));
    standard_replace(BERTH_STANDARD_INPUT, former);
}

TEST(standard, misuse_is_refused)
{
    berth_port *port = port_create(1);
    berth_handle *stream, *reader, *writer;
    CHECK_INVALID(berth_standard_open(NULL, BERTH_STANDARD_ERROR, &stream));
    CHECK_INVALID(berth_standard_open(port, BERTH_STANDARD_ERROR, NULL));
    CHECK_INVALID(berth_standard_open(port, (berth_standard)3, &stream));
    CHECK(!berth_is_terminal(NULL));
    CHECK_INVALID(berth_terminal_size(NULL, NULL, NULL));
    CHECK_OK(berth_pipe_open(port, &reader, &writer));
    uint32_t columns = 1, rows = 1;
    CHECK(!berth_is_terminal(writer) && !berth_is_terminal(group_open(port)));
    CHECK_STATUS(berth_terminal_size(writer, &columns, &rows), BERTH_NOT_SUPPORTED);
    CHECK(!columns && !rows);
    berth_port_shutdown(port);
    CHECK_STATUS(berth_standard_open(port, BERTH_STANDARD_ERROR, &stream), BERTH_SHUT_DOWN);
    CHECK_OK(berth_port_destroy(port));
}
