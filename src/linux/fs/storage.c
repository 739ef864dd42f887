/* A file's size and its space on the disk, and copies. All of it runs on file threads. */
#include "fs/fs.h"
#include "io/file.h"
#include "step/step.h"

#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

/* From <linux/falloc.h> and <linux/fs.h>, which clash with the C library's headers. */
#define ZERO_RANGE 0x10
#define CLONE_FILE 0x40049409

#define BLOCK_UNIT 512

brt_result brt_file_truncate_now(berth_handle *file, uint64_t size)
{
    return brt_blocking_result(ftruncate(brt_handle_fd(file), (off_t)size));
}

/* A reservation that fails keeps what it got, so one that cannot fit would leave the disk full. */
static bool cannot_fit(int file, uint64_t size)
{
    struct statx about;
    struct statvfs system;
    return !brt_file_attributes(file, &about) && S_ISREG(about.stx_mode) &&
           !fstatvfs(file, &system) && system.f_blocks &&
           size > about.stx_blocks * BLOCK_UNIT + (uint64_t)system.f_bfree * system.f_frsize;
}

brt_result brt_file_reserve_now(berth_handle *file, uint64_t offset, uint64_t size)
{
    int descriptor = brt_handle_fd(file);
    return cannot_fit(descriptor, size)
               ? brt_failure(ENOSPC)
               : brt_blocking_result(fallocate(descriptor, 0, (off_t)offset, (off_t)size));
}

brt_result brt_file_punch_now(berth_handle *file, uint64_t offset, uint64_t size)
{
    return brt_blocking_result(fallocate(brt_handle_fd(file),
                                         FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                                         (off_t)size));
}

uint64_t brt_file_zero_quickly(berth_handle *file, uint64_t offset, uint64_t size)
{
    return fallocate(brt_handle_fd(file), ZERO_RANGE, (off_t)offset, (off_t)size) ? 0 : size;
}

/* Gives 0 if the kernel cannot copy between the two. */
static ssize_t copy_in_kernel(int to, off_t to_offset, int from, off_t from_offset, uint64_t size)
{
    ssize_t count = copy_file_range(from, &from_offset, to, &to_offset, (size_t)size, 0);
    bool failed = count < 0 && (errno == EIO || errno == ENOSPC || errno == EDQUOT);
    return count > 0 || failed ? count : 0;
}

brt_result brt_file_copy_quickly(berth_handle *to, uint64_t to_offset, berth_handle *from,
                                 uint64_t from_offset, uint64_t size)
{
    return brt_blocking_result(copy_in_kernel(brt_handle_fd(to), (off_t)to_offset,
                                              brt_handle_fd(from), (off_t)from_offset, size));
}

/* Copies from `*at` up to `end`, or to the end of the file. Gives an error number. */
static int copy_run(const brt_op *op, int to, int from, off_t *at, off_t end)
{
    while (*at < end) {
        if (brt_op_is_stopping(op)) {
            return ECANCELED;
        }
        uint64_t size = (uint64_t)(end - *at);
        size = size < BRT_STORAGE_STEP_MAX ? size : BRT_STORAGE_STEP_MAX;
        ssize_t count = copy_in_kernel(to, *at, from, *at, size);
        if (!count) {
            count = lseek(to, *at, SEEK_SET) < 0 ? -1 : sendfile(to, from, &(off_t){*at}, size);
        }
        if (count <= 0) {
            return count ? errno : 0;
        }
        *at += count;
    }
    return 0;
}

/* Holes stay holes. A file without any is read to its end, whatever size it claims. */
static int copy_contents(const brt_op *op, int to, int from, const struct stat *about, off_t *size)
{
    if (!syscall(SYS_ioctl, to, CLONE_FILE, from)) {
        *size = lseek(to, 0, SEEK_END);
        return 0;
    }
    off_t hole = about->st_blocks * BLOCK_UNIT < about->st_size ? lseek(from, 0, SEEK_HOLE) : -1;
    if (hole < 0 || hole >= about->st_size) {
        return copy_run(op, to, from, size, INT64_MAX);
    }
    for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0; at = hole) {
        hole = lseek(from, at, SEEK_HOLE);
        int error = hole < 0 ? errno : copy_run(op, to, from, &at, hole);
        if (error) {
            return error;
        }
    }
    *size = about->st_size;
    return errno != ENXIO || ftruncate(to, *size) ? errno : 0;
}

/* The copy belongs to this user, so it does not take the bits that give an owner's rights. */
static int copy_from(const brt_op *op, int from, off_t *size)
{
    struct stat about;
    if (fstat(from, &about)) {
        return errno;
    }
    if (!S_ISREG(about.st_mode)) {
        return S_ISDIR(about.st_mode) ? EISDIR : EOPNOTSUPP;
    }
    const char *path = brt_path_args_of(op)->second.path;
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (to < 0) {
        return errno;
    }
    int error = copy_contents(op, to, from, &about, size);
    if (!error) {
        fchmod(to, about.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO)); /* FAT has no modes */
    }
    if (close(to) && !error) {
        error = errno;
    }
    if (error) {
        unlink(path);
    }
    return error;
}

static brt_result copy(brt_op *op)
{
    int from = open(brt_path_args_of(op)->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (from < 0) { /* EAGAIN says that another process has a lease */
        return errno == EAGAIN ? brt_outcome(BRT_LATER, 0) : brt_failure(errno);
    }
    off_t size = 0;
    int error = copy_from(op, from, &size);
    close(from);
    return error ? brt_failure(error) : brt_outcome(BERTH_OK, (uint64_t)size);
}

static brt_result space(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    struct statvfs system;
    if (statvfs(args->path, &system)) {
        return brt_failure(errno);
    }
    uint64_t unit = system.f_frsize;
    *args->space =
        (berth_space_info){system.f_blocks * unit, system.f_bfree * unit, system.f_bavail * unit};
    return brt_outcome(BERTH_OK, args->space->available);
}

const brt_system_op brt_system_copy = {.perform = copy};
const brt_system_op brt_system_space = {.perform = space};

void *berth_aligned_alloc(size_t alignment, size_t size)
{
    if (!alignment || (alignment & (alignment - 1)) || alignment > PTRDIFF_MAX ||
        size > PTRDIFF_MAX - alignment) {
        return NULL;
    }
    alignment = alignment < sizeof(void *) ? sizeof(void *) : alignment;
    return aligned_alloc(alignment, size ? (size + alignment - 1) & ~(alignment - 1) : alignment);
}

void berth_aligned_free(void *memory)
{
    free(memory);
}
