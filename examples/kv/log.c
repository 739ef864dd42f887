#include "log.h"

#include "example.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Whoever finds its change missing writes all that have gathered, as one record. Those that waited
 * for the mutex meanwhile mostly find theirs written, so many clients share one flush. */
BERTH_TASK(make_durable, commit, c)
{
    BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &c->log->writing));
    if (c->log->durable < c->version) {
        BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &c->log->store->mutex));
        c->version = c->log->store->version;
        c->body = c->log->store->changes;
        c->log->store->changes = (bytes){0};
        berth_mutex_unlock(&c->log->store->mutex);

        record_write_head(c->head, (text){c->body.data, c->body.size});
        BERTH_AWAIT(berth_file_writev(
            c->log->file, BERTH_TICKET,
            (berth_buffer[]){{c->head, sizeof c->head}, {c->body.data, c->body.size}}, 2,
            c->log->size));
        c->log->size += BERTH_RESULT.bytes;
        BERTH_AWAIT(berth_file_flush_data(c->log->file, BERTH_TICKET));
        c->log->durable = c->version;
        free(c->body.data);
    }
    berth_mutex_unlock(&c->log->writing);
}
BERTH_FINALLY
{
    example_check(BERTH_RESULT.status, "cannot write %s", c->log->path);
}
BERTH_END

#define NOT_A_LOG ((berth_status)BERTH_FIRST_USER_STATUS)
#define DAMAGED ((berth_status)(BERTH_FIRST_USER_STATUS + 1))
#define TAKEN ((berth_status)(BERTH_FIRST_USER_STATUS + 2))

typedef struct recovery {
    berth_task task;
    change_log *log;
    uint64_t file_size;
    char head[RECORD_HEAD_SIZE];
    uint64_t body_size, offset;
    char *body;
} recovery;

static bool replay(store *db, text body)
{
    session nobody = {.store = db};
    request r = {0};
    words found;
    while (body.size && nobody.mode == ORDINARY &&
           request_parse(&r, body, &found) == REQUEST_WHOLE) {
        run_command(&nobody, found);
        bytes_clear(&nobody.output);
        body = (text){body.data + found.whole.size, body.size - found.whole.size};
    }
    bool understood = !body.size && nobody.mode == ORDINARY;
    session_end(&nobody);
    return understood;
}

/* Moves `size` past each intact record. A record is begun only when the one before is durable, so
 * only the last can be torn: a bad one with more behind it is damage, and is left for a person. */
static BERTH_TASK(read_records, recovery, r)
{
    while (r->file_size - r->log->size >= RECORD_HEAD_SIZE) {
        BERTH_AWAIT(
            berth_file_read(r->log->file, BERTH_TICKET, r->head, sizeof r->head, r->log->size));
        r->offset = r->log->size + RECORD_HEAD_SIZE;
        if (!record_read_head(r->head, &r->body_size))
            break;
        if (r->body_size > r->file_size - r->offset)
            return BERTH_OK;
        r->body = reallocate(r->body, (size_t)r->body_size);
        BERTH_AWAIT(
            berth_file_read(r->log->file, BERTH_TICKET, r->body, (size_t)r->body_size, r->offset));
        r->offset += r->body_size;
        if (!record_body_is_intact(r->head, (text){r->body, (size_t)r->body_size}))
            return r->offset == r->file_size ? BERTH_OK : DAMAGED;
        if (!replay(r->log->store, (text){r->body, (size_t)r->body_size}))
            return DAMAGED;
        r->log->size = r->offset;
    }

    /* After a power cut, a file may end with zeros where a record was to be. */
    r->body = reallocate(r->body, REQUEST_LINE_MAX);
    for (r->offset = r->log->size + RECORD_HEAD_SIZE; r->offset < r->file_size;
         r->offset += BERTH_RESULT.bytes) {
        BERTH_AWAIT(
            berth_file_read(r->log->file, BERTH_TICKET, r->body, REQUEST_LINE_MAX, r->offset));
        for (size_t i = 0; i < BERTH_RESULT.bytes; i++)
            if (r->body[i])
                return DAMAGED;
    }
}
BERTH_FINALLY
{
    free(r->body);
}
BERTH_END

typedef struct opening {
    berth_task task;
    change_log *log;
    char mark[LOG_MARK_SIZE];
    berth_handle *folder;
    recovery records;
} opening;

/* A backslash ends a folder's name only on Windows, so a caller may have to try with it and
 * without. */
static berth_status open_folder_of(const char *path, const char *separators, berth_port *port,
                                   berth_ticket *ticket)
{
    char folder[BERTH_PATH_MAX + 1] = ".";
    for (size_t i = 0; i < BERTH_PATH_MAX && path[i]; i++) {
        if (strchr(separators, path[i])) {
            memcpy(folder, path, i + 1);
            folder[i + 1] = '\0';
        }
    }
    return berth_file_open(port, ticket, NULL, folder, BERTH_FILE_DIRECTORY);
}

static BERTH_TASK(open_file, opening, o)
{
    BERTH_AWAIT(berth_file_open(BERTH_PORT, BERTH_TICKET, NULL, o->log->path,
                                BERTH_FILE_READ | BERTH_FILE_WRITE | BERTH_FILE_CREATE));
    o->log->file = BERTH_RESULT.opened;
    o->log->size = LOG_MARK_SIZE;

    /* The locked byte is beyond any data, since on Windows a lock would keep out a backup's reads.
     * The size is taken afterwards: another server may have written until now. */
    BERTH_TRY(berth_file_lock(o->log->file, BERTH_TICKET, INT64_MAX - 1, 1, BERTH_LOCK_NO_WAIT));
    if (BERTH_RESULT.status != BERTH_OK)
        return BERTH_RESULT.status == BERTH_IN_USE ? TAKEN : BERTH_RESULT.status;
    BERTH_AWAIT(berth_file_size(o->log->file, BERTH_TICKET, NULL));
    o->records = (recovery){.log = o->log, .file_size = BERTH_RESULT.bytes};

    if (o->records.file_size) {
        BERTH_AWAIT(berth_file_read(o->log->file, BERTH_TICKET, o->mark, sizeof o->mark, 0));
        if (memcmp(o->mark, LOG_MARK, (size_t)BERTH_RESULT.bytes) != 0)
            return NOT_A_LOG;
    }
    if (o->records.file_size < LOG_MARK_SIZE)
        BERTH_AWAIT(berth_file_write(o->log->file, BERTH_TICKET, LOG_MARK, LOG_MARK_SIZE, 0));
    else
        BERTH_AWAIT(berth_task_call(BERTH_SELF, read_records(&o->records)));
    BERTH_AWAIT(berth_file_truncate(o->log->file, BERTH_TICKET, o->log->size));
    BERTH_AWAIT(berth_file_flush_data(o->log->file, BERTH_TICKET));

    BERTH_TRY(open_folder_of(o->log->path, "/\\", BERTH_PORT, BERTH_TICKET));
    if (BERTH_RESULT.status != BERTH_OK)
        BERTH_AWAIT(open_folder_of(o->log->path, "/", BERTH_PORT, BERTH_TICKET));
    o->folder = BERTH_RESULT.opened;
    BERTH_AWAIT(berth_file_flush(o->folder, BERTH_TICKET)); /* so that the file's name lasts too */
}
BERTH_FINALLY
{
    if (o->folder)
        berth_close(o->folder, NULL);
}
BERTH_END

void log_open(change_log *log, berth_port *port)
{
    opening o = {.log = log};
    record_prepare();
    berth_status status = example_run_task(port, open_file(&o));
    if (status == TAKEN)
        example_check(BERTH_IN_USE, "%s is the log of another berth-kv", log->path);
    if (status == NOT_A_LOG)
        example_check(BERTH_NOT_SUPPORTED, "%s is not a berth-kv log of version 1", log->path);
    if (status == DAMAGED)
        example_check(BERTH_IO_ERROR, "%s has a damaged record at byte %" PRIu64, log->path,
                      log->size);
    example_check(status, "cannot open %s", log->path);
    log->store->logs = true;
}
