/* Handles and native objects that a child is given. */
#include "children.h"
#include "probes.h"
#include "traffic.h"

#include <stdlib.h>

#define COPIER OPTIONS(PUPPET("copy"), .output = BERTH_STDIO_PIPE)

static berth_status refusal_of(berth_port *port, berth_process_options options,
                               berth_process_extras extras)
{
    berth_ticket ticket = {0};
    return berth_process_spawn_with(port, &ticket, NULL, &options, &extras);
}

/* More than the pipes hold, so each child has to wait for its neighbours. */
TEST_WITH_WORKERS(passing, children_form_a_pipeline)
{
    enum { SIZE = 2 * MIB };
    berth_port *port = port_with_workers(workers);
    berth_process_options options = COPIER;
    options.input = BERTH_STDIO_PIPE;
    struct child stages[3] = {spawn(port, options)};
    for (size_t i = 1; i < COUNT_OF(stages); i++)
        stages[i] =
            spawn_with(port, COPIER, PASSING({.number = 0, .handle = stages[i - 1].output}));
    berth_handle *input = take_pipe(stages[0].process, BERTH_STANDARD_INPUT);
    void *traffic = traffic_make(SIZE, 0);
    struct op op = {0};
    CHECK_OK(berth_send(input, op_ticket(&op), traffic, SIZE));
    CHECK_OK(berth_close_draining(input, NULL, PATIENCE));
    receive_traffic(stages[2].output, SIZE, 0);
    CHECK_OK(op_await(&op).status);
    CHECK_STR(text_to_end(stages[2].output), "");
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        CHECK_EQ(exit_of(stages[i].process), 0);
    free(traffic);
    CHECK_OK(berth_port_destroy(port));
}

TEST(passing, one_handle_serves_two_streams_and_ends_with_the_child)
{
    berth_port *port = port_with_workers(1);
    berth_handle *reader, *writer;
    CHECK_OK(berth_pipe_open(port, &reader, &writer));
    spawn_with(port, OPTIONS(PUPPET("both")),
               PASSING({.number = 2, .handle = writer}, {.number = 1, .handle = writer}));
    CHECK_STR(text_to_end(reader), "outerr");
    CHECK_OK(berth_pipe_open(port, &reader, &writer));
    spawn_with(port, OPTIONS(PUPPET("both"), .error = BERTH_STDIO_MERGE),
               PASSING({.number = 1, .handle = writer}));
    CHECK_STR(text_to_end(reader), "outerr");
    CHECK_OK(berth_port_destroy(port));
}

TEST(passing, files_are_read_and_written_from_their_start)
{
    berth_port *port = port_with_workers(1);
    struct scratch from, to;
    scratch_with_text(port, &from, "", "contents");
    scratch_name(&to);
    berth_handle *input = file_open(port, from.path, BERTH_FILE_READ);
    berth_handle *output = file_open(port, to.path, BERTH_FILE_WRITE | BERTH_FILE_CREATE);
    struct child child =
        spawn_with(port, OPTIONS(PUPPET("copy")),
                   PASSING({.number = 0, .handle = input}, {.number = 1, .handle = output}));
    CHECK_EQ(exit_of(child.process), 0);
    char got[16] = "";
    struct op op = {0};
    output = file_open(port, to.path, BERTH_FILE_READ);
    AWAIT_OK(&op, berth_file_read(output, op_ticket(&op), got, sizeof got - 1, 0));
    CHECK_STR(got, "contents");
    close_and_wait(output);
    file_remove(port, to.path);
    scratch_finish(port, &from);
}

TEST(passing, native_objects_are_shared_under_their_numbers_and_variables)
{
    berth_port *port = port_with_workers(1);
    berth_native ends[2];
    native_pipe_open(ends);
    berth_process_extras extras = PASSING({.number = 255, .native = ends[1]},
                                          {.number = 3, .native = ends[1], .variable = "PIPE"},
                                          {.number = 7, .native = ends[1]});
    berth_process_options options = OPTIONS(PUPPET("greet", "3", "7", "255"));
    CHECK_EQ(exit_of(spawn_with(port, options, extras).process), 0);
    options = OPTIONS(PUPPET("has-named-pipe"), .environment = TEXTS("PIPE=999"));
    CHECK_EQ(exit_of(spawn_with(port, options, extras).process), 1);

    /* The call has made its copies by the time that it returns. */
    struct op op = {0};
    options = OPTIONS(PUPPET("greet", "7"), .flags = BERTH_PROCESS_DETACHED);
    CHECK_OK(berth_process_spawn_with(port, op_ticket(&op), NULL, &options, &extras));
    native_close(ends[1]);
    CHECK_OK(op_await(&op).status);
    berth_handle *reader;
    CHECK_OK(berth_adopt(port, ends[0], &reader));
    CHECK_STR(text_to_end(reader), "372557");
    CHECK_OK(berth_port_destroy(port));
}

TEST(passing, connection_moves_to_the_child)
{
    need_behaviour(LEAVING_A_PORT);
    berth_port *port = port_with_workers(1);
    struct tcp_pair pair = tcp_pair_open(port);
    spawn_with(port, OPTIONS(PUPPET("greet", "4")), PASSING({.number = 4, .handle = pair.server}));
    char got;
    struct op op = {0};
    AWAIT_OK(&op, berth_recv(pair.client, op_ticket(&op), &got, 1));
    CHECK_EQ(got, '4');
    CHECK(AWAIT(&op, berth_recv(pair.client, op_ticket(&op), &got, 1)).status != BERTH_OK);
    CHECK_OK(berth_port_destroy(port));
}

TEST(passing, start_that_fails_has_still_closed_the_handle)
{
    berth_port *port = port_with_workers(1);
    berth_handle *reader, *writer;
    CHECK_OK(berth_pipe_open(port, &reader, &writer));
    berth_completion done =
        try_spawn_with(port, OPTIONS(TEXTS("./missing")), PASSING({.number = 1, .handle = writer}));
    CHECK_STATUS(done.status, BERTH_NOT_FOUND);
    CHECK_STR(text_to_end(reader), "");
    CHECK_OK(berth_port_destroy(port));
}

static berth_status never_reads(void *state, berth_wire *wire, void *data, size_t size,
                                size_t *count)
{
    (void)state, (void)wire, (void)data, (void)size;
    *count = 0;
    return BERTH_OK;
}

static berth_status writes_plainly(void *state, berth_wire *wire, const void *data, size_t size)
{
    (void)state;
    return berth_wire_write(wire, data, size);
}

TEST(passing, refusal_leaves_every_handle_as_it_was)
{
    static const berth_layer layer = {sizeof layer, .read = never_reads, .write = writes_plainly};
    berth_port *port = port_with_workers(1);
    berth_port *other = port_create(1);
    berth_handle *reader, *writer, *layered, *beneath = tcp_pair_open(port).server;
    CHECK_OK(berth_pipe_open(port, &reader, &writer));
    CHECK_OK(berth_layer_open(beneath, &layer, NULL, NULL, &layered));
    char got;
    struct op receive = {0}, send = {0};
    CHECK_OK(berth_recv(reader, op_ticket(&receive), &got, 1));
    const struct {
        berth_passed second;
        berth_status status;
    } cases[] = {
        {{.number = 0, .handle = reader}, BERTH_IN_USE},
        {{.number = 3, .handle = beneath}, BERTH_IN_USE},
        {{.number = 3, .handle = layered}, BERTH_NOT_SUPPORTED},
        {{.number = 3, .handle = group_open(port)}, BERTH_INVALID_ARGUMENT},
        {{.number = 3, .native = -1}, BERTH_INVALID_ARGUMENT},
        {{.number = 3, .native = 1 << 20}, BERTH_INVALID_ARGUMENT},
        {{.number = 2, .handle = writer}, BERTH_INVALID_ARGUMENT},
        {{.number = 1, .handle = writer}, BERTH_INVALID_ARGUMENT}, /* that is to be a pipe */
        {{.number = BERTH_PASSED_MAX, .handle = writer}, BERTH_INVALID_ARGUMENT},
        {{.number = 3, .handle = writer, .variable = "A=B"}, BERTH_INVALID_ARGUMENT},
    };
    berth_passed first = {.number = 2, .handle = writer};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_STATUS(refusal_of(port, COPIER, PASSING(first, cases[i].second)), cases[i].status);
    CHECK_STATUS(refusal_of(other, COPIER, PASSING(first)), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(refusal_of(NULL, COPIER, PASSING(first)), BERTH_INVALID_ARGUMENT);
    berth_process_extras no_list = {.size = sizeof no_list, .passed_count = 1};
    CHECK_STATUS(refusal_of(port, COPIER, no_list), BERTH_INVALID_ARGUMENT);

    AWAIT_OK(&send, berth_send(writer, op_ticket(&send), "x", 1));
    CHECK_OK(op_await(&receive).status);
    close_and_wait(writer);
    CHECK_STR(text_to_end(reader), ""); /* no copy is left */
    CHECK_OK(berth_port_destroy(other));
    CHECK_OK(berth_port_destroy(port));
}
