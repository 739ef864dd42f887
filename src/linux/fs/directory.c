/* Directories, and the entries in them. */
#include "io/directory.h"
#include "fs/fs.h"
#include "step/step.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* ---- Entries ---- */

static brt_result create_directory(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    return brt_sent(brt_or_error(mkdir(args->path, args->mode)));
}

static brt_result remove_directory(brt_op *op)
{
    ssize_t result = brt_or_error(rmdir(brt_path_args_of(op)->path));
    return brt_sent(result == -EEXIST ? -ENOTEMPTY : result); /* a file system may give either */
}

static brt_result create_link(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    return brt_sent(brt_or_error(args->second.flags & BERTH_LINK_HARD
                                     ? link(args->second.path, args->path)
                                     : symlink(args->second.path, args->path)));
}

static brt_result read_link(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    size_t room = args->target.size < INT_MAX ? args->target.size : INT_MAX;
    ssize_t length = brt_or_error(readlink(args->path, args->target.text, room));
    if (length == (ssize_t)room) {
        return brt_failure(ENAMETOOLONG);
    }
    if (length >= 0) {
        args->target.text[length] = '\0';
    }
    return brt_sent(length);
}

const brt_system_op brt_system_directory_create = {.perform = create_directory};
const brt_system_op brt_system_directory_remove = {.perform = remove_directory};
const brt_system_op brt_system_link_create = {.perform = create_link};
const brt_system_op brt_system_link_read = {.perform = read_link};

/* ---- Listing ----
 * Listing. The descriptor's position is all the state there is. */

/* What getdents64 writes. */
typedef struct record {
    uint64_t inode;
    int64_t next_position;
    uint16_t size;
    uint8_t type;
    char name[];
} record;

#define SMALLEST_RECORD ((size_t)24)
#define LARGEST_RECORD (SMALLEST_RECORD + BERTH_ENTRY_NAME_MAX + 1)
#define RECORDS_SIZE ((size_t)32768)

/* Seeking back is slow in a hashed directory, so this asks for no more records than fit, if it can.
 */
static size_t size_to_read(size_t capacity)
{
    if (capacity >= RECORDS_SIZE / SMALLEST_RECORD) {
        return RECORDS_SIZE;
    }
    size_t size = capacity * SMALLEST_RECORD;
    return size < LARGEST_RECORD ? LARGEST_RECORD : size;
}

/* Gives false for a record that is not to be listed. */
static bool fill(berth_directory_entry *entry, const record *found)
{
    brt_entry_clear(entry);
    size_t length = strnlen(found->name, BERTH_ENTRY_NAME_MAX);
    memcpy(entry->name, found->name, length);
    entry->name[length] = '\0';
    entry->info.type = brt_file_type_of(DTTOIF(found->type));
    entry->status = found->name[length] ? BERTH_NAME_TOO_LONG : BERTH_OK;
    return !brt_is_dots(found->name);
}

/* Fills in names and types, and gives their number, which may be 0. */
static brt_result read_names(int directory, berth_directory_entry *entries, size_t capacity)
{
    _Alignas(record) char records[RECORDS_SIZE];
    ssize_t size =
        brt_or_error(syscall(SYS_getdents64, directory, records, size_to_read(capacity)));
    if (size <= 0) {
        return brt_received(size == -ENOENT ? 0 : size); /* a removed directory is empty */
    }
    size_t count = 0;
    size_t at = 0;
    const record *found;
    do {
        found = (const void *)(records + at);
        count += fill(&entries[count], found);
        at += found->size;
    } while (at < (size_t)size && count < capacity);
    if (at < (size_t)size && lseek(directory, found->next_position, SEEK_SET) < 0) {
        return brt_failure(errno);
    }
    return brt_outcome(BERTH_OK, count);
}

/* Some file systems do not give the type with the name. */
static void describe(const brt_op *op, size_t index)
{
    const brt_list_args *args = brt_list_args_of(op);
    berth_directory_entry *entry = &args->entries[index];
    if (entry->status || (!args->describes && entry->info.type)) {
        return;
    }
    berth_file_info info;
    int error = brt_describe_at(brt_op_fd(op), entry->name, false, &info);
    if (error) {
        entry->status = brt_status_of(error);
    } else {
        entry->info = args->describes ? info : (berth_file_info){.type = info.type};
    }
}

static size_t drop_removed(berth_directory_entry *entries, size_t count)
{
    for (size_t i = count; i--;) {
        if (entries[i].status == BERTH_NOT_FOUND && i != --count) {
            entries[i] = entries[count];
        }
    }
    return count;
}

static brt_result list(brt_op *op)
{
    const brt_list_args *args = brt_list_args_of(op);
    brt_result result = read_names(brt_op_fd(op), args->entries, args->capacity);
    if (result.status) {
        return result;
    }
    if (args->describes) {
        brt_spread(op, result.bytes, describe);
    } else {
        for (size_t i = 0; i < result.bytes; i++) {
            describe(op, i);
        }
    }
    size_t count = drop_removed(args->entries, result.bytes);
    return brt_outcome(count ? BERTH_OK : BRT_AGAIN, count);
}

const brt_system_op brt_system_list = {.perform = list};

/* ---- Temporary names ---- */

berth_status brt_temporary_directory(char *path, size_t room)
{
    const char *chosen = secure_getenv("TMPDIR");
    chosen = chosen && *chosen ? chosen : "/tmp";
    int length = snprintf(path, room, "%s%s", chosen, chosen[strlen(chosen) - 1] == '/' ? "" : "/");
    return (size_t)length < room ? BERTH_OK : BERTH_NAME_TOO_LONG;
}

/* A failed call may have overwritten the end of the pattern, and may be made again. */
static char *fresh_pattern(const brt_op *op)
{
    char *pattern = brt_temporary_args_of(op)->pattern;
    memset(pattern + strlen(pattern) - BRT_RANDOM_CHARACTERS, 'X', BRT_RANDOM_CHARACTERS);
    return pattern;
}

static brt_result make_file(brt_op *op)
{
    char *pattern = fresh_pattern(op);
    int file = mkostemp(pattern, O_CLOEXEC);
    if (file < 0) {
        return brt_failure(errno);
    }
    struct statx about;
    unsigned store = brt_file_attributes(file, &about) ? 0 : brt_store_ask(file, &about);
    brt_result result = brt_temporary_wrap(op, file, store);
    if (result.status || !brt_temporary_args_of(op)->path) {
        unlink(pattern);
    }
    return result;
}

static brt_result make_directory(brt_op *op)
{
    return mkdtemp(fresh_pattern(op)) ? brt_outcome(BERTH_OK, 0) : brt_failure(errno);
}

const brt_system_op brt_system_temporary_file = {.perform = make_file};
const brt_system_op brt_system_temporary_directory = {.perform = make_directory};
