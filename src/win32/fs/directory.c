/* Directories, and the entries in them. */
#include "io/directory.h"
#include "fs/fs.h"
#include "iocp/iocp.h"
#include "sys/platform.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <winioctl.h>

/* ---- Entries ---- */

/* The root of a drive gives "access denied". */
static brt_result create_directory(brt_op *op)
{
    wchar_t *path;
    DWORD code = brt_long_path(brt_path_args_of(op)->path, &path);
    code = code ? code : brt_create_directory(path, brt_path_args_of(op)->mode);
    if (code == ERROR_ACCESS_DENIED && GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES) {
        code = ERROR_ALREADY_EXISTS;
    }
    free(path);
    return brt_result_of(code, 0);
}

/* RemoveDirectory would also remove a link to one. */
static brt_result remove_directory(brt_op *op)
{
    wchar_t *path;
    DWORD code = brt_long_path(brt_path_args_of(op)->path, &path);
    if (!code) {
        code = brt_is_link(path) ? ERROR_DIRECTORY : brt_code_unless(RemoveDirectoryW(path));
    }
    free(path);
    return brt_result_of(code, 0);
}

const brt_system_op brt_system_directory_create = {.begin = brt_on_file_thread,
                                                   .perform = create_directory};
const brt_system_op brt_system_directory_remove = {.begin = brt_on_file_thread,
                                                   .perform = remove_directory};

/* ---- Links ---- */

#define ALLOW_UNPRIVILEGED 2 /* from Windows 10 1703, and an invalid flag before */

#define KERNEL_PREFIX L"\\??\\"
#define KERNEL_SHARE_PREFIX KERNEL_PREFIX L"UNC\\"
#define LENGTH(literal) (ARRAYSIZE(literal) - 1)

/* The start of a REPARSE_DATA_BUFFER, which only the driver kit declares. The names follow it: in a
 * symbolic link, after a word of flags. */
typedef struct reparse_data {
    ULONG tag;
    USHORT size, reserved;
    USHORT name_offset, name_size, print_offset, print_size;
} reparse_data;

static bool is_absolute(const char *target)
{
    return target[0] == '/' || target[0] == '\\' || target[1] == ':';
}

static DWORD leads_to_directory(const char *link, const char *target, bool *directory)
{
    size_t kept = is_absolute(target) ? 0 : strlen(link);
    while (kept && link[kept - 1] != '/' && link[kept - 1] != '\\' && link[kept - 1] != ':') {
        kept--;
    }
    char joined[2 * BERTH_PATH_MAX + 1];
    memcpy(joined, link, strlen(link) + 1);
    memcpy(joined + kept, target, strlen(target) + 1);
    wchar_t *path;
    DWORD code = brt_long_path(joined, &path);
    DWORD attributes = code ? INVALID_FILE_ATTRIBUTES : GetFileAttributesW(path);
    free(path);
    *directory = attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
    return code == ERROR_NOT_ENOUGH_MEMORY ? code : 0;
}

/* The kernel follows a relative target literally, and knows no forward slash. */
static DWORD create_symbolic(const wchar_t *path, const brt_path_args *args)
{
    bool directory = args->second.flags & BERTH_LINK_TO_DIRECTORY;
    DWORD code = directory ? 0 : leads_to_directory(args->path, args->second.path, &directory);
    wchar_t *target;
    code = code ? code : brt_widen(args->second.path, &target);
    if (code) {
        return code;
    }
    for (wchar_t *slash = target; (slash = wcschr(slash, L'/')) != NULL;) {
        *slash = L'\\';
    }
    DWORD flags = directory ? SYMBOLIC_LINK_FLAG_DIRECTORY : 0;
    code = brt_code_unless(CreateSymbolicLinkW(path, target, flags | ALLOW_UNPRIVILEGED));
    if (code == ERROR_INVALID_PARAMETER) {
        code = brt_code_unless(CreateSymbolicLinkW(path, target, flags));
    }
    free(target);
    return code;
}

static DWORD create_hard(const wchar_t *path, const brt_path_args *args)
{
    wchar_t *target;
    DWORD code = brt_long_path(args->second.path, &target);
    code = code ? code : brt_code_unless(CreateHardLinkW(path, target, NULL));
    free(target);
    return code;
}

static brt_result create_link(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    wchar_t *path;
    DWORD code = brt_long_path(args->path, &path);
    if (!code) {
        code = (args->second.flags & BERTH_LINK_HARD ? create_hard : create_symbolic)(path, args);
    }
    free(path);
    return brt_result_of(code, 0);
}

static bool begins_with(const wchar_t *name, size_t length, const wchar_t *prefix)
{
    return length >= wcslen(prefix) && !wmemcmp(name, prefix, wcslen(prefix));
}

/* Turns the kernel's \??\C:\a, \??\UNC\server\a and \??\Volume{...}\a into a program's paths. */
static DWORD write_target(wchar_t *name, size_t length, char *text, size_t room)
{
    size_t skipped = 0;
    if (begins_with(name, length, KERNEL_SHARE_PREFIX)) {
        skipped = LENGTH(KERNEL_SHARE_PREFIX) - 2;
        name[skipped] = L'\\';
    } else if (begins_with(name, length, KERNEL_PREFIX)) {
        bool drive = length > LENGTH(KERNEL_PREFIX) + 1 && name[LENGTH(KERNEL_PREFIX) + 1] == L':';
        skipped = drive ? LENGTH(KERNEL_PREFIX) : 0;
        name[1] = L'\\';
    }
    DWORD code = brt_narrow_path(name + skipped, length - skipped, text, room);
    return code == ERROR_INSUFFICIENT_BUFFER ? ERROR_FILENAME_EXCED_RANGE : code;
}

static DWORD read_target(HANDLE link, char *text, size_t room)
{
    union {
        reparse_data head;
        wchar_t units[MAXIMUM_REPARSE_DATA_BUFFER_SIZE / sizeof(wchar_t)];
    } data;
    DWORD size;
    if (!DeviceIoControl(link, FSCTL_GET_REPARSE_POINT, NULL, 0, &data, sizeof data, &size, NULL)) {
        return GetLastError();
    }
    bool symbolic = data.head.tag == IO_REPARSE_TAG_SYMLINK;
    if (size < sizeof data.head || (!symbolic && data.head.tag != IO_REPARSE_TAG_MOUNT_POINT)) {
        return ERROR_NOT_A_REPARSE_POINT;
    }
    size_t start = sizeof data.head + (symbolic ? sizeof(ULONG) : 0) + data.head.name_offset;
    if (start + data.head.name_size > size) {
        return ERROR_FILE_CORRUPT;
    }
    return write_target(data.units + start / sizeof(wchar_t), data.head.name_size / sizeof(wchar_t),
                        text, room);
}

DWORD brt_link_target(const char *path, char *text, size_t room)
{
    HANDLE link;
    DWORD code = brt_open_object(path, 0, FILE_FLAG_OPEN_REPARSE_POINT, &link);
    if (code) {
        return code;
    }
    code = read_target(link, text, room);
    CloseHandle(link);
    bool has_no_links = code == ERROR_INVALID_FUNCTION || code == ERROR_NOT_SUPPORTED;
    return has_no_links ? ERROR_NOT_A_REPARSE_POINT : code;
}

static brt_result read_link(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    DWORD code = brt_link_target(args->path, args->target.text, args->target.size);
    if (code == ERROR_NOT_A_REPARSE_POINT) {
        return brt_failure(BERTH_INVALID_ARGUMENT, code);
    }
    return brt_result_of(code, code ? 0 : strlen(args->target.text));
}

const brt_system_op brt_system_link_create = {.begin = brt_on_file_thread, .perform = create_link};
const brt_system_op brt_system_link_read = {.begin = brt_on_file_thread, .perform = read_link};

/* ---- Listing ----
 * Listing. A record already describes its entry. Those that a call has no room for wait in the
 * handle's memory, since the system cannot go back. */

#define RECORDS_SIZE 65536

typedef struct listing {
    HANDLE reader;
    uint64_t volume;
    bool has_ids; /* a record is a FILE_ID_BOTH_DIR_INFO, and not a FILE_FULL_DIR_INFO */
    bool begun;
    const char *next; /* record, or null */
    uint64_t records[RECORDS_SIZE / sizeof(uint64_t)];
} listing;

/* The call that lists takes no OVERLAPPED, so it needs a synchronous handle. An empty name beneath
 * a handle is that same object, even after a rename. */
static DWORD open_reader(HANDLE directory, HANDLE *reader)
{
    UNICODE_STRING name = {0, sizeof(wchar_t), L""};
    OBJECT_ATTRIBUTES attributes = {
        .Length = sizeof attributes, .RootDirectory = directory, .ObjectName = &name};
    IO_STATUS_BLOCK outcome;
    NTSTATUS status = NtCreateFile(reader, FILE_LIST_DIRECTORY | SYNCHRONIZE, &attributes, &outcome,
                                   NULL, 0, BRT_SHARE_ALL, FILE_OPEN,
                                   FILE_DIRECTORY_FILE | FILE_SYNCHRONOUS_IO_NONALERT, NULL, 0);
    return NT_SUCCESS(status) ? 0 : RtlNtStatusToDosError(status);
}

static DWORD need_listing(berth_handle *directory)
{
    if (brt_device_of(directory)->memory) {
        return 0;
    }
    listing *self = malloc(sizeof *self);
    if (!self) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    berth_file_info info;
    DWORD code = brt_describe_object(brt_object_of(directory), &info);
    code = code ? code : open_reader(brt_object_of(directory), &self->reader);
    if (code) {
        free(self);
        return code;
    }
    self->volume = info.id[0];
    self->has_ids = true;
    self->begun = false;
    self->next = NULL;
    brt_device_of(directory)->memory = self;
    return 0;
}

void brt_listing_release(berth_handle *directory)
{
    listing *self = brt_device_of(directory)->memory;
    if (self) {
        CloseHandle(self->reader);
    }
    free(self);
}

static DWORD read_records(listing *self)
{
    return brt_code_unless(GetFileInformationByHandleEx(
        self->reader, self->has_ids ? FileIdBothDirectoryInfo : FileFullDirectoryInfo,
        self->records, sizeof self->records));
}

/* Some file servers and virtual drives have no ids. An empty root has not even "." and "..", and so
 * "no such file". */
static DWORD refill(listing *self)
{
    DWORD code = read_records(self);
    bool refused = code == ERROR_INVALID_PARAMETER || code == ERROR_INVALID_LEVEL ||
                   code == ERROR_INVALID_FUNCTION || code == ERROR_NOT_SUPPORTED;
    if (refused && self->has_ids && !self->begun) {
        self->has_ids = false;
        code = read_records(self);
    }
    self->begun |= !code;
    self->next = code ? NULL : (const char *)self->records;
    return code == ERROR_NO_MORE_FILES || code == ERROR_FILE_NOT_FOUND ? ERROR_HANDLE_EOF : code;
}

/* Takes the next record, and gives false if it is not to be listed. The two kinds begin alike. */
static bool fill(berth_directory_entry *entry, listing *self, bool describes)
{
    const FILE_FULL_DIR_INFO *found = (const void *)self->next;
    const FILE_ID_BOTH_DIR_INFO *with_id = self->has_ids ? (const void *)self->next : NULL;
    self->next = found->NextEntryOffset ? self->next + found->NextEntryOffset : NULL;
    brt_entry_clear(entry);
    if (brt_narrow_path(with_id ? with_id->FileName : found->FileName,
                        found->FileNameLength / sizeof(wchar_t), entry->name, sizeof entry->name)) {
        entry->name[0] = '\0';
        entry->status = BERTH_NAME_TOO_LONG;
    }
    berth_file_info info = brt_info_of((brt_facts){
        .attributes = found->FileAttributes,
        .tag = found->EaSize, /* which a reparse point has no other use for */
        .size = (uint64_t)found->EndOfFile.QuadPart,
        .accessed = (uint64_t)found->LastAccessTime.QuadPart,
        .modified = (uint64_t)found->LastWriteTime.QuadPart,
    });
    if (with_id) {
        info.id[0] = self->volume;
        info.id[1] = (uint64_t)with_id->FileId.QuadPart;
    }
    entry->info = describes ? info : (berth_file_info){.type = info.type};
    return !brt_is_dots(entry->name);
}

static brt_result list(brt_op *op)
{
    const brt_list_args *args = brt_list_args_of(op);
    berth_handle *directory = brt_op_handle(op);
    DWORD code = need_listing(directory);
    listing *self = brt_device_of(directory)->memory;
    if (!code && !self->next) {
        code = refill(self);
    }
    if (code) {
        return brt_result_of(code, 0);
    }
    size_t count = 0;
    while (self->next && count < args->capacity) {
        count += fill(&args->entries[count], self, args->describes);
    }
    return brt_outcome(count ? BERTH_OK : BRT_AGAIN, count);
}

const brt_system_op brt_system_list = {.begin = brt_on_file_thread, .perform = list};

/* ---- Temporary names ----
 * Temporary files and directories. GetTempFileName is not used: its names can be guessed, and there
 * are only 65,535. */

#define ATTEMPTS 100

/* RtlGenRandom, by the name that advapi32 exports. */
__declspec(dllimport) BOOLEAN NTAPI SystemFunction036(void *bytes, ULONG size);

berth_status brt_temporary_directory(char *path, size_t room)
{
    wchar_t wide[MAX_PATH + 2];
    DWORD length = GetTempPathW(ARRAYSIZE(wide), wide);
    if (!length) {
        return brt_checked(GetLastError());
    }
    return length >= ARRAYSIZE(wide) || brt_narrow_path(wide, length, path, room)
               ? BERTH_NAME_TOO_LONG
               : BERTH_OK;
}

/* Letters of one case only, since Windows ignores case in names. */
static DWORD choose_name(char *pattern)
{
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    uint16_t random[BRT_RANDOM_CHARACTERS];
    if (!SystemFunction036(random, sizeof random)) {
        return ERROR_NO_SYSTEM_RESOURCES;
    }
    char *end = pattern + strlen(pattern) - BRT_RANDOM_CHARACTERS;
    for (size_t i = 0; i < BRT_RANDOM_CHARACTERS; i++) {
        end[i] = alphabet[random[i] % (sizeof alphabet - 1)];
    }
    return 0;
}

static brt_result make_named(brt_op *op, brt_result (*make)(brt_op *, const wchar_t *))
{
    char *pattern = brt_temporary_args_of(op)->pattern;
    brt_result result = brt_outcome(BERTH_EXISTS, 0);
    for (int i = 0; i < ATTEMPTS && result.status == BERTH_EXISTS; i++) {
        wchar_t *path = NULL;
        DWORD code = choose_name(pattern);
        code = code ? code : brt_long_path(pattern, &path);
        result = code ? brt_result_of(code, 0) : make(op, path);
        free(path);
    }
    return result;
}

static brt_result file_at(brt_op *op, const wchar_t *path)
{
    bool vanishes = !brt_temporary_args_of(op)->path;
    DWORD options = FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS |
                    (vanishes ? FILE_FLAG_DELETE_ON_CLOSE | FILE_ATTRIBUTE_TEMPORARY : 0);
    SECURITY_ATTRIBUTES *security;
    DWORD code = brt_security_for(0600, &security);
    if (code) {
        return brt_result_of(code, 0);
    }
    HANDLE file = CreateFileW(path, GENERIC_READ | GENERIC_WRITE, BRT_SHARE_ALL, security,
                              CREATE_NEW, options, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        return brt_result_of(GetLastError(), 0);
    }
    brt_result result = brt_temporary_wrap(op, (berth_native)file, 0);
    if (result.status && !vanishes) {
        DeleteFileW(path);
    }
    return result;
}

static brt_result directory_at(brt_op *op, const wchar_t *path)
{
    (void)op;
    return brt_result_of(brt_create_directory(path, 0700), 0);
}

static brt_result make_file(brt_op *op)
{
    return make_named(op, file_at);
}

static brt_result make_directory(brt_op *op)
{
    return make_named(op, directory_at);
}

const brt_system_op brt_system_temporary_file = {.begin = brt_on_file_thread, .perform = make_file};
const brt_system_op brt_system_temporary_directory = {.begin = brt_on_file_thread,
                                                      .perform = make_directory};
