/* Children on Windows: handles, batch files and names that ignore case. */
#include "children.h"

#include <stdio.h>
#include <string.h>
#include <windows.h>

const char *puppet_folder(void)
{
    static char path[900];
    wchar_t wide[MAX_PATH];
    CHECK(GetModuleFileNameW(NULL, wide, MAX_PATH));
    CHECK(WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, sizeof path - 16, NULL, NULL));
    memcpy(strrchr(path, '\\'), "\\process", sizeof "\\process");
    return path;
}

bool process_exists(uint64_t id)
{
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, (DWORD)id);
    bool exists = process && WaitForSingleObject(process, 0) == WAIT_TIMEOUT;
    if (process)
        CloseHandle(process);
    return exists;
}

void native_pipe_open(berth_native ends[2])
{
    HANDLE reader, writer;
    CHECK(CreatePipe(&reader, &writer, NULL, 0));
    ends[0] = (berth_native)reader;
    ends[1] = (berth_native)writer;
}

void native_close(berth_native object)
{
    CHECK(CloseHandle((HANDLE)object));
}

void end_stranger(uint64_t id)
{
    HANDLE process = OpenProcess(PROCESS_TERMINATE, FALSE, (DWORD)id);
    CHECK(process && TerminateProcess(process, 1) && CloseHandle(process));
}

TEST(win32_spawn, no_inheritable_handle_leaks_in)
{
    /* A value this high cannot be one of the child's own. */
    HANDLE reader, writer;
    for (int i = 0; i < 100; i++)
        CHECK(CreatePipe(&reader, &writer,
                         &(SECURITY_ATTRIBUTES){sizeof(SECURITY_ATTRIBUTES), NULL, TRUE}, 0));
    char value[24];
    snprintf(value, sizeof value, "%u", (unsigned)(uintptr_t)writer);
    berth_port *port = port_with_workers(1);
    CHECK_EQ(exit_of(spawn(port, OPTIONS(PUPPET("has-pipe", value))).process), 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_spawn, batch_file_gets_its_arguments_as_text_or_is_refused)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    scratch_with_text(port, &scratch, ".BAT", "@echo [%~1][%~2][%~3][%~4]\r\n");
    CHECK_STR(output_of(port, OPTIONS(TEXTS(scratch.path, "a b", "", "c=d,e", "C:\\f\\"))),
              "[a b][][c=d,e][C:\\f\\]\r\n");
    char disguised[600];
    snprintf(disguised, sizeof disguised, "%s. .", scratch.path);
    const char *const *unsafe =
        TEXTS("\"", "%PATH%", "!PATH!", "a&b", "a|b", "<a", ">a", "^", "a\nb", "a\rb", "a b\\");
    for (size_t i = 0; unsafe[i]; i++) {
        check_spawn_fails(port, OPTIONS(TEXTS(i % 2 ? scratch.path : disguised, unsafe[i])),
                          BERTH_INVALID_ARGUMENT, BERTH_SPAWN_ARGUMENTS);
    }
    scratch_finish(port, &scratch);
}

TEST(win32_spawn, what_the_system_cannot_run_or_pass_on_is_reported)
{
    berth_port *port = port_with_workers(1);
    check_spawn_fails(port, OPTIONS(PUPPET("exit", "\xff")), BERTH_INVALID_ARGUMENT,
                      BERTH_SPAWN_ARGUMENTS);
    check_spawn_fails(port, OPTIONS(TEXTS("a\"b"), .program = puppet_path()),
                      BERTH_INVALID_ARGUMENT, BERTH_SPAWN_ARGUMENTS);
    struct child child = spawn(port, OPTIONS(PUPPET("exit", "259"))); /* STILL_ACTIVE */
    CHECK_EQ(exit_of(child.process), 259);
    CHECK_STATUS(berth_process_signal(child.process, BERTH_PROCESS_ALONE, BERTH_SIGHUP),
                 BERTH_NOT_SUPPORTED);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_spawn, variable_is_replaced_whatever_its_case)
{
    set_environment("Mixed", "old");
    berth_port *port = port_with_workers(1);
    berth_process_options options =
        OPTIONS(PUPPET("variables", "Mixed"), .environment = TEXTS("MIXED=new"));
    CHECK_STR(output_of(port, options), "[new]");
    options.environment = TEXTS("mixed");
    CHECK_STR(output_of(port, options), "[unset]");
    CHECK_OK(berth_port_destroy(port));
}

TEST(spawn, what_windows_cannot_give_a_child_is_refused)
{
    berth_port *port = port_with_workers(1);
    berth_process_options options = OPTIONS(PUPPET("name"));
    berth_process_extras extras = {.size = sizeof extras, .user = "Guest"};
    berth_completion done = try_spawn_with(port, options, extras);
    CHECK(done.status == BERTH_NOT_SUPPORTED && done.bytes == BERTH_SPAWN_USER);
    extras = (berth_process_extras){.size = sizeof extras, .id_variable = "ID"};
    CHECK_STATUS(try_spawn_with(port, options, extras).status, BERTH_NOT_SUPPORTED);

    berth_handle *socket = tcp_pair_open(port).server;
    berth_ticket ticket = {0};
    extras = PASSING({.number = 0, .handle = socket});
    CHECK_STATUS(berth_process_spawn_with(port, &ticket, NULL, &options, &extras),
                 BERTH_NOT_SUPPORTED);
    extras = PASSING({.number = 3, .native = berth_handle_native(socket)});
    CHECK_STATUS(berth_process_spawn_with(port, &ticket, NULL, &options, &extras), BERTH_IN_USE);
    CHECK_OK(berth_port_destroy(port));
}
