/* Scenarios for directories, attributes, storage, locks and watches. Runs share the working
 * directory, and one that fails leaves its files there, so each begins by removing them. */
#include "faults.h"

#include <string.h>

#define PREFIX "made "
#define NEW_DIRECTORIES 2

static berth_status remove_leftovers(void)
{
    AWAIT(berth_file_open(port, &ticket, NULL, ".", BERTH_FILE_DIRECTORY));
    berth_handle *listed = result.opened;
    berth_directory_entry entry;
    berth_status status;
    while (!(status = finish(berth_directory_list(listed, &ticket, &entry, 1, 0)))) {
        if (strncmp(entry.name, PREFIX, strlen(PREFIX)) == 0) {
            status = finish(entry.info.type == BERTH_FILE_TYPE_DIRECTORY
                                ? berth_directory_remove(port, &ticket, NULL, entry.name)
                                : berth_file_remove(port, &ticket, NULL, entry.name));
        }
        if (status) {
            break;
        }
    }
    berth_close(listed, NULL);
    return status == BERTH_END_OF_STREAM ? BERTH_OK : status;
}

/* Takes the status of a call that is to fail with `wanted`, or for lack of memory. */
static berth_status refused(berth_status got, berth_status wanted)
{
    if (got == BERTH_NO_MEMORY || got == BERTH_NO_RESOURCES || got == BERTH_TOO_MANY_HANDLES) {
        return got;
    }
    if (got != wanted) {
        run_fails("bad input", berth_status_name(got));
    }
    return BERTH_OK;
}

static berth_status entries(void)
{
    char path[64];
    berth_file_info info;
    TRY(remove_leftovers());
    AWAIT(berth_directory_create(port, &ticket, NULL, PREFIX "directory", 0777));
    AWAIT(berth_directory_create_temporary(port, &ticket, NULL, PREFIX, path, sizeof path));
    AWAIT(berth_file_open_temporary(port, &ticket, NULL, PREFIX, path, sizeof path));
    AWAIT(berth_close(result.opened, &ticket));
    AWAIT(berth_link_create(port, &ticket, NULL, path, PREFIX "link", BERTH_LINK_HARD));
    AWAIT(berth_file_set_mode(port, &ticket, NULL, path, 0644));
    AWAIT(berth_file_set_times(port, &ticket, NULL, path, 1, 1));
    AWAIT(berth_file_describe(port, &ticket, NULL, path, 0, &info));
    return remove_leftovers();
}

static berth_status locks(void)
{
    AWAIT(berth_file_open_temporary(port, &ticket, NULL, "./", NULL, 0));
    berth_handle *file = result.opened;
    AWAIT(berth_file_lock(file, &ticket, 0, 1, 0));
    AWAIT(berth_file_lock(file, &ticket, 1, 1, BERTH_LOCK_NO_WAIT));
    return finish(berth_file_unlock(file, &ticket, 0, 1));
}

berth_status scenario_storage(void)
{
    static _Alignas(BERTH_FILE_ALIGNMENT) char block[BERTH_FILE_ALIGNMENT];
    static berth_space_info space;
    uint32_t flags = BERTH_FILE_READ | BERTH_FILE_WRITE | BERTH_FILE_CREATE;
    TRY(remove_leftovers());
    berth_status status = finish(
        berth_file_open(port, &ticket, NULL, PREFIX "blocks", flags | BERTH_FILE_UNBUFFERED));
    if (status == BERTH_NOT_SUPPORTED) {
        status = finish(berth_file_open(port, &ticket, NULL, PREFIX "blocks", flags));
    }
    TRY(status);
    berth_handle *file = result.opened;
    status = finish(berth_file_write_durable(file, &ticket, block, sizeof block, 0));
    status = status ? status : finish(berth_file_read(file, &ticket, block, sizeof block, 0));
    status = status ? status : finish(berth_file_zero(file, &ticket, 0, sizeof block));
    status =
        status ? status
               : finish(berth_file_copy_range(file, &ticket, sizeof block, file, 0, sizeof block));
    finish(berth_close(file, &ticket));
    TRY(status);
    AWAIT(berth_file_copy(port, &ticket, NULL, PREFIX "blocks", PREFIX "copy"));
    AWAIT(berth_file_space(port, &ticket, NULL, ".", &space));
    return remove_leftovers();
}

static berth_status bad_paths(void)
{
    char text[8];
    berth_file_info info;
    TRY(refused(berth_watch_open(port, &ticket, NULL, ".", 2), BERTH_INVALID_ARGUMENT));
    TRY(refused(berth_link_create(port, &ticket, NULL, "", "a", 0), BERTH_INVALID_ARGUMENT));
    TRY(refused(berth_link_create(port, &ticket, NULL, "a", "b", 3), BERTH_INVALID_ARGUMENT));
    TRY(refused(berth_file_describe(port, &ticket, NULL, ".", 1, &info), BERTH_INVALID_ARGUMENT));
    TRY(refused(berth_file_open_temporary(port, &ticket, NULL, PREFIX, text, sizeof text),
                BERTH_NAME_TOO_LONG));
    TRY(refused(
        finish(berth_link_create(port, &ticket, NULL, "no/such", "no/link", BERTH_LINK_HARD)),
        BERTH_NOT_FOUND));
    TRY(refused(finish(berth_file_open_temporary(port, &ticket, NULL, "no/such", NULL, 0)),
                BERTH_NOT_FOUND));
    return refused(finish(berth_link_read(port, &ticket, NULL, ".", text, sizeof text)),
                   BERTH_INVALID_ARGUMENT);
}

berth_status scenario_directories(void)
{
    TRY(bad_paths());
    TRY(entries());
    return locks();
}

/* With no memory to record it, the change must arrive as a loss. */
static berth_status await_addition(berth_handle *watch, const char *name)
{
    static berth_change change;
    do {
        AWAIT(berth_watch_read(watch, &ticket, &change, 1));
    } while (change.kind != BERTH_CHANGE_LOST &&
             (change.kind != BERTH_CHANGE_ADDED || strcmp(change.path, name) != 0));
    return BERTH_OK;
}

static berth_status watch_additions(berth_handle *watch)
{
    char name[] = PREFIX "a";
    for (int i = 0; i < NEW_DIRECTORIES; i++, name[sizeof name - 2]++) {
        AWAIT(berth_directory_create(port, &ticket, NULL, name, 0777));
        TRY(await_addition(watch, name));
    }
    return BERTH_OK;
}

berth_status scenario_watches(void)
{
    TRY(remove_leftovers());
    AWAIT(berth_watch_open(port, &ticket, NULL, PREFIX "file", 0));
    berth_handle *awaiting = result.opened;
    AWAIT(
        berth_file_open(port, &ticket, NULL, PREFIX "file", BERTH_FILE_WRITE | BERTH_FILE_CREATE));
    AWAIT(berth_close(result.opened, &ticket));
    TRY(await_addition(awaiting, PREFIX "file"));
    AWAIT(berth_watch_open(port, &ticket, NULL, ".", BERTH_WATCH_TREE));
    berth_handle *watch = result.opened;
    TRY(watch_additions(watch));
    AWAIT(berth_close(watch, &ticket));
    TRY(remove_leftovers());
    AWAIT(berth_watch_open_polling(port, &ticket, NULL, ".", BERTH_WATCH_TREE, 1));
    watch = result.opened;
    TRY(watch_additions(watch));
    AWAIT(berth_close(watch, &ticket));
    return remove_leftovers();
}
