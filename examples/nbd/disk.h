/* The served file, which takes requests at any offset and of any size, however it was opened. */
#ifndef NBD_DISK_H
#define NBD_DISK_H

#include "protocol.h"

#include <berth.h>

typedef struct disk {
    berth_task task;
    const char *path;
    uint32_t unbuffered;
    uint64_t size;
    berth_handle *file;
    size_t block; /* the file's alignment */
    /* An unbuffered write of a last, partial block would make the file longer. So the file's end,
     * from `tail_offset` on, has a buffered handle. Null if there is no such block. */
    berth_handle *tail;
    uint64_t tail_offset;
    berth_mutex mutex;        /* guards the list, and each member's `blockers` */
    struct disk_job *changes; /* those in progress, newest first; only if `block` is above 1 */
} disk;

/* One request at a time. */
typedef struct disk_job {
    berth_task task;
    disk *disk;
    nbd_request request;
    char *memory; /* begins with a spare block */
    char *data;   /* in `memory`: what a READ gives or a WRITE takes */

    /* The piece in progress: whole blocks, a part of one block, or a range of the tail. */
    berth_handle *file;
    uint64_t offset;
    size_t size;

    struct disk_job *older;
    size_t blockers;
    berth_event unblocked;
} disk_job;

/* A task that opens `path`, `unbuffered` or not, and fills in the rest. */
berth_task *disk_open(disk *d);

/* How many bytes of `data` the request needs. */
size_t disk_data_size(const nbd_request *request);

/* Gives the job `memory` for `size` bytes of data, for berth_aligned_free; or returns false. */
bool disk_allocate(disk_job *job, size_t size);

/* Readies a job that has the memory for `request`. After an error its `data` is null. */
void disk_prepare(disk_job *job, const nbd_request *request);

/* A task that carries out the request. Call it shielded. */
berth_task *disk_run(disk_job *job);

#endif
