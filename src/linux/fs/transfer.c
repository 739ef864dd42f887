/* The steps on an open file's bytes. */
#include "disk/disk.h"
#include "fs/fs.h"
#include "io/file.h"
#include "step/ring.h"
#include "step/step.h"
#include "sys/platform.h"

#include <fcntl.h>
#include <sys/stat.h>

/* ---- Reads and writes ----
 * Reading, writing and appending. A worker only copies a small read from memory. What has to wait
 * is offered to the disk path, and the rest is a file thread's. */

/* Up to the first, a copy costs less than the trip to another thread. Above the second, a batch
 * would save nothing. */
#define CACHED_READ_MAX ((size_t)256 * 1024)
#define BATCHED_READ_MAX ((size_t)64 * 1024)

/* In `progress`: a part of the read was not in the cache. */
#define MISSED (BRT_DISK_PROGRESS + 1)

static brt_remainder left_of(const brt_op *op)
{
    return brt_cursor_remainder(&brt_transfer_args_of(op)->buffers);
}

/* After an error the read is repeated as a call that may wait, which gives the real error.
 * Linux 5.9 and 5.10 can give 0 short of the end, so the size has to agree. */
static brt_result cached_read_failed(brt_op *op, ssize_t result)
{
    struct statx about;
    if (!result && !brt_file_attributes(brt_op_fd(op), &about) && S_ISREG(about.stx_mode) &&
        brt_transfer_args_of(op)->offset >= about.stx_size) {
        return brt_outcome(BERTH_END_OF_STREAM, 0);
    }
    if (result == -EOPNOTSUPP) {
        brt_store_relaxed(&brt_slot_of(brt_op_handle(op))->device.refuses_nowait, true);
    }
    op->progress |= MISSED;
    return brt_outcome(BRT_AGAIN, 0);
}

static bool may_be_cached(const brt_op *op)
{
    berth_handle *file = brt_op_handle(op);
    return brt_transfer_args_of(op)->left <= CACHED_READ_MAX && !(op->progress & MISSED) &&
           !(file->is.file_flags & BERTH_FILE_UNBUFFERED) &&
           brt_store_of(file) != BRT_FILE_ON_SERVER &&
           !brt_load_relaxed(&brt_slot_of(file)->device.refuses_nowait) &&
           brt_port_uses(file->home.port, BRT_CACHED_READ);
}

/* tmpfs refuses RWF_NOWAIT. It waits only for swap, as the program's own memory may. */
static brt_result attempt_read(brt_op *op)
{
    if (!may_be_cached(op)) {
        return brt_disk_start(op, false);
    }
    const berth_handle *file = brt_op_handle(op);
    brt_remainder left = left_of(op);
    bool in_memory = brt_store_of(file) == BRT_FILE_IN_MEMORY;
    bool batches = file->home.port->batches && !in_memory && left.count == 1 &&
                   left.first.size <= BATCHED_READ_MAX;
    brt_worker *holder = batches ? brt_holder_of(op) : NULL;
    if (holder && brt_has_backlog(holder) && brt_hold_step(holder, op)) {
        return brt_outcome(BRT_HELD_STEP, 0);
    }
    struct msghdr into = brt_remainder_message(&left);
    ssize_t count =
        brt_or_error(preadv2(brt_handle_fd(file), into.msg_iov, (int)into.msg_iovlen,
                             (off_t)brt_transfer_args_of(op)->offset, in_memory ? 0 : RWF_NOWAIT));
    return count > 0 ? brt_sent(count) : cached_read_failed(op, count);
}

static ssize_t transfer_with(ssize_t (*call)(int, const struct iovec *, int, off_t), brt_op *op)
{
    brt_remainder left = left_of(op);
    struct msghdr message = brt_remainder_message(&left);
    return brt_or_error(call(brt_op_fd(op), message.msg_iov, (int)message.msg_iovlen,
                             (off_t)brt_transfer_args_of(op)->offset));
}

static brt_result read_file(brt_op *op)
{
    return brt_received(transfer_with(preadv, op));
}

static bool prepare_cached_read(brt_op *op)
{
    brt_batch_describe(op, BRT_TRANSFER_READ, left_of(op).first, brt_transfer_args_of(op)->offset);
    return true;
}

const brt_system_op brt_system_read = {.attempt = attempt_read,
                                       .cancel = brt_disk_cancel,
                                       .perform = read_file,
                                       .prepare = prepare_cached_read,
                                       .batch_failed = cached_read_failed};

/* Asked at each step, since whoever shares the file may change it. */
static bool only_appends(const berth_handle *file)
{
    return file->is.adopted && (fcntl(brt_handle_fd(file), F_GETFL) & O_APPEND);
}

/* With O_APPEND the kernel would ignore the offset. */
static brt_result attempt_write(brt_op *op)
{
    return only_appends(brt_op_handle(op)) ? brt_failure(EPERM) : brt_disk_start(op, true);
}

static brt_result write_file(brt_op *op)
{
    return brt_sent(transfer_with(pwritev, op));
}

const brt_system_op brt_system_write = {
    .attempt = attempt_write, .perform = write_file, .cancel = brt_disk_cancel};

brt_result brt_file_read_now(berth_handle *file, berth_buffer into, uint64_t offset)
{
    ssize_t count = pread(brt_handle_fd(file), into.data, into.size, (off_t)offset);
    return count ? brt_blocking_result(count) : brt_outcome(BERTH_END_OF_STREAM, 0);
}

brt_result brt_file_write_now(berth_handle *file, berth_buffer from, uint64_t offset)
{
    return only_appends(file) ? brt_failure(EPERM)
                              : brt_blocking_result(pwrite(brt_handle_fd(file), from.data,
                                                           from.size, (off_t)offset));
}

/* Some files and sandboxes refuse RWF_APPEND. Setting O_APPEND on the descriptor instead would
 * misplace the writes that are in flight beside this one. The second descriptor stays open with the
 * handle, since closing any drops the process's fcntl locks on the file. */
static brt_result append(brt_op *op)
{
    int file = brt_op_fd(op);
    brt_append_room room;
    berth_buffer buffer = brt_port_uses(brt_op_port(op), BRT_GATHER) ? brt_append_gather(op, &room)
                                                                     : brt_append_args_of(op)->left;
    struct iovec from = {buffer.data, buffer.size};
    if (!(brt_op_handle(op)->is.file_flags & BERTH_FILE_WRITE)) {
        return brt_failure(EBADF);
    }
    if (only_appends(brt_op_handle(op))) {
        return brt_sent(brt_or_error(writev(file, &from, 1)));
    }
    ssize_t count = brt_or_error(pwritev2(file, &from, 1, 0, RWF_APPEND));
    if (count != -EOPNOTSUPP && count != -ENOSYS && count != -EPERM) {
        return brt_sent(count);
    }
    int *appender = &brt_slot_of(brt_op_handle(op))->device.reopened;
    if (*appender < 0) {
        *appender = brt_reopen(file, O_WRONLY | O_APPEND | (fcntl(file, F_GETFL) & O_SYNC));
    }
    if (*appender < 0) {
        return brt_failure(errno == ENOENT ? EOPNOTSUPP : errno);
    }
    return brt_sent(brt_or_error(writev(*appender, &from, 1)));
}

const brt_system_op brt_system_append = {.perform = append};

/* ---- Flushes ---- */

/* fsync refuses a directory that may not be read. A nameless file in it leads to its file system,
 * which is flushed whole. */
static brt_result flush_unreadable(int directory)
{
    int inside = openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IWUSR);
    if (inside < 0) {
        return brt_failure(errno == EISDIR ? EOPNOTSUPP : errno); /* O_TMPFILE is unknown */
    }
    brt_result result = brt_sent(brt_or_error(syncfs(inside)));
    close(inside);
    return result;
}

static brt_result flush(brt_op *op)
{
    if (brt_port_uses(brt_op_port(op), BRT_GATHER)) {
        brt_flush_gather(op);
    }
    ssize_t result = brt_or_error((brt_flush_is_of_data(op) ? fdatasync : fsync)(brt_op_fd(op)));
    bool unreadable = result == -EBADF && brt_op_handle(op)->is.kind == BRT_HANDLE_DIRECTORY;
    return unreadable ? flush_unreadable(brt_op_fd(op)) : brt_sent(result);
}

const brt_system_op brt_system_flush = {.perform = flush};

/* ---- Locks ----
 * Locks of the open file description, which belong to a handle as they do on Windows. The kernel's
 * only wait for one takes a thread, and a signal to interrupt, so a step only tries. It does so on
 * a file thread, since it may ask a file server. */

static brt_result set_lock(brt_op *op, int type)
{
    brt_range_args *args = brt_range_args_of(op);
    berth_time began = berth_now();
    struct flock range = {.l_type = (short)type,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)args->offset,
                          .l_len = (off_t)args->size};
    if (!fcntl(brt_op_fd(op), F_OFD_SETLK, &range)) {
        return brt_outcome(BERTH_OK, 0);
    }
    args->took = (uint32_t)(berth_now() - began);
    if (errno == EINVAL) { /* the range is valid, so the system has no such locks */
        return (brt_result){.status = BERTH_NOT_SUPPORTED, .native_error = errno};
    }
    return errno == EAGAIN || errno == EACCES
               ? (brt_result){.status = BERTH_IN_USE, .native_error = errno}
               : brt_failure(errno);
}

static brt_result lock(brt_op *op)
{
    return set_lock(op, brt_range_args_of(op)->flags & BERTH_LOCK_SHARED ? F_RDLCK : F_WRLCK);
}

static brt_result unlock(brt_op *op)
{
    return set_lock(op, F_UNLCK);
}

const brt_system_op brt_system_lock = {.perform = lock};
const brt_system_op brt_system_unlock = {.perform = unlock};
