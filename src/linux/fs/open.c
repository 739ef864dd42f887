/* Opening files. */
#include "io/file/open.h"
#include "fs/beneath.h"
#include "fs/store.h"
#include "kernel/features.h"
#include "step/step.h"

#include <linux/openat2.h>

/* O_NONBLOCK, so that opening a FIFO by mistake does not wait for its other end. O_EXCL by itself
 * refuses a block device that is mounted. */
static int open_flags(uint32_t flags)
{
    if (flags & BERTH_FILE_DIRECTORY) {
        return O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    }
    int access = !(flags & BERTH_FILE_WRITE) ? O_RDONLY
                 : flags & BERTH_FILE_READ   ? O_RDWR
                                             : O_WRONLY;
    bool writes_device = (flags & BERTH_FILE_DEVICE) && (flags & BERTH_FILE_WRITE);
    return access | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (flags & BERTH_FILE_CREATE ? O_CREAT : 0) |
           ((flags & BERTH_FILE_EXCLUSIVE) || writes_device ? O_EXCL : 0) |
           (flags & BERTH_FILE_TRUNCATE ? O_TRUNC : 0) |
           (flags & BERTH_FILE_UNBUFFERED ? O_DIRECT : 0);
}

static uint32_t flags_of(const brt_op *op)
{
    return brt_open_args_of(op)->flags;
}

static bool is_beneath(const brt_op *op)
{
    return brt_entry_of(op) == &brt_system_open_in;
}

static int check_type(uint32_t flags, int file, const struct statx *about)
{
    if (S_ISBLK(about->stx_mode) && (flags & BERTH_FILE_DEVICE)) {
        return fcntl(file, F_SETFL, O_DIRECT) ? errno : 0;
    }
    return S_ISREG(about->stx_mode) || (flags & BERTH_FILE_DIRECTORY) ? 0
           : S_ISDIR(about->stx_mode)                                 ? EISDIR
                                                                      : EOPNOTSUPP;
}

/* `store` is 0 on a file thread, which then asks. */
static brt_result opened(brt_op *op, int file, unsigned store)
{
    struct statx about;
    int error = brt_file_attributes(file, &about) ? errno : check_type(flags_of(op), file, &about);
    if (error) {
        close(file);
        return brt_failure(error);
    }
    brt_identity is = {.file_flags = (uint8_t)(store ? store : brt_store_ask(file, &about))};
    if ((flags_of(op) & BERTH_FILE_UNBUFFERED) || S_ISBLK(about.stx_mode)) {
        brt_identity_align(&is, brt_unbuffered_alignment(file, &about));
    }
    return brt_open_wrap(op, file, S_ISDIR(about.stx_mode) ? 0 : about.stx_size, is);
}

static int open_resolving(const brt_op *op, int flags, uint64_t resolve)
{
    bool beneath = is_beneath(op);
    struct open_how how = {
        .flags = (uint64_t)flags,
        .resolve = resolve | (beneath ? RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS : 0),
    };
    return (int)syscall(SYS_openat2, beneath ? brt_op_fd(op) : AT_FDCWD, brt_open_args_of(op)->path,
                        &how, sizeof how);
}

/* The store of the regular file that the path names, or 0. O_PATH does not call its file system. */
static unsigned store_at_path(const brt_op *op)
{
    int place = open_resolving(op, O_PATH | O_CLOEXEC, RESOLVE_CACHED);
    if (place < 0) {
        return 0;
    }
    struct statx about;
    bool regular = !brt_file_attributes(place, &about) && S_ISREG(about.stx_mode);
    close(place);
    return regular ? brt_store_recall(&about) : 0;
}

/* RESOLVE_CACHED covers only the walk: the open itself would still wait for a file server. Beneath
 * a directory, the walk is kept to that directory's mount, whose store is known. */
static brt_result open_if_cached(brt_op *op)
{
    if (flags_of(op) != BERTH_FILE_READ || !brt_port_uses(brt_op_port(op), BRT_CACHED_OPEN)) {
        return brt_outcome(BRT_BLOCKING, 0);
    }
    errno = 0;
    unsigned store = is_beneath(op) ? brt_store_of(brt_op_handle(op)) : store_at_path(op);
    uint64_t resolve = RESOLVE_CACHED | (is_beneath(op) ? RESOLVE_NO_XDEV : 0);
    int file =
        brt_store_is_local(store) ? open_resolving(op, open_flags(flags_of(op)), resolve) : -1;
    if (file >= 0) {
        return opened(op, file, store);
    }
    return errno == ENOENT ? brt_failure(errno) : brt_outcome(BRT_BLOCKING, 0);
}

/* A sandbox that does not know openat2 may refuse it with EPERM. */
static int open_beneath(const brt_op *op)
{
    if (brt_port_uses(brt_op_port(op), BRT_CACHED_OPEN)) {
        int file = open_resolving(op, open_flags(flags_of(op)), 0);
        if (file >= 0 || (errno != ENOSYS && errno != EPERM)) {
            return file;
        }
    }
    return brt_open_beneath(brt_op_fd(op), brt_open_args_of(op)->path, open_flags(flags_of(op)));
}

static brt_result open_file(brt_op *op)
{
    int file = is_beneath(op) ? open_beneath(op)
                              : open(brt_open_args_of(op)->path, open_flags(flags_of(op)),
                                     brt_open_args_of(op)->mode);
    if (file < 0 && errno == EACCES && (flags_of(op) & BERTH_FILE_DIRECTORY)) {
        file = open(brt_open_args_of(op)->path,
                    O_PATH | O_DIRECTORY | O_CLOEXEC); /* it need not be listed */
    }
    if (file >= 0) {
        return opened(op, file, 0);
    }
    switch (errno) {
    case EXDEV: /* it leads outside */
        return (brt_result){.status = BERTH_ACCESS_DENIED, .native_error = errno};
    case EINVAL: /* the file system has no unbuffered mode, or does not allow the name */
        return (brt_result){.status = flags_of(op) & BERTH_FILE_UNBUFFERED ? BERTH_NOT_SUPPORTED
                                                                           : BERTH_INVALID_ARGUMENT,
                            .native_error = errno};
    case EAGAIN: /* another process has a lease, or a rename raced with the check for ".." */
        brt_nap(BERTH_MILLISECOND);
        return brt_outcome(BRT_AGAIN, 0);
    default:
        return brt_failure(errno);
    }
}

const brt_system_op brt_system_open = {.attempt = open_if_cached, .perform = open_file};
const brt_system_op brt_system_open_in = {.attempt = open_if_cached, .perform = open_file};
