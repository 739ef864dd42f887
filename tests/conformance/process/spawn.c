/* Starting a child: what it gets, and why it could not start. */
#include "children.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TEST_WITH_WORKERS(spawn, exit_code_is_given_to_every_wait)
{
    berth_port *port = port_with_workers(workers);
    struct child child = spawn(port, OPTIONS(PUPPET("exit", "42")));
    struct op ops[2] = {0};
    for (size_t i = 0; i < 2; i++)
        CHECK_OK(berth_process_wait(child.process, op_ticket(&ops[i])));
    for (size_t i = 0; i < 2; i++)
        CHECK(op_await(&ops[i]).status == BERTH_OK && ops[i].result.bytes == 42);
    CHECK(!process_exists(child.id));
    uint64_t exit = exit_of(child.process);
    CHECK(BERTH_EXIT_CODE(exit) == 42 && BERTH_EXIT_SIGNAL(exit) == 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, arguments_arrive_exactly)
{
    const char *const *given =
        PUPPET("arguments", "", "two words", " ", "\"", "a\"b", "\"quoted\"", "\\", "\\\\", "end\\",
               "spaced end\\", "\\\"", "a\\\\\"b c\\\\", "\"\"", "tab\there", "new\nline", "'", "*",
               "$HOME %PATH% `x` & | < > ^ ;", "grüße 日本語 🙂", "");
    char expected[512] = "";
    for (size_t i = 2, size = 0; given[i]; i++)
        size += (size_t)snprintf(expected + size, sizeof expected - size, "[%s]", given[i]);
    berth_port *port = port_with_workers(1);
    CHECK_STR(output_of(port, OPTIONS(given)), expected);
    CHECK_STR(output_of(port, OPTIONS(TEXTS("other\\ näme", "name"), .program = puppet_path())),
              "other\\ näme");
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, environment_is_inherited_changed_or_replaced)
{
    set_environment("KEPT", "1");
    set_environment("KEPT_TOO", "2");
    set_environment("CHANGED", "3");
    set_environment("REMOVED", "4");
    berth_port *port = port_with_workers(1);
    berth_process_options options =
        OPTIONS(PUPPET("variables", "KEPT", "KEPT_TOO", "CHANGED", "REMOVED", "NEW"));
    CHECK_STR(output_of(port, options), "[1][2][3][4][unset]");
    options.environment = TEXTS("NEW=first", "CHANGED=ä=b c", "REMOVED", "NEW=last", "KEPT_=x");
    CHECK_STR(output_of(port, options), "[1][2][ä=b c][unset][last]");
    options.flags = BERTH_PROCESS_EMPTY_ENVIRONMENT;
    CHECK_STR(output_of(port, options), "[unset][unset][ä=b c][unset][last]");
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, relative_program_starts_at_the_childs_directory)
{
    berth_port *port = port_with_workers(1);
    const char *path = output_of(
        port, OPTIONS(TEXTS("./berth-puppet", "directory"), .directory = puppet_folder()));
    CHECK_GE(strlen(path), strlen("process"));
    CHECK_STR(path + strlen(path) - strlen("process"), "process");
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, inherited_pwd_names_the_childs_directory)
{
    set_environment("PWD", temporary_folder());
    berth_port *port = port_with_workers(1);
    char right[1100];
    berth_process_options options = OPTIONS(PUPPET("directory"), .directory = puppet_folder());
    snprintf(right, sizeof right, "[%s]", output_of(port, options));
    for (char *slash; on_windows() && (slash = strchr(right, '\\'));)
        *slash = '/';
    options.arguments = PUPPET("variables", "PWD");
    CHECK_STR(output_of(port, options), right);
    options.environment = TEXTS("PWD=own");
    CHECK_STR(output_of(port, options), "[own]");
    options.environment = TEXTS("PWD");
    CHECK_STR(output_of(port, options), "[unset]");
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, name_is_looked_for_in_path_and_never_in_the_current_directory)
{
    char path[1100];
    char separator = on_windows() ? ';' : ':';
    snprintf(path, sizeof path, "PATH=/missing%c%c%s", separator, separator, puppet_folder());
    berth_port *port = port_with_workers(1);
    berth_process_options options = OPTIONS(TEXTS("berth-puppet", "name"));
    options.environment = TEXTS(path);
    CHECK_STR(output_of(port, options), "berth-puppet");
    set_environment("PATH", puppet_folder());
    options.environment = TEXTS("PATH");
    CHECK_STR(output_of(port, options), "berth-puppet");
    *strrchr(path, separator) = '\0';
    options.environment = TEXTS(path);
    options.directory = puppet_folder();
    check_spawn_fails(port, options, BERTH_NOT_FOUND, BERTH_SPAWN_PROGRAM);
    CHECK_OK(berth_port_destroy(port));
}

/* The child fails if its ends do not block. */
TEST_WITH_WORKERS(spawn, pipes_carry_more_than_they_hold_in_both_directions)
{
    berth_port *port = port_with_workers(workers);
    struct child child =
        spawn(port, OPTIONS(PUPPET("copy"), .input = BERTH_STDIO_PIPE, .output = BERTH_STDIO_PIPE));
    berth_handle *input = take_pipe(child.process, BERTH_STANDARD_INPUT);
    void *data = traffic_make(MIB, 0);
    struct op sent = {0};
    CHECK_OK(berth_send(input, op_ticket(&sent), data, MIB));
    CHECK_OK(berth_close_draining(input, NULL, AN_HOUR));
    CHECK_EQ(traffic_receive_to_end(child.output, 0), MIB);
    CHECK_OK(op_await(&sent).status);
    CHECK_EQ(exit_of(child.process), 0);
    free(data);
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, errors_are_apart_merged_or_discarded)
{
    berth_port *port = port_with_workers(1);
    struct child child = spawn(
        port, OPTIONS(PUPPET("both"), .output = BERTH_STDIO_DISCARD, .error = BERTH_STDIO_PIPE));
    CHECK_EQ(exit_of(child.process), 0);
    CHECK_STR(text_to_end(take_pipe(child.process, BERTH_STANDARD_ERROR)), "err");
    berth_handle *pipe;
    CHECK_STATUS(berth_process_take_pipe(child.process, BERTH_STANDARD_ERROR, &pipe), BERTH_IN_USE);
    CHECK_INVALID(berth_process_take_pipe(child.process, BERTH_STANDARD_OUTPUT, &pipe));
    CHECK_INVALID(berth_process_take_pipe(child.process, (berth_standard)3, &pipe));
    CHECK_INVALID(berth_process_take_pipe(child.process, 0, &pipe));
    CHECK_INVALID(berth_process_take_pipe(child.process, BERTH_STANDARD_ERROR, NULL));
    CHECK_STR(output_of(port, OPTIONS(PUPPET("both"), .error = BERTH_STDIO_MERGE)), "outerr");
    CHECK_STR(output_of(port, OPTIONS(PUPPET("both"), .error = BERTH_STDIO_DISCARD)), "out");
    CHECK_STR(output_of(port, OPTIONS(PUPPET("copy"), .input = BERTH_STDIO_DISCARD)), "");
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, files_are_emptied_appended_to_and_read)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    scratch_with_text(port, &scratch, "", "longer than what replaces it");
    berth_process_options options =
        OPTIONS(PUPPET("both"), .output = BERTH_STDIO_FILE, .output_path = scratch.path,
                .error = BERTH_STDIO_MERGE);
    CHECK_EQ(exit_of(spawn(port, options).process), 0);
    options.output = BERTH_STDIO_APPEND;
    CHECK_EQ(exit_of(spawn(port, options).process), 0);
    options = OPTIONS(PUPPET("copy"), .input = BERTH_STDIO_FILE, .input_path = scratch.path);
    CHECK_STR(output_of(port, options), "outerrouterr");
    scratch_finish(port, &scratch);
}

TEST(spawn, failure_says_why_and_leaves_nothing)
{
    berth_port *port = port_with_workers(1);
    struct scratch missing;
    scratch_name(&missing);
    berth_process_options options =
        OPTIONS(TEXTS(missing.path), .input = BERTH_STDIO_PIPE, .output = BERTH_STDIO_PIPE);
    check_spawn_fails(port, options, BERTH_NOT_FOUND, BERTH_SPAWN_PROGRAM);
    uint64_t handles = port_stats(port).handles;
    options.arguments = PUPPET("exit");
    options.directory = missing.path;
    check_spawn_fails(port, options, BERTH_NOT_FOUND, BERTH_SPAWN_DIRECTORY);
    options.directory = puppet_path();
    check_spawn_fails(port, options, BERTH_NOT_FOUND, BERTH_SPAWN_DIRECTORY);
    options.directory = NULL;
    char *huge = memset(zeros(8 * MIB), 'x', 8 * MIB - 1);
    options.arguments = PUPPET("exit", huge);
    if (!under_gvisor()) /* which says that the program's name is too long */
        check_spawn_fails(port, options, BERTH_TOO_LARGE, BERTH_SPAWN_ARGUMENTS);
    free(huge);
    options = OPTIONS(PUPPET("exit"), .input = BERTH_STDIO_FILE, .input_path = missing.path);
    check_spawn_fails(port, options, BERTH_NOT_FOUND, BERTH_SPAWN_INPUT);
    options = OPTIONS(TEXTS(missing.path), .flags = BERTH_PROCESS_DETACHED);
    check_spawn_fails(port, options, BERTH_NOT_FOUND, BERTH_SPAWN_PROGRAM);
    CHECK_EQ(port_stats(port).handles, handles);
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, bad_options_are_refused)
{
    const char *const *good = PUPPET("exit");
    const berth_process_options bad[] = {
        {.arguments = good},
        OPTIONS(NULL),
        OPTIONS((const char *const[]){NULL}),
        OPTIONS(TEXTS("")),
        OPTIONS(good, .program = ""),
        OPTIONS(good, .directory = ""),
        OPTIONS(good, .environment = TEXTS("")),
        OPTIONS(good, .environment = TEXTS("=value")),
        OPTIONS(good, .input = BERTH_STDIO_APPEND, .input_path = "file"),
        OPTIONS(good, .output = BERTH_STDIO_MERGE),
        OPTIONS(good, .output = BERTH_STDIO_FILE),
        OPTIONS(good, .error_path = "file"),
        OPTIONS(good, .error = (berth_stdio)7),
        OPTIONS(good, .flags = 1U << 31),
        OPTIONS(good, .flags = BERTH_PROCESS_DETACHED | BERTH_PROCESS_GROUP),
        OPTIONS(good, .flags = BERTH_PROCESS_DETACHED, .output = BERTH_STDIO_PIPE),
    };
    berth_port *port = port_create(1);
    berth_ticket ticket = {0};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_MSG(berth_process_spawn(port, &ticket, NULL, &bad[i]) == BERTH_INVALID_ARGUMENT,
                  "options %d", (int)i);
    CHECK_INVALID(berth_process_spawn(port, &ticket, NULL, NULL));
    CHECK_INVALID(berth_process_spawn(port, NULL, NULL, &OPTIONS(good)));
    CHECK_INVALID(berth_process_spawn(NULL, &ticket, NULL, &OPTIONS(good)));
    char name[BERTH_PATH_MAX + 2] = "";
    memset(name, 'x', sizeof name - 1);
    CHECK_STATUS(berth_process_spawn(port, &ticket, NULL, &OPTIONS(TEXTS(name))),
                 BERTH_NAME_TOO_LONG);
    berth_handle *group = group_open(port), *pipe;
    CHECK_INVALID(berth_process_wait(group, &ticket));
    CHECK_INVALID(berth_process_kill(group, BERTH_PROCESS_ALONE));
    CHECK_INVALID(berth_process_stop(NULL, BERTH_PROCESS_ALONE));
    CHECK_INVALID(berth_process_take_pipe(group, BERTH_STANDARD_INPUT, &pipe));
    CHECK_INVALID(berth_process_take_pipe(NULL, BERTH_STANDARD_INPUT, &pipe));
    berth_port_shutdown(port);
    CHECK_STATUS(berth_process_spawn(port, &ticket, NULL, &OPTIONS(good)), BERTH_SHUT_DOWN);
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, detached_child_has_no_handle_and_outlives_the_port)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    scratch_name(&scratch);
    struct child child = spawn(
        port, OPTIONS(PUPPET("sleep"), .output = BERTH_STDIO_FILE, .output_path = scratch.path,
                      .error = BERTH_STDIO_DISCARD, .flags = BERTH_PROCESS_DETACHED));
    CHECK(!child.process);
    berth_handle *file = file_open(port, scratch.path, BERTH_FILE_READ);
    EVENTUALLY(file_size(file) == strlen("ready\n"));
    scratch_finish(port, &scratch);
    CHECK(process_exists(child.id));
    end_stranger(child.id);
}

/* Each waits for the end of its input, so all are alive together. */
TEST(spawn, many_children_take_no_thread_each)
{
    enum { MOST = 200 };
    static struct op ops[MOST];
    static berth_handle *inputs[MOST];
    size_t count = on_windows() ? 16 : MOST;
    berth_port *port = port_with_workers(2);
    size_t threads = process_threads();
    for (size_t i = 0; i < count; i++) {
        struct child child = spawn(port, OPTIONS(PUPPET("copy"), .input = BERTH_STDIO_PIPE));
        inputs[i] = take_pipe(child.process, BERTH_STANDARD_INPUT);
        CHECK_OK(berth_process_wait(child.process, op_ticket(&ops[i])));
    }
    CHECK_LE(process_threads(), threads + 12);
    for (size_t i = 0; i < count; i++) {
        CHECK(!op_done(&ops[i]));
        CHECK_OK(berth_close(inputs[i], NULL));
    }
    for (size_t i = 0; i < count; i++)
        CHECK(op_await(&ops[i]).status == BERTH_OK && ops[i].result.bytes == 0);
    CHECK_OK(berth_port_destroy(port));
}
