/* Starting a child, from the parts that the other files here make. */
#include "child/child.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <stdlib.h>
#include <wchar.h>

/* PROC_THREAD_ATTRIBUTE_JOB_LIST and ERROR_ELEVATION_REQUIRED, which MinGW's headers lack. */
#define JOB_LIST ((DWORD_PTR)0x2000D)
#define ELEVATION_REQUIRED 740

#define ATTRIBUTES 2
#define INTERPRETER L"\\cmd.exe"

typedef struct launch {
    const brt_command *command;
    wchar_t *environment;
    const wchar_t *directory; /* null, or `full_path` */
    brt_inherited inherited;
    HANDLE job; /* null for a detached child */
    PROCESS_INFORMATION made;
    wchar_t full_path[BRT_PROGRAM_MAX];
    wchar_t program[BRT_PROGRAM_MAX];
    wchar_t line[BRT_COMMAND_LINE_MAX];
} launch;

static brt_result blame(DWORD code, berth_spawn_part part)
{
    return brt_blame(brt_result_of(code, 0), part);
}

/* CreateProcess is documented to take only a full path. */
static DWORD check_directory(launch *self)
{
    wchar_t *given;
    DWORD code = brt_widen(self->command->directory, &given);
    if (code) {
        return code;
    }
    DWORD length = GetFullPathNameW(given, ARRAYSIZE(self->full_path), self->full_path, NULL);
    code =
        length < ARRAYSIZE(self->full_path) ? brt_code_unless(length) : ERROR_FILENAME_EXCED_RANGE;
    free(given);
    if (code) {
        return code;
    }
    self->directory = self->full_path;
    DWORD attributes = GetFileAttributesW(self->directory);
    return attributes == INVALID_FILE_ATTRIBUTES   ? GetLastError()
           : attributes & FILE_ATTRIBUTE_DIRECTORY ? 0
                                                   : ERROR_DIRECTORY;
}

static DWORD find_program(launch *self)
{
    const wchar_t *path = brt_environment_find(self->environment, L"PATH");
    path = path ? path : brt_environment_find(self->command->environment, L"PATH");
    return brt_program_find(self->command->program, self->directory, path, self->program);
}

/* Left to itself, the system would hand a batch file's line to whatever ComSpec names. */
static DWORD write_line(launch *self)
{
    if (!brt_is_batch_file(self->program)) {
        return brt_command_line(self->command->arguments, self->line);
    }
    DWORD code = brt_batch_command_line(self->program, self->command->arguments, self->line);
    if (code) {
        return code;
    }
    UINT length = GetSystemDirectoryW(self->program, MAX_PATH);
    if (!length || length >= MAX_PATH) {
        return ERROR_PATH_NOT_FOUND;
    }
    wmemcpy(self->program + length, INTERPRETER, ARRAYSIZE(INTERPRETER));
    return 0;
}

static brt_result describe(launch *self)
{
    if (self->command->user || self->command->id_variable) {
        return brt_blame(brt_failure(BERTH_NOT_SUPPORTED, ERROR_NOT_SUPPORTED),
                         self->command->user ? BERTH_SPAWN_USER : BERTH_SPAWN_ARGUMENTS);
    }
    DWORD code = self->command->directory ? check_directory(self) : 0;
    if (code) {
        return blame(code, BERTH_SPAWN_DIRECTORY);
    }
    code = brt_environment_of(self->command, self->directory, &self->environment);
    if (code) {
        return blame(code, BERTH_SPAWN_ARGUMENTS);
    }
    code = find_program(self);
    return code ? blame(code, BERTH_SPAWN_PROGRAM) : blame(write_line(self), BERTH_SPAWN_ARGUMENTS);
}

/* A console group of its own lets Ctrl-Break reach the child and not this process. A child of a
 * process with no console would otherwise open a window for one. */
static DWORD creation_flags(const launch *self)
{
    DWORD id;
    DWORD console = !self->job                      ? DETACHED_PROCESS
                    : GetConsoleProcessList(&id, 1) ? 0
                                                    : CREATE_NO_WINDOW;
    return EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT | CREATE_NEW_PROCESS_GROUP |
           console;
}

static bool create_process(launch *self, STARTUPINFOW *startup, DWORD flags)
{
    return CreateProcessW(self->program, self->line, NULL, NULL, TRUE, creation_flags(self) | flags,
                          self->environment, self->directory, startup, &self->made);
}

/* A detached child leaves the job that this process is in, if that job lets it. */
static bool create_in_or_out_of_job(launch *self, STARTUPINFOW *startup)
{
    return create_process(self, startup, self->job ? 0 : CREATE_BREAKAWAY_FROM_JOB) ||
           (!self->job && GetLastError() == ERROR_ACCESS_DENIED &&
            create_process(self, startup, 0));
}

/* The list of handles keeps every other one out, and the job has the child from its first
 * instruction. */
static DWORD create_with(launch *self, LPPROC_THREAD_ATTRIBUTE_LIST list)
{
    brt_inherited *inherited = &self->inherited;
    STARTUPINFOEXW startup = {
        .StartupInfo = {.cb = sizeof startup,
                        .dwFlags = STARTF_USESTDHANDLES,
                        .cbReserved2 = inherited->table_size,
                        .lpReserved2 = inherited->table_size ? inherited->table : NULL,
                        .hStdInput = inherited->handles[0],
                        .hStdOutput = inherited->handles[1],
                        .hStdError = inherited->handles[2]},
        .lpAttributeList = list,
    };
    return brt_code_unless(
        UpdateProcThreadAttribute(list, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                  (void *)inherited->handles, inherited->count * sizeof(HANDLE),
                                  NULL, NULL) &&
        (!self->job || UpdateProcThreadAttribute(list, 0, JOB_LIST, (void *)&self->job,
                                                 sizeof self->job, NULL, NULL)) &&
        create_in_or_out_of_job(self, &startup.StartupInfo));
}

static DWORD create(launch *self)
{
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, ATTRIBUTES, 0, &size);
    LPPROC_THREAD_ATTRIBUTE_LIST list = malloc(size);
    if (!list) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    DWORD code = brt_code_unless(InitializeProcThreadAttributeList(list, ATTRIBUTES, 0, &size));
    if (!code) {
        /* For a file that is no program, the system would show a dialog and wait. */
        DWORD mode;
        SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
        code = create_with(self, list);
        SetThreadErrorMode(mode, NULL);
        DeleteProcThreadAttributeList(list);
    }
    free(list);
    return code;
}

static brt_result result_of_create(DWORD code)
{
    if (code == ERROR_BAD_EXE_FORMAT || code == ERROR_BAD_FORMAT ||
        code == ERROR_EXE_MACHINE_TYPE_MISMATCH || code == ERROR_INVALID_EXE_SIGNATURE) {
        return brt_blame(brt_failure(BERTH_NOT_SUPPORTED, code), BERTH_SPAWN_PROGRAM);
    }
    if (code == ELEVATION_REQUIRED) {
        return brt_blame(brt_failure(BERTH_ACCESS_DENIED, code), BERTH_SPAWN_PROGRAM);
    }
    return blame(code, code == ERROR_DIRECTORY ? BERTH_SPAWN_DIRECTORY : BERTH_SPAWN_PROGRAM);
}

static bool appends(const brt_command *command)
{
    return command->stdio[1].kind == BERTH_STDIO_APPEND ||
           command->stdio[2].kind == BERTH_STDIO_APPEND;
}

static brt_result run(launch *self, berth_handle *handle)
{
    berth_native no_pipes[BRT_STDIO_COUNT];
    brt_result result =
        brt_result_of(handle ? brt_child_prepare(handle, self->command, &self->job) : 0, 0);
    result = result.status ? result : describe(self);
    if (!result.status) {
        self->inherited.for_cygwin = appends(self->command) && brt_is_cygwin_program(self->program);
        result = brt_child_streams_open(self->command, &self->inherited,
                                        handle ? brt_child_of(handle)->pipes : no_pipes);
    }
    result = result.status ? result : result_of_create(create(self));
    if (result.status) {
        return result;
    }
    CloseHandle(self->made.hThread);
    if (handle) {
        brt_store_relaxed(&handle->native, (berth_native)self->made.hProcess);
    } else {
        CloseHandle(self->made.hProcess);
    }
    return brt_outcome(BERTH_OK, self->made.dwProcessId);
}

brt_result brt_child_start(const brt_command *command, berth_handle *handle)
{
    launch *self = calloc(1, sizeof *self);
    if (!self) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    self->command = command;
    brt_result result = run(self, handle);
    brt_child_streams_close(command, &self->inherited);
    free(self->environment);
    free(self);
    return result;
}
