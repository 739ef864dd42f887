/* An unbuffered file moves only whole blocks. To change a part of one, a job reads it, changes it
 * and writes it back, which would undo any other change of that block meanwhile. So where two
 * changes share a block and one of them is not aligned, the newer waits for the older. */
#include "disk.h"

#include <string.h>

/* The tail begins at a multiple of the largest page size, so that no page has both kinds of I/O. */
enum { TAIL_ALIGNMENT = 65536 };

enum { OPEN_FLAGS = BERTH_FILE_READ | BERTH_FILE_WRITE | BERTH_FILE_DEVICE };

BERTH_TASK(disk_open, disk, d)
{
    BERTH_AWAIT(berth_file_open(BERTH_PORT, BERTH_TICKET, NULL, d->path,
                                OPEN_FLAGS | (d->unbuffered ? BERTH_FILE_UNBUFFERED : 0)));
    d->file = BERTH_RESULT.opened;
    d->size = d->tail_offset = BERTH_RESULT.bytes;
    d->block = berth_file_alignment(d->file);
    if (d->size % d->block) {
        BERTH_AWAIT(berth_file_open(BERTH_PORT, BERTH_TICKET, NULL, d->path, OPEN_FLAGS));
        d->tail = BERTH_RESULT.opened;
        d->tail_offset -= d->size % (d->block > TAIL_ALIGNMENT ? d->block : TAIL_ALIGNMENT);
    }
}
BERTH_END

size_t disk_data_size(const nbd_request *request)
{
    bool has_data = request->command == NBD_READ || request->command == NBD_WRITE;
    return has_data && !request->error ? request->size : 0;
}

bool disk_allocate(disk_job *job, size_t size)
{
    job->memory = berth_aligned_alloc(job->disk->block, 2 * job->disk->block + size);
    return job->memory;
}

/* `data` is as far into a block as the request is, so that its whole blocks are aligned. */
void disk_prepare(disk_job *job, const nbd_request *request)
{
    size_t block = job->disk->block;
    job->request = *request;
    job->data = request->error ? NULL : job->memory + block + request->offset % block;
}

static uint64_t end_of(const disk_job *job)
{
    return job->request.offset + job->request.size;
}

static bool is_change(const disk_job *job)
{
    return job->request.command != NBD_READ && job->request.size;
}

static bool conflict(const disk_job *a, const disk_job *b)
{
    uint64_t within = a->disk->block - 1;
    return ((a->request.offset | end_of(a) | b->request.offset | end_of(b)) & within) &&
           (a->request.offset & ~within) < end_of(b) + (-end_of(b) & within) &&
           (b->request.offset & ~within) < end_of(a) + (-end_of(a) & within);
}

/* Returns whether the job must wait. */
static bool join_changes(disk_job *job)
{
    berth_event_reset(&job->unblocked);
    job->older = job->disk->changes;
    job->disk->changes = job;
    for (const disk_job *other = job->older; other; other = other->older)
        job->blockers += conflict(job, other);
    bool blocked = job->blockers;
    berth_mutex_unlock(&job->disk->mutex);
    return blocked;
}

static void leave_changes(disk_job *job)
{
    disk_job **link = &job->disk->changes;
    for (; *link != job; link = &(*link)->older)
        if (conflict(job, *link) && --(*link)->blockers == 0)
            berth_event_set(&(*link)->unblocked);
    *link = job->older;
    berth_mutex_unlock(&job->disk->mutex);
}

/* Sets the piece that begins at the job's `offset`, and returns false for a part of a block. */
static bool choose_piece(disk_job *job)
{
    const disk *d = job->disk;
    bool in_tail = job->offset >= d->tail_offset;
    uint64_t end = in_tail || end_of(job) < d->tail_offset ? end_of(job) : d->tail_offset;
    size_t skipped = job->offset % d->block;
    job->file = in_tail ? d->tail : d->file;
    job->size = (size_t)(end - job->offset);
    if (in_tail)
        return true;
    if (!skipped && job->size >= d->block) {
        job->size -= job->size % d->block;
        return true;
    }
    if (job->size > d->block - skipped)
        job->size = d->block - skipped;
    return false;
}

static char *piece_data(const disk_job *job)
{
    return job->data + (job->offset - job->request.offset);
}

static berth_status start_piece(disk_job *job, berth_ticket *ticket)
{
    if (job->request.command == NBD_READ)
        return berth_file_read(job->file, ticket, piece_data(job), job->size, job->offset);
    if (job->request.command == NBD_WRITE)
        return berth_file_write(job->file, ticket, piece_data(job), job->size, job->offset);
    if (job->request.flags & NBD_NO_HOLE)
        return berth_file_zero(job->file, ticket, job->offset, job->size);
    return berth_file_punch_hole(job->file, ticket, job->offset, job->size);
}

static uint64_t block_offset(const disk_job *job)
{
    return job->offset - job->offset % job->disk->block;
}

/* Copies between the piece and its block, which has been read into the spare one. */
static void merge_piece(disk_job *job)
{
    char *part = job->memory + job->offset % job->disk->block;
    if (job->request.command == NBD_READ)
        memcpy(piece_data(job), part, job->size);
    else if (job->request.command == NBD_WRITE)
        memcpy(part, piece_data(job), job->size);
    else
        memset(part, 0, job->size);
}

BERTH_TASK(disk_run, disk_job, job)
{
    if (job->disk->block > 1 && is_change(job)) {
        BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &job->disk->mutex));
        if (join_changes(job))
            BERTH_AWAIT(berth_event_wait(BERTH_PORT, BERTH_TICKET, NULL, &job->unblocked));
    }

    /* A short read means that another program has cut the file. */
    for (job->offset = job->request.offset; job->offset < end_of(job); job->offset += job->size) {
        if (choose_piece(job)) {
            BERTH_TRY(start_piece(job, BERTH_TICKET));
            if (BERTH_RESULT.status == BERTH_NOT_SUPPORTED && job->request.command == NBD_TRIM)
                break; /* it is only advice */
            if (BERTH_RESULT.status == BERTH_NOT_SUPPORTED &&
                job->request.command == NBD_WRITE_ZEROES)
                BERTH_AWAIT(berth_file_zero(job->file, BERTH_TICKET, job->offset, job->size));
            if (BERTH_RESULT.status != BERTH_OK)
                return BERTH_RESULT.status;
            if (job->request.command == NBD_READ && BERTH_RESULT.bytes < job->size)
                return BERTH_END_OF_STREAM;
        } else if (job->request.command != NBD_TRIM) {
            BERTH_AWAIT(berth_file_read(job->file, BERTH_TICKET, job->memory, job->disk->block,
                                        block_offset(job)));
            if (BERTH_RESULT.bytes < job->disk->block)
                return BERTH_END_OF_STREAM;
            merge_piece(job);
            if (is_change(job))
                BERTH_AWAIT(berth_file_write(job->file, BERTH_TICKET, job->memory, job->disk->block,
                                             block_offset(job)));
        }
    }

    if (job->request.command == NBD_FLUSH || (is_change(job) && (job->request.flags & NBD_FUA))) {
        BERTH_AWAIT(berth_file_flush_data(job->disk->file, BERTH_TICKET));
        if (job->disk->tail)
            BERTH_AWAIT(berth_file_flush_data(job->disk->tail, BERTH_TICKET));
    }
}
BERTH_FINALLY
{
    if (job->disk->block > 1 && is_change(job)) {
        BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &job->disk->mutex));
        leave_changes(job);
    }
}
BERTH_END
