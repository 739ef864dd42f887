/* Opening a file. */
#include "fs/fs.h"
#include "io/file.h"
#include "step/step.h"
#include "sys/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

/* ---- File systems ---- */

/* Fields of struct statx that older headers lack. */
#define MOUNT_AT 0x90
#define ALIGNMENTS_AT 0x98

/* Each entry is a mount's key, and in its low bits the store. */
#define REMEMBERED 61
#define STORE_BITS 5
static _Atomic uint64_t mounts[REMEMBERED];

static unsigned store_of_type(uint32_t type)
{
    switch (type) {
    case 0xEF53:     /* ext2, ext3 and ext4 */
    case 0x58465342: /* XFS */
    case 0x9123683E: /* Btrfs */
    case 0xF2F52010: /* F2FS */
    case 0x2FC12FC1: /* ZFS */
    case 0xCA451A4E: /* bcachefs */
    case 0x4D44:     /* FAT */
    case 0x2011BAB0: /* exFAT */
    case 0x73717368: /* SquashFS */
        return BRT_FILE_ON_DISK;
    case 0x01021994: /* tmpfs */
    case 0x858458F6: /* ramfs */
        return BRT_FILE_IN_MEMORY;
    case 0x794C7630: /* overlayfs, whose layers may be anything */
        return 0;
    default:
        return BRT_FILE_ON_SERVER;
    }
}

/* Before Linux 6.8 a mount's number is soon used again, and so is a device number that stands for
 * no disk. Gives 0 for such a file. */
static uint64_t key_of(const struct statx *about)
{
    if (about->stx_mask & BRT_STATX_UNIQUE_MOUNT) {
        uint64_t mount;
        memcpy(&mount, (const char *)about + MOUNT_AT, sizeof mount);
        return mount;
    }
    return about->stx_dev_major ? (uint64_t)about->stx_dev_major << 32 | about->stx_dev_minor : 0;
}

static unsigned store_recall(const struct statx *about)
{
    if (S_ISBLK(about->stx_mode)) {
        return BRT_FILE_ON_DISK;
    }
    uint64_t key = key_of(about);
    uint64_t entry = brt_load_relaxed(&mounts[key % REMEMBERED]);
    return key && entry >> STORE_BITS == key ? entry & BRT_FILE_STORE : 0;
}

unsigned brt_store_ask(int file, const struct statx *about)
{
    unsigned store = store_recall(about);
    struct statfs system;
    if (!store && !fstatfs(file, &system)) {
        store = store_of_type((uint32_t)system.f_type);
        uint64_t key = key_of(about);
        brt_store_relaxed(&mounts[key % REMEMBERED], key << STORE_BITS | store);
    }
    return store;
}

/* A file system with a device of its own is on this machine, and only one in memory has seals. */
unsigned brt_store_of_adopted(int file, const struct statx *about)
{
    unsigned store = about->stx_dev_major ? brt_store_ask(file, about) : store_recall(about);
    return !store && fcntl(file, F_GET_SEALS) >= 0 ? BRT_FILE_IN_MEMORY : store;
}

uint32_t brt_unbuffered_alignment(int file, const struct statx *about)
{
    uint32_t of[2] = {0, 0}; /* memory, and offsets */
    if (about->stx_mask & BRT_STATX_ALIGNMENTS) {
        memcpy(of, (const char *)about + ALIGNMENTS_AT, sizeof of);
    } else if (S_ISBLK(about->stx_mode)) {
        syscall(SYS_ioctl, file, BLKSSZGET, of);
    }
    return of[0] > of[1] ? of[0] : of[1];
}

/* ---- Beneath a directory ----
 * The kernel is given one name at a time, and never a link to follow or "..". So whatever is
 * renamed or replaced meanwhile, each step goes down from a directory that was reached in that way.
 * A link's text takes its place in the path. ".." walks down again from the top, to one level less.
 */

#define LINKS_MAX 40    /* as in the kernel */
#define STEPS_MAX 16384 /* since each ".." repeats the steps before it */

typedef struct walk {
    int top, here;
    unsigned links;
    char trail[PATH_MAX]; /* from `top` to `here`, with a slash after each name */
    char *rest;           /* what is left of the path, at the end of `room` */
    char room[2 * PATH_MAX];
} walk;

static void move_to(walk *self, int place)
{
    if (self->here != self->top) {
        close(self->here);
    }
    self->here = place;
}

/* These give an error number. */

static int prepend(walk *self, const char *text, size_t length)
{
    if (length && text[0] == '/') {
        return EXDEV;
    }
    if (length > (size_t)(self->rest - self->room)) {
        return ENAMETOOLONG;
    }
    self->rest -= length;
    memcpy(self->rest, text, length);
    return 0;
}

static int go_up(walk *self)
{
    size_t length = strlen(self->trail);
    if (!length) {
        return EXDEV;
    }
    do {
        length--;
    } while (length && self->trail[length - 1] != '/');
    self->rest += strspn(self->rest, "/");
    int error = prepend(self, self->trail, length);
    self->trail[0] = '\0';
    move_to(self, self->top);
    return error;
}

/* `refusal` is why the name could not be opened, which stands unless it is a link. */
static int follow(walk *self, const char *name, int refusal)
{
    if (refusal != ELOOP && refusal != ENOTDIR) {
        return refusal;
    }
    char target[PATH_MAX];
    ssize_t length = readlinkat(self->here, name, target, sizeof target);
    if (length <= 0) {
        return refusal;
    }
    if (++self->links > LINKS_MAX) {
        return ELOOP;
    }
    return (size_t)length < sizeof target ? prepend(self, target, (size_t)length) : ENAMETOOLONG;
}

static int go_down(walk *self, const char *name)
{
    size_t used = strlen(self->trail);
    size_t length = strlen(name);
    if (used + length + sizeof "/" > sizeof self->trail) {
        return ENAMETOOLONG;
    }
    int next = openat(self->here, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0) {
        return follow(self, name, errno);
    }
    memcpy(self->trail + used, name, length + 1);
    memcpy(self->trail + used + length, "/", sizeof "/");
    move_to(self, next);
    return 0;
}

/* Takes the next name, and sets `*file` if that was the last. */
static int step(walk *self, int flags, int *file)
{
    self->rest += strspn(self->rest, "/");
    size_t length = strcspn(self->rest, "/");
    if (length > NAME_MAX) {
        return ENAMETOOLONG;
    }
    char name[NAME_MAX + 1] = ".";
    if (length) {
        memcpy(name, self->rest, length);
        self->rest += length;
    }
    if (!strcmp(name, "..")) {
        return go_up(self);
    }
    if (*self->rest) {
        return strcmp(name, ".") ? go_down(self, name) : 0;
    }
    *file = openat(self->here, name, flags | O_NOFOLLOW);
    return *file < 0 ? follow(self, name, errno) : 0;
}

/* Gives a descriptor; or -1, with errno as RESOLVE_BENEATH would set it. */
static int walk_beneath(int directory, const char *path, int flags)
{
    walk self = {.top = directory, .here = directory};
    self.rest = self.room + sizeof self.room - 1;
    size_t length = strlen(path);
    int error = length < PATH_MAX ? prepend(&self, path, length) : ENAMETOOLONG;
    int file = -1;
    for (unsigned steps = 0; !error && file < 0; steps++) {
        error = steps < STEPS_MAX ? step(&self, flags, &file) : ENAMETOOLONG;
    }
    move_to(&self, directory);
    errno = error;
    return file;
}

/* ---- Opening ---- */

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
    return regular ? store_recall(&about) : 0;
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
    return walk_beneath(brt_op_fd(op), brt_open_args_of(op)->path, open_flags(flags_of(op)));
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

/* ---- Renaming and removing ---- */

static brt_result rename_file(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    return brt_sent(brt_or_error(rename(args->path, args->second.path)));
}

static brt_result remove_file(brt_op *op)
{
    return brt_sent(brt_or_error(unlink(brt_path_args_of(op)->path)));
}

const brt_system_op brt_system_rename = {.perform = rename_file};
const brt_system_op brt_system_remove = {.perform = remove_file};
