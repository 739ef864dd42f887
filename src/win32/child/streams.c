/* A child's standard handles, and those that it is passed. */
#include "child/child.h"

#include "iocp/iocp.h"
#include "net/net.h"
#include "process/process.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <stdlib.h>
#include <string.h>

#define PIPE_BUFFER_SIZE 65536

/* A descriptor's flags, to the C library. */
enum { IS_OPEN = 0x01, IS_PIPE = 0x08, IS_DEVICE = 0x40 };

static DWORD keep(HANDLE made, HANDLE *kept)
{
    if (made == INVALID_HANDLE_VALUE) {
        return GetLastError();
    }
    *kept = made;
    return 0;
}

/* A handle that lacks FILE_WRITE_DATA writes only at the end. */
static DWORD open_file(const char *path, bool reads, bool appends, HANDLE *made)
{
    wchar_t *wide;
    DWORD code = brt_long_path(path, &wide);
    if (code) {
        return code;
    }
    DWORD access = reads     ? GENERIC_READ
                   : appends ? (FILE_GENERIC_WRITE & ~(DWORD)FILE_WRITE_DATA) | FILE_READ_ATTRIBUTES
                             : GENERIC_WRITE | FILE_READ_ATTRIBUTES;
    DWORD disposition = reads ? OPEN_EXISTING : appends ? OPEN_ALWAYS : CREATE_ALWAYS;
    code = keep(CreateFileW(wide, access, BRT_SHARE_ALL, NULL, disposition, 0, NULL), made);
    free(wide);
    return code;
}

/* Cygwin refuses to write to such a handle. Its programs get a plain one at the file's end, as from
 * cmd.exe's `>>`. Other writers are kept out meanwhile, or each would overwrite the other.
 *
 * No handle suits both kinds of program: Cygwin goes by FILE_WRITE_DATA, and Windows appends only
 * without it. So one of Cygwin's that a native child starts cannot write. A pipe would serve both,
 * but only for as long as this process lived to empty it. */
static DWORD open_at_end(const char *path, HANDLE *made)
{
    wchar_t *wide;
    DWORD code = brt_long_path(path, &wide);
    if (code) {
        return code;
    }
    code = keep(CreateFileW(wide, GENERIC_WRITE | FILE_READ_ATTRIBUTES,
                            FILE_SHARE_READ | FILE_SHARE_DELETE, NULL, OPEN_ALWAYS, 0, NULL),
                made);
    free(wide);
    if (code || GetFileType(*made) != FILE_TYPE_DISK) {
        return code;
    }
    return brt_code_unless(SetFilePointerEx(*made, (LARGE_INTEGER){0}, NULL, FILE_END));
}

static DWORD open_null(bool reads, HANDLE *made)
{
    DWORD access = reads ? GENERIC_READ : GENERIC_WRITE | FILE_READ_ATTRIBUTES;
    return keep(CreateFileW(L"NUL", access, BRT_SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL), made);
}

/* As with CreatePipe the reader is the server, but this side is overlapped. */
static DWORD open_pipe(bool child_reads, HANDLE *theirs, berth_native *ours)
{
    wchar_t path[BRT_PIPE_PATH_MAX];
    brt_pipe_path_unique(path);
    SECURITY_ATTRIBUTES security;
    HANDLE own = INVALID_HANDLE_VALUE;
    DWORD code = brt_pipe_security(&security);
    if (!code) {
        DWORD mode = PIPE_ACCESS_INBOUND | FILE_FLAG_FIRST_PIPE_INSTANCE |
                     (child_reads ? 0 : FILE_FLAG_OVERLAPPED);
        code = keep(CreateNamedPipeW(path, mode, PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1,
                                     PIPE_BUFFER_SIZE, PIPE_BUFFER_SIZE, 0, &security),
                    child_reads ? theirs : &own);
    }
    if (!code) {
        DWORD flags =
            SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS | (child_reads ? FILE_FLAG_OVERLAPPED : 0);
        code = keep(CreateFileW(path, GENERIC_WRITE | FILE_READ_ATTRIBUTES, 0, NULL, OPEN_EXISTING,
                                flags, NULL),
                    child_reads ? &own : theirs);
    }
    *ours = (berth_native)own;
    return code;
}

static DWORD duplicate(HANDLE object, HANDLE *made)
{
    HANDLE self = GetCurrentProcess();
    HANDLE copy;
    if (!DuplicateHandle(self, object, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS)) {
        return GetLastError();
    }
    *made = copy;
    return 0;
}

static DWORD inherit(size_t index, HANDLE *made)
{
    static const DWORD standard[] = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
    HANDLE own = GetStdHandle(standard[index]);
    DWORD code = own && own != INVALID_HANDLE_VALUE ? duplicate(own, made) : ERROR_INVALID_HANDLE;
    return code == ERROR_INVALID_HANDLE ? open_null(index == 0, made) : code;
}

static DWORD open_stream(const brt_command *command, size_t index, brt_inherited *inherited,
                         berth_native *ours)
{
    HANDLE *theirs = inherited->handles;
    berth_stdio kind = command->stdio[index].kind;
    if (kind == BERTH_STDIO_APPEND && inherited->for_cygwin) {
        bool shared = index == 2 && command->stdio[1].kind == kind &&
                      !strcmp(command->stdio[1].path, command->stdio[2].path);
        return shared ? duplicate(theirs[1], &theirs[2])
                      : open_at_end(command->stdio[index].path, &theirs[index]);
    }
    switch (kind) {
    case BERTH_STDIO_INHERIT:
        return inherit(index, &theirs[index]);
    case BERTH_STDIO_DISCARD:
        return open_null(index == 0, &theirs[index]);
    case BERTH_STDIO_PIPE:
        return open_pipe(index == 0, &theirs[index], &ours[index]);
    case BERTH_STDIO_MERGE:
        return duplicate(theirs[1], &theirs[index]);
    default:
        return open_file(command->stdio[index].path, index == 0, kind == BERTH_STDIO_APPEND,
                         &theirs[index]);
    }
}

/* On an overlapped file, a call with no offset fails. */
static DWORD reopen_synchronous(HANDLE file, brt_identity is, HANDLE *made)
{
    DWORD access = (is.file_flags & BERTH_FILE_READ ? GENERIC_READ : FILE_READ_ATTRIBUTES) |
                   (is.file_flags & BERTH_FILE_WRITE ? GENERIC_WRITE : 0);
    return keep(ReOpenFile(file, access, BRT_SHARE_ALL, 0), made);
}

static bool is_socket(brt_identity is)
{
    return is.kind == BRT_HANDLE_LOCAL ? is.adopted : is.kind != BRT_HANDLE_FILE && is.family;
}

/* The child's own overlapped calls on an object of berth's would send their packets here. And a
 * plain ReadFile waits for the object to be signalled, which berth has turned off for a socket. */
berth_status brt_passed_copy(brt_passed *passed, berth_native native, uint32_t highest)
{
    (void)highest;
    if (!passed->is.kind && native <= 0) {
        return brt_fail(BERTH_INVALID_ARGUMENT, ERROR_INVALID_HANDLE); /* -1 is this process */
    }
    if (!passed->is.kind && brt_is_claimed(native)) {
        return brt_fail(BERTH_IN_USE, 0);
    }
    if (is_socket(passed->is) && passed->number < BRT_STDIO_COUNT) {
        return brt_fail(BERTH_NOT_SUPPORTED, 0);
    }
    HANDLE copy = NULL;
    DWORD code = passed->is.kind == BRT_HANDLE_FILE
                     ? reopen_synchronous((HANDLE)native, passed->is, &copy)
                     : duplicate((HANDLE)native, &copy);
    passed->copy = (berth_native)copy;
    return code == ERROR_INVALID_HANDLE ? brt_fail(BERTH_INVALID_ARGUMENT, (int32_t)code)
                                        : brt_checked(code);
}

void brt_passed_close(const brt_passed *passed)
{
    CloseHandle((HANDLE)passed->copy);
}

berth_native brt_passed_value(const brt_passed *passed)
{
    return passed->copy;
}

/* An adopted pipe may never have been on the port, and programs expect that their standard streams
 * may be on another's. */
static DWORD release_moved(const brt_passed *passed)
{
    if (!passed->is.kind || passed->is.kind == BRT_HANDLE_FILE) {
        return 0;
    }
    if (is_socket(passed->is) && !passed->is.adopted) {
        ioctlsocket((SOCKET)passed->copy, (long)FIONBIO, &(u_long){0});
    }
    DWORD code = brt_dissociate((HANDLE)passed->copy);
    bool may_fail = passed->number < BRT_STDIO_COUNT ||
                    (passed->is.kind == BRT_HANDLE_PIPE && passed->is.adopted);
    return may_fail ? 0 : code;
}

/* A C library takes an object that is no kind of file for an error. */
static void describe(brt_inherited *theirs, size_t count, size_t number, HANDLE object)
{
    DWORD type = object ? GetFileType(object) : FILE_TYPE_UNKNOWN;
    BYTE *flags = theirs->table + sizeof(int);
    flags[number] = type == FILE_TYPE_UNKNOWN ? 0
                    : type == FILE_TYPE_PIPE  ? IS_OPEN | IS_PIPE
                    : type == FILE_TYPE_CHAR  ? IS_OPEN | IS_DEVICE
                                              : IS_OPEN;
    HANDLE value = flags[number] ? object : INVALID_HANDLE_VALUE;
    memcpy(flags + count + number * sizeof value, (void *)&value, sizeof value);
}

/* The standard streams are left out: without an entry, the child opens them in its usual way. */
static void write_table(const brt_passing *passing, brt_inherited *theirs)
{
    size_t count = passing->highest + 1;
    memcpy(theirs->table, &(int){(int)count}, sizeof(int));
    for (uint32_t number = 0; number < count; number++) {
        const brt_passed *passed = brt_passing_find(passing, number);
        describe(theirs, count, number,
                 passed && number >= BRT_STDIO_COUNT ? (HANDLE)passed->copy : NULL);
    }
    theirs->table_size = (WORD)(sizeof(int) + count * (1 + sizeof(HANDLE)));
}

brt_result brt_child_streams_open(const brt_command *command, brt_inherited *theirs,
                                  berth_native ours[BRT_STDIO_COUNT])
{
    for (uint32_t number = 0; number <= command->passing.highest; number++) {
        const brt_passed *passed = brt_passing_find(&command->passing, number);
        if (!passed && number >= BRT_STDIO_COUNT) {
            continue;
        }
        HANDLE *next = &theirs->handles[theirs->count++];
        *next = passed ? (HANDLE)passed->copy : NULL;
        DWORD code = passed ? release_moved(passed) : open_stream(command, number, theirs, ours);
        if (!code) {
            code = brt_code_unless(
                SetHandleInformation(*next, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT));
        }
        if (code) {
            return brt_blame(brt_result_of(code, 0), brt_part_of_descriptor(number));
        }
    }
    if (theirs->count > BRT_STDIO_COUNT) {
        write_table(&command->passing, theirs);
    }
    return brt_outcome(BERTH_OK, 0);
}

void brt_child_streams_close(const brt_command *command, const brt_inherited *theirs)
{
    for (uint32_t i = 0; i < BRT_STDIO_COUNT; i++) {
        if (theirs->handles[i] && !brt_passing_find(&command->passing, i)) {
            CloseHandle(theirs->handles[i]);
        }
    }
}
