#include "children.h"

#include <stdio.h>
#include <string.h>

const char *puppet_path(void)
{
    static char path[1024];
    snprintf(path, sizeof path, "%s/berth-puppet%s", puppet_folder(), on_windows() ? ".exe" : "");
    return path;
}

berth_completion try_spawn(berth_port *port, berth_process_options options)
{
    struct op op = {0};
    return AWAIT(&op, berth_process_spawn(port, op_ticket(&op), NULL, &options));
}

berth_completion try_spawn_with(berth_port *port, berth_process_options options,
                                berth_process_extras extras)
{
    struct op op = {0};
    return AWAIT(&op, berth_process_spawn_with(port, op_ticket(&op), NULL, &options, &extras));
}

berth_handle *take_pipe(berth_handle *process, berth_standard stream)
{
    berth_handle *pipe;
    CHECK_OK(berth_process_take_pipe(process, stream, &pipe));
    return pipe;
}

static struct child child_from(berth_completion done, berth_process_options options)
{
    CHECK_OK(done.status);
    bool piped = options.output == BERTH_STDIO_PIPE;
    return (struct child){done.opened, piped ? take_pipe(done.opened, BERTH_STANDARD_OUTPUT) : NULL,
                          done.bytes};
}

struct child spawn(berth_port *port, berth_process_options options)
{
    return child_from(try_spawn(port, options), options);
}

struct child spawn_with(berth_port *port, berth_process_options options,
                        berth_process_extras extras)
{
    return child_from(try_spawn_with(port, options, extras), options);
}

struct child spawn_ready(berth_port *port, berth_process_options options, unsigned times)
{
    options.output = BERTH_STDIO_PIPE;
    struct child child = spawn(port, options);
    struct op op = {0};
    for (char letter; times; times -= letter == '\n')
        AWAIT_OK(&op, berth_recv(child.output, op_ticket(&op), &letter, 1));
    return child;
}

void check_spawn_fails(berth_port *port, berth_process_options options, berth_status status,
                       berth_spawn_part part)
{
    berth_completion done = try_spawn(port, options);
    CHECK_STATUS(done.status, status);
    CHECK_EQ(done.bytes, part);
    CHECK(!done.opened && done.native_error);
}

uint64_t exit_of(berth_handle *process)
{
    struct op op = {0};
    return AWAIT_OK(&op, berth_process_wait(process, op_ticket(&op))).bytes;
}

const char *text_to_end(berth_handle *stream)
{
    static char text[8192];
    size_t size = 0;
    struct op op = {0};
    while (
        !AWAIT(&op, berth_recv(stream, op_ticket(&op), text + size, sizeof text - 1 - size)).status)
        size += op.result.bytes;
    CHECK_STATUS(op.result.status, BERTH_END_OF_STREAM);
    text[size] = '\0';
    close_and_wait(stream);
    return text;
}

const char *output_of(berth_port *port, berth_process_options options)
{
    options.output = BERTH_STDIO_PIPE;
    struct child child = spawn(port, options);
    const char *text = text_to_end(child.output);
    CHECK_EQ(exit_of(child.process), 0);
    close_and_wait(child.process);
    return text;
}

void scratch_with_text(berth_port *port, struct scratch *scratch, const char *ending,
                       const char *text)
{
    scratch_name(scratch);
    size_t length = strlen(scratch->path);
    snprintf(scratch->path + length, sizeof scratch->path - length, "%s", ending);
    berth_handle *file = file_open(port, scratch->path, BERTH_FILE_WRITE | BERTH_FILE_CREATE);
    struct op op = {0};
    AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), text, strlen(text), 0));
    close_and_wait(file);
}
