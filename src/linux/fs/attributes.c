/* A file's attributes, and the operations that read and set them. */
#include "fs/fs.h"

#include "io/file.h"
#include "step/step.h"

#include <sys/ioctl.h>
#include <sys/mount.h>

#define WANTED                                                                                     \
    (STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_SIZE | STATX_ATIME | STATX_MTIME | STATX_INO)
#define SECOND ((int64_t)BERTH_SECOND)

static int attributes_of(int file, int flags, struct statx *about)
{
    unsigned wanted = WANTED | STATX_BLOCKS | BRT_STATX_ALIGNMENTS | BRT_STATX_UNIQUE_MOUNT;
    if (statx(file, "", AT_EMPTY_PATH | flags, wanted, about)) {
        return -1;
    }
    return S_ISBLK(about->stx_mode) ? (int)syscall(SYS_ioctl, file, BLKGETSIZE64, &about->stx_size)
                                    : 0;
}

int brt_file_attributes(int file, struct statx *about)
{
    return attributes_of(file, AT_STATX_DONT_SYNC, about);
}

uint16_t brt_file_type_of(unsigned mode)
{
    switch (mode & S_IFMT) {
    case 0:
        return BERTH_FILE_TYPE_UNKNOWN;
    case S_IFREG:
        return BERTH_FILE_TYPE_FILE;
    case S_IFDIR:
        return BERTH_FILE_TYPE_DIRECTORY;
    case S_IFLNK:
        return BERTH_FILE_TYPE_LINK;
    default:
        return BERTH_FILE_TYPE_OTHER;
    }
}

/* A time beyond the years 1678 to 2262 becomes the nearest that fits. A sandbox may give an early
 * one negative nanoseconds. */
static int64_t nanoseconds_of(struct statx_timestamp time)
{
    int64_t limit = INT64_MAX / SECOND - 1;
    int64_t seconds = time.tv_sec < limit ? time.tv_sec : limit;
    return (seconds > -limit ? seconds : -limit) * SECOND + (int32_t)time.tv_nsec;
}

static berth_file_info info_of(const struct statx *about)
{
    return (berth_file_info){
        .size = S_ISDIR(about->stx_mode) || S_ISLNK(about->stx_mode) ? 0 : about->stx_size,
        .modified = nanoseconds_of(about->stx_mtime),
        .id = {about->stx_dev_major, about->stx_dev_minor, about->stx_ino},
        .accessed = nanoseconds_of(about->stx_atime),
        .type = brt_file_type_of(about->stx_mode),
        .mode = about->stx_mode & BRT_MODE_MAX,
        .links = about->stx_nlink,
    };
}

int brt_describe_at(int directory, const char *path, bool follows, berth_file_info *info)
{
    struct statx about;
    int flags = follows ? 0 : AT_SYMLINK_NOFOLLOW;
    /* A sandbox that has no automounts may not know the flag. */
    if (statx(directory, path, flags | AT_NO_AUTOMOUNT, WANTED, &about) &&
        (errno != EINVAL || statx(directory, path, flags, WANTED, &about))) {
        return errno;
    }
    *info = info_of(&about);
    return 0;
}

static brt_result describe_open(const berth_handle *file, int flags, berth_file_info *info)
{
    struct statx about;
    if (attributes_of(brt_handle_fd(file), flags, &about)) {
        return brt_blocking_failure(errno);
    }
    if (info) {
        *info = info_of(&about);
    }
    return brt_outcome(BERTH_OK, about.stx_size);
}

brt_result brt_file_describe_now(berth_handle *file, berth_file_info *info)
{
    brt_result result = describe_open(file, 0, info);
    result.bytes = 0;
    return result;
}

static brt_result measure(brt_op *op)
{
    return describe_open(brt_op_handle(op), AT_STATX_DONT_SYNC, brt_size_args_of(op)->info);
}

static brt_result describe(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    int error = brt_describe_at(AT_FDCWD, args->path, args->describe.follows, args->describe.info);
    return error ? brt_failure(error) : brt_outcome(BERTH_OK, args->describe.info->size);
}

static brt_result set_mode(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    return brt_sent(brt_or_error(chmod(args->path, args->mode)));
}

static struct timespec timespec_of(int64_t nanoseconds)
{
    if (nanoseconds == BERTH_TIME_KEEP) {
        return (struct timespec){.tv_nsec = UTIME_OMIT};
    }
    int64_t rest = nanoseconds % SECOND;
    return (struct timespec){.tv_sec = nanoseconds / SECOND - (rest < 0),
                             .tv_nsec = rest < 0 ? rest + SECOND : rest};
}

static brt_result set_times(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    struct timespec times[] = {timespec_of(args->times.accessed),
                               timespec_of(args->times.modified)};
    return brt_sent(brt_or_error(utimensat(AT_FDCWD, args->path, times, 0)));
}

const brt_system_op brt_system_describe = {.perform = describe};
const brt_system_op brt_system_set_mode = {.perform = set_mode};
const brt_system_op brt_system_set_times = {.perform = set_times};
const brt_system_op brt_system_size = {.attempt = measure};
