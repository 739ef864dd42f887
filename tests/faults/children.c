/* Scenarios for child processes and signals. The child is this program, which prints its usage. */
#include "faults.h"

#define USAGE_EXIT 2

static berth_status read_to_end(berth_handle *process)
{
    berth_handle *errors;
    char data[128];
    uint64_t total = 0;
    berth_status status = berth_process_take_pipe(process, BERTH_STANDARD_ERROR, &errors);
    while (!status && !(status = finish(berth_recv(errors, &ticket, data, sizeof data)))) {
        total += result.bytes;
    }
    if (status == BERTH_END_OF_STREAM && !total) {
        run_fails("a child", "it printed nothing");
    }
    return status == BERTH_END_OF_STREAM ? BERTH_OK : status;
}

/* After a failure the child is left for berth_port_destroy to end. */
berth_status child_process(void)
{
    berth_process_options options = {
        .size = sizeof options,
        .arguments = (const char *const[]){own_path(), "--help", NULL},
        .environment = (const char *const[]){"NAME=value", NULL},
        .directory = ".",
        .input = BERTH_STDIO_PIPE,
        .output = BERTH_STDIO_FILE,
        .output_path = "output",
        .error = BERTH_STDIO_PIPE,
        .flags = BERTH_PROCESS_GROUP,
    };
    berth_status status = finish(berth_process_spawn(port, &ticket, NULL, &options));
    berth_handle *process = result.opened;
    status = status ? status : finish(berth_process_wait(process, &ticket));
    if (!status && result.bytes != USAGE_EXIT) {
        run_fails("a child", "the wrong exit code");
    }
    status = status ? status : read_to_end(process);
    return status ? status : finish(berth_close(process, &ticket));
}

berth_status missing_program(void)
{
    berth_process_options options = {
        .size = sizeof options,
        .arguments = (const char *const[]){"./missing", NULL},
        .output = BERTH_STDIO_PIPE,
    };
    berth_handle *writer;
    berth_passed input = {.number = 0, .variable = "INPUT"};
    berth_process_extras extras = {.size = sizeof extras, .passed = &input, .passed_count = 1};
    berth_status status = berth_pipe_open(port, &input.handle, &writer);
    if (!status) {
        status = finish(berth_process_spawn_with(port, &ticket, NULL, &options, &extras));
    }
    return status == BERTH_NOT_FOUND ? BERTH_OK : status ? status : BERTH_SYSTEM_ERROR;
}

berth_status signal_waits(void)
{
    berth_ticket *timed = berth_with_timeout(&ticket, 1);
    berth_status status = finish(berth_signal_wait(port, timed, NULL, BERTH_SIGTERM));
    return status == BERTH_TIMED_OUT ? berth_signal_release(port, BERTH_SIGTERM)
           : status                  ? status
                                     : BERTH_SYSTEM_ERROR;
}
