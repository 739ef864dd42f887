/* A file's size and space, and copies. Each change to a range is a series of steps on file threads,
 * and then a flush if the file is write-through. */
#include "io/file.h"

#include "core/core.h"
#include "threads/threads.h"

#include <string.h>

/* What goes through memory in one step. */
#define PIECE ((uint64_t)1 << 20)

typedef struct range_args {
    uint64_t offset, size; /* what is left. A truncation's offset is the new size */
    berth_handle *from;    /* a copy's source, to which it holds a reference; or null */
    uint64_t from_offset;
    bool made;
    bool measured; /* a copy's size has been cut to what its source has */
} range_args;

BRT_ARGS(range_args, args_of);

typedef struct change {
    brt_provider provider;
    brt_result (*step)(berth_handle *file, range_args *range);
} change;

static uint64_t at_most(uint64_t size, uint64_t limit)
{
    return size < limit ? size : limit;
}

/* For a step that does all or nothing. */
static brt_result whole(brt_result result, const range_args *range)
{
    result.bytes = result.status ? 0 : range->size;
    return result;
}

static brt_result truncate_step(berth_handle *file, range_args *range)
{
    return brt_file_truncate_now(file, range->offset);
}

static brt_result reserve_step(berth_handle *file, range_args *range)
{
    return whole(brt_file_reserve_now(file, range->offset, range->size), range);
}

static brt_result punch_step(berth_handle *file, range_args *range)
{
    return whole(brt_file_punch_now(file, range->offset, range->size), range);
}

/* Writes a piece of the source, or of zeros. */
static brt_result write_piece(berth_handle *file, const range_args *range)
{
    berth_buffer piece = {.size = (size_t)at_most(range->size, PIECE)};
    size_t alignment = berth_file_alignment(file);
    if (berth_file_alignment(range->from) > alignment) {
        alignment = berth_file_alignment(range->from);
    }
    size_t room = (piece.size + alignment - 1) / alignment * alignment;
    piece.data = berth_aligned_alloc(alignment, room);
    if (!piece.data) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    brt_result result = brt_outcome(BERTH_OK, piece.size);
    if (range->from) {
        result =
            brt_file_read_now(range->from, (berth_buffer){piece.data, room}, range->from_offset);
    } else {
        memset(piece.data, 0, piece.size);
    }
    piece.size = (size_t)at_most(piece.size, result.bytes);
    result.bytes = 0;
    result = result.status ? result : brt_file_write_now(file, piece, range->offset);
    berth_aligned_free(piece.data);
    return result;
}

static brt_result zero_step(berth_handle *file, range_args *range)
{
    uint64_t size = at_most(range->size, BRT_STORAGE_STEP_MAX);
    uint64_t count = brt_file_zero_quickly(file, range->offset, size);
    return count ? brt_outcome(BERTH_OK, count) : write_piece(file, range);
}

static brt_result measure_copy(berth_handle *to, range_args *range)
{
    berth_file_info source = {0};
    berth_file_info target = {0};
    brt_result result = brt_file_describe_now(range->from, &source);
    result = result.status ? result : brt_file_describe_now(to, &target);
    if (result.status) {
        return result;
    }
    if (range->from_offset >= source.size) {
        return brt_outcome(BERTH_END_OF_STREAM, 0);
    }
    range->size = at_most(range->size, source.size - range->from_offset);
    range->measured = true;
    bool overlap = !memcmp(source.id, target.id, sizeof source.id) &&
                   range->offset < range->from_offset + range->size &&
                   range->from_offset < range->offset + range->size;
    return brt_outcome(brt_unless(!overlap && brt_file_suits(to, range->size)), 0);
}

static brt_result copy_step(berth_handle *to, range_args *range)
{
    brt_result result = range->measured ? brt_outcome(BERTH_OK, 0) : measure_copy(to, range);
    if (!result.status) {
        result = brt_file_copy_quickly(to, range->offset, range->from, range->from_offset,
                                       at_most(range->size, BRT_STORAGE_STEP_MAX));
    }
    return result.status || result.bytes ? result : write_piece(to, range);
}

static void perform(brt_work *work, brt_worker *worker)
{
    (void)worker;
    brt_op *op = brt_op_of_work(work);
    const change *kind = (const change *)brt_op_provider(op);
    brt_op_report(op, kind->step(brt_op_handle(op), args_of(op)));
}

static brt_next start(brt_op *op)
{
    const range_args *range = args_of(op);
    const berth_handle *file = brt_op_handle(op);
    if (!(file->is.file_flags & BERTH_FILE_WRITE) ||
        (range->from && !(range->from->is.file_flags & BERTH_FILE_READ))) {
        return brt_op_end(op, BERTH_ACCESS_DENIED, 0);
    }
    if (!range->made) {
        return brt_blocking_submit(&file->home.port->threads->files, op, perform);
    }
    return brt_writes_through(op) ? brt_op_become_flush(op, range->from) : BRT_OVER;
}

static brt_next advance(brt_op *op, brt_result result)
{
    range_args *range = args_of(op);
    brt_flush_note_write(op, result);
    range->offset += brt_step_count(op, result.bytes);
    range->from_offset += result.bytes;
    range->size -= result.bytes;
    if (result.status == BERTH_END_OF_STREAM && op->done) { /* the source has shrunk */
        result.status = BERTH_OK;
        range->size = 0;
    }
    range->made = !result.status && !range->size;
    return brt_step_classify(op, result, !range->made || brt_writes_through(op));
}

static void delivered(brt_op *op)
{
    if (args_of(op)->from) {
        brt_handle_drop(args_of(op)->from);
    }
}

#define CHANGE(kind, step)                                                                         \
    {                                                                                              \
        {.name = (kind),                                                                           \
         .handles = BRT_ON(FILE),                                                                  \
         .traits = BRT_DRAINS,                                                                     \
         .start = start,                                                                           \
         .advance = advance,                                                                       \
         .withdraw = brt_step_withdraw,                                                            \
         .delivered = delivered},                                                                  \
            (step)                                                                                 \
    }

static bool range_valid(const berth_handle *file, uint64_t offset, uint64_t size)
{
    return file && size <= INT64_MAX && offset <= INT64_MAX - size &&
           brt_file_suits(file, offset | size);
}

static berth_status start_change(berth_handle *file, berth_ticket *ticket, const change *kind,
                                 range_args range, berth_status refusal)
{
    berth_status status = brt_op_claim(ticket, &kind->provider);
    if (status) {
        return status;
    }
    *args_of(brt_op_of(ticket)) = range;
    return brt_start_on_handle(file, brt_op_of(ticket), refusal);
}

static berth_status change_range(berth_handle *file, berth_ticket *ticket, const change *kind,
                                 uint64_t offset, uint64_t size)
{
    range_args range = {.offset = offset, .size = size, .made = !size};
    return start_change(file, ticket, kind, range, brt_unless(range_valid(file, offset, size)));
}

berth_status berth_file_truncate(berth_handle *file, berth_ticket *ticket, uint64_t size)
{
    static const change kind = CHANGE("file_truncate", truncate_step);
    return start_change(file, ticket, &kind, (range_args){.offset = size},
                        brt_unless(size <= INT64_MAX));
}

berth_status berth_file_reserve(berth_handle *file, berth_ticket *ticket, uint64_t offset,
                                uint64_t size)
{
    static const change kind = CHANGE("file_reserve", reserve_step);
    return change_range(file, ticket, &kind, offset, size);
}

berth_status berth_file_punch_hole(berth_handle *file, berth_ticket *ticket, uint64_t offset,
                                   uint64_t size)
{
    static const change kind = CHANGE("file_punch_hole", punch_step);
    return change_range(file, ticket, &kind, offset, size);
}

berth_status berth_file_zero(berth_handle *file, berth_ticket *ticket, uint64_t offset,
                             uint64_t size)
{
    static const change kind = CHANGE("file_zero", zero_step);
    return change_range(file, ticket, &kind, offset, size);
}

berth_status berth_file_copy_range(berth_handle *to, berth_ticket *ticket, uint64_t to_offset,
                                   berth_handle *from, uint64_t from_offset, uint64_t size)
{
    static const change kind = CHANGE("file_copy_range", copy_step);
    bool valid = range_valid(to, to_offset, size) && range_valid(from, from_offset, size) &&
                 brt_file_suits(to, from_offset) && brt_file_suits(from, to_offset) &&
                 to->home.port == from->home.port;
    berth_status refusal = valid ? brt_handle_lock(from, BRT_ON(FILE)) : BERTH_INVALID_ARGUMENT;
    if (!refusal) {
        brt_handle_take(from);
        brt_lock_drop(&from->home.lock);
    }
    range_args range = {to_offset, size, from, from_offset, .made = !size};
    berth_status status = start_change(to, ticket, &kind, range, refusal);
    if (status && !refusal) {
        berth_handle_release(from);
    }
    return status;
}

bool brt_op_is_stopping(const brt_op *op)
{
    brt_lock *lock = &brt_op_handle(op)->home.lock;
    brt_lock_take(lock);
    bool stopping = op->status;
    brt_lock_drop(lock);
    return stopping;
}

berth_status berth_file_copy(berth_port *port, berth_ticket *ticket, void *key, const char *from,
                             const char *to)
{
    static const brt_provider provider = BRT_PATHS_PROVIDER("file_copy", brt_system_copy);
    brt_path_call call = {&provider, from, .second_path = to, .args.second.path = NULL};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_file_space(berth_port *port, berth_ticket *ticket, void *key, const char *path,
                              berth_space_info *info)
{
    static const brt_provider provider = BRT_PATH_READER("file_space", brt_system_space, space);
    brt_path_call call = {&provider, path, .args.space = info, .invalid = !info};
    return brt_start_on_path(port, ticket, key, call);
}
