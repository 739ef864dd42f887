/* Operations on files: their arguments, and the entries that each system defines. */
#ifndef BRT_IO_FILE_H
#define BRT_IO_FILE_H

#include "io/cursor.h"
#include "io/system.h"

/* ---- Paths ----
 * Renaming and removing files, and what all operations share that are one step on a path. */

typedef struct brt_path_args {
    char *path;
    union {
        uint32_t mode;
        struct {
            char *path; /* a rename's new name, or a link's target */
            uint32_t flags;
        } second;
        struct {
            berth_file_info *info;
            bool follows;
        } describe;
        struct {
            int64_t accessed, modified;
        } times;
        struct {
            char *text;
            size_t size;
        } target;
        berth_space_info *space;
    };
} brt_path_args;

BRT_KEYED_ARGS(brt_path_args, brt_path_args_of);

extern const brt_system_op brt_system_rename, brt_system_remove;

void brt_path_clean_up(brt_op *op);
void brt_paths_clean_up(brt_op *op);

/* The initialiser of a provider with one path; with a `second`; or with one path, and a pointer to
 * where its `result` goes. */
#define BRT_PATH_PROVIDER(kind, entry)                                                             \
    {                                                                                              \
        BRT_PATH_STEPS(kind, entry), .clean_up = brt_path_clean_up                                 \
    }
#define BRT_PATHS_PROVIDER(kind, entry)                                                            \
    {                                                                                              \
        BRT_PATH_STEPS(kind, entry), .clean_up = brt_paths_clean_up                                \
    }
#define BRT_PATH_READER(kind, entry, result)                                                       \
    {                                                                                              \
        BRT_PATH_STEPS(kind, entry), .clean_up = brt_path_clean_up, .memory = {                    \
            BRT_IN_PLACE(brt_path_args, result)                                                    \
        }                                                                                          \
    }
#define BRT_PATH_STEPS(kind, entry)                                                                \
    .name = (kind), BRT_SYSTEM_STEPS(entry), .start = brt_step_start, .advance = brt_step_advance

/* A starting call's arguments. The paths are the program's. */
typedef struct brt_path_call {
    const brt_provider *provider;
    const char *path;
    const char *second_path; /* only for a BRT_PATHS_PROVIDER */
    brt_path_args args;
    bool invalid;
} brt_path_call;

berth_status brt_start_on_path(berth_port *port, berth_ticket *ticket, void *key,
                               brt_path_call call);

#define BRT_MODE_MAX 07777

/* ---- Opening ----
 * Opening a file, by its path or beneath the operation's handle. A step that has opened it ends
 * with brt_open_wrap. */

typedef struct brt_open_args {
    char *path;
    uint32_t flags, mode;
    berth_handle *opened;
} brt_open_args;

BRT_KEYED_ARGS(brt_open_args, brt_open_args_of);

extern const brt_system_op brt_system_open, brt_system_open_in;

/* Makes the handle, and gives the step's result. `is` has what the system has learnt of the file:
 * its store and alignment. */
brt_result brt_open_wrap(brt_op *op, berth_native file, uint64_t size, brt_identity is);

/* ---- Attributes ----
 * Reading and setting attributes. A step that describes a path or an open file gives the size. */

typedef struct brt_size_args {
    berth_file_info *info; /* may be null */
} brt_size_args;

BRT_ARGS(brt_size_args, brt_size_args_of);

extern const brt_system_op brt_system_size, brt_system_describe, brt_system_set_mode,
    brt_system_set_times;

/* ---- Reads and writes ----
 * Reading and writing a file. A step may move only a part, and is never empty. A read
 * at the end gives BERTH_END_OF_STREAM. */

typedef struct brt_transfer_args {
    brt_cursor buffers;
    uint64_t offset, left;
} brt_transfer_args;

BRT_ARGS(brt_transfer_args, brt_transfer_args_of);

extern const brt_system_op brt_system_read, brt_system_write;

/* Whether `bits`, the offsets, sizes and addresses of an operation joined with |, suit a file. */
static inline bool brt_file_suits(const berth_handle *file, uint64_t bits)
{
    return file->is.kind != BRT_HANDLE_FILE ||
           !(bits & (((uint64_t)1 << file->is.alignment_shift) - 1));
}

/* ---- Appends ----
 * Appending to a file. A step may write only a part, and is never empty. */

typedef struct brt_append_args {
    berth_buffer left;
} brt_append_args;

BRT_ARGS(brt_append_args, brt_append_args_of);

extern const brt_system_op brt_system_append;

/* Copying small appends together is quicker than a vectored write, which Windows lacks. */
typedef struct brt_append_room {
    char bytes[32 * 1024];
} brt_append_room;

/* On a file thread: gives what the step is to write, which may include the appends behind it. */
berth_buffer brt_append_gather(brt_op *op, brt_append_room *room);

/* ---- Flushes ----
 * Making a file's or a directory's changes durable.
 *
 * The system reports a lost write once, to whichever flush of the handle asks first. So a handle
 * makes one such call at a time, and remembers a failure. A durable write is therefore no call of
 * its own: it is a write that then becomes a flush. */

/* Every step is a file thread's. */
extern const brt_system_op brt_system_flush;

/* On a file thread, just before the system's call: lets that serve the flushes which wait behind.
 * One that starts later needs a call of its own. */
void brt_flush_gather(brt_op *op);

/* Whether the step may leave out the file's times. */
bool brt_flush_is_of_data(const brt_op *op);

static inline bool brt_writes_through(const brt_op *op)
{
    return brt_op_handle(op)->is.file_flags & BRT_FILE_WRITE_THROUGH;
}

/* The end of a `start`, for an operation that has made its change and has nothing to clean up: it
 * goes on as a flush of data, and keeps its count. `held` is null, or a handle whose reference is
 * to be dropped at its delivery. */
brt_next brt_op_become_flush(brt_op *op, berth_handle *held);

/* With the result of a step that wrote to the file, which may be the report of an earlier loss. */
void brt_flush_note_write(const brt_op *op, brt_result result);

/* ---- Locks ----
 * Locks on ranges of a file. A step that cannot have the range, and cannot wait for it without a
 * thread, gives BERTH_IN_USE. A lock that is to wait then tries again after a pause. */

typedef struct brt_range_args {
    uint64_t offset, size;     /* the size is not 0, and their sum is at most INT64_MAX */
    struct brt_ranges *ranges; /* the handle's, once this one is among them */
    uint32_t flags;
    uint32_t pause; /* before the next attempt */
    uint32_t cost;  /* its part of the port's `round_cost` */
    uint32_t took;  /* a step that gives BERTH_IN_USE may say how long its attempt took */
} brt_range_args;

BRT_ARGS(brt_range_args, brt_range_args_of);

extern const brt_system_op brt_system_lock, brt_system_unlock;

/* For the backend, as it closes a file. Gives whether the handle held any lock, and calls `unlock`
 * for each unless that is null. */
typedef void brt_range_unlock(const berth_handle *file, uint64_t offset, uint64_t size);
bool brt_locks_forget(const berth_handle *file, brt_range_unlock *unlock);

/* ---- Storage ---- */

/* The most that one step zeroes or copies, so that a cancel is soon noticed. */
#define BRT_STORAGE_STEP_MAX ((uint64_t)64 << 20)

/* The system's. A copy makes the path's `second`, and gives its size; the other gives the space
 * that is available. */
extern const brt_system_op brt_system_copy, brt_system_space;

/* For a long step on a file thread: whether its operation has been asked to stop. */
bool brt_op_is_stopping(const brt_op *op);

/* The rest are the system's too, and block. A range is not empty, and the file may be written. */

brt_result brt_file_describe_now(berth_handle *file, berth_file_info *info);
brt_result brt_file_read_now(berth_handle *file, berth_buffer into, uint64_t offset);
brt_result brt_file_write_now(berth_handle *file, berth_buffer from, uint64_t offset);
brt_result brt_file_truncate_now(berth_handle *file, uint64_t size);

/* These do all of the range or fail. */
brt_result brt_file_reserve_now(berth_handle *file, uint64_t offset, uint64_t size);
brt_result brt_file_punch_now(berth_handle *file, uint64_t offset, uint64_t size);

/* These give how much they did, which is 0 where the system has no quicker way than writing. */
uint64_t brt_file_zero_quickly(berth_handle *file, uint64_t offset, uint64_t size);
brt_result brt_file_copy_quickly(berth_handle *to, uint64_t to_offset, berth_handle *from,
                                 uint64_t from_offset, uint64_t size);

#endif
