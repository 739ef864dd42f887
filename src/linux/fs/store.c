#include "fs/store.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statfs.h>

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

unsigned brt_store_recall(const struct statx *about)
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
    unsigned store = brt_store_recall(about);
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
    unsigned store = about->stx_dev_major ? brt_store_ask(file, about) : brt_store_recall(about);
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
