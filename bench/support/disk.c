/* The file behind the disk workload, the order of its transfers, and their verification. Each block
 * begins and ends with its own offset. */
#include "disk.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    LAST_WORD = DISK_BLOCK_SIZE - sizeof(uint64_t),
    CACHED_MIB = 64,
    UNCACHED_MIB = 1024,
    TRANSFERS_PER_LOOK = 256,
    /* With at most a 32nd of the file in the cache, under 2% of cold reads find their block. */
    CACHED_SHARE = 32
};

struct disk_settings disk = {.depth = 32};
_Alignas(DISK_BLOCK_SIZE) char disk_blocks[DISK_DEPTH_MAX][DISK_BLOCK_SIZE];

static uint64_t offsets[DISK_DEPTH_MAX];
static berth_time turn_end;
static bool over;
static uint64_t started, finished;

#ifdef _WIN32
#include <windows.h>

void disk_evict(void)
{
    if (disk.cold)
        bench_fail("--cold needs Linux");
}

static berth_time cpu_time(void)
{
    FILETIME created, exited, kernel, user;
    if (!GetProcessTimes(GetCurrentProcess(), &created, &exited, &kernel, &user))
        bench_fail("cannot read the CPU time");
    uint64_t high = (uint64_t)kernel.dwHighDateTime + user.dwHighDateTime;
    return ((high << 32) + kernel.dwLowDateTime + user.dwLowDateTime) * 100;
}
#else
#include <fcntl.h>
#include <unistd.h>

int disk_open(void)
{
    int flags = (disk.writes ? O_WRONLY : O_RDONLY) | (disk.unbuffered ? O_DIRECT : 0);
    return (int)bench_system(open(disk.path, flags), "cannot open");
}

void disk_evict(void)
{
    static int file = -1;
    if (file < 0) {
        file = (int)bench_system(open(disk.path, O_RDONLY), "cannot open");
        bench_system(fdatasync(file), "cannot flush"); /* dirty pages would stay */
    }
    if (posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) != 0)
        bench_fail("cannot drop the file from the cache");
}

/* A ring's workers in the kernel are threads of the process, so this counts them. */
static berth_time cpu_time(void)
{
    return (berth_time)clock() * (BERTH_SECOND / CLOCKS_PER_SEC);
}
#endif

void disk_stamp(void *block, uint64_t offset)
{
    memcpy(block, &offset, sizeof offset);
    memcpy((char *)block + LAST_WORD, &offset, sizeof offset);
}

/* Comparing every word would cost a good part of what the read does, and hide differences. */
void disk_check_stamp(const void *block, uint64_t offset)
{
    if (memcmp(block, &offset, sizeof offset) != 0 ||
        memcmp((const char *)block + LAST_WORD, &offset, sizeof offset) != 0)
        bench_fail("mismatch: a read gave the wrong bytes");
}

/* The file may be on a read-only mount if it is complete. */
static void complete_file(void)
{
    FILE *file = fopen(disk.path, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    if (file)
        (void)fclose(file);
    if (size < 0 || size % DISK_BLOCK_SIZE)
        bench_fail("'%s' is not a scratch file of this program's", disk.path);
    if ((uint64_t)size >= disk.size)
        return;

    file = fopen(disk.path, "ab");
    for (uint64_t offset = (uint64_t)size; file && offset < disk.size; offset += DISK_BLOCK_SIZE) {
        disk_stamp(disk_blocks[0], offset);
        if (fwrite(disk_blocks[0], DISK_BLOCK_SIZE, 1, file) != 1)
            bench_fail("cannot write '%s'", disk.path);
    }
    if (!file || fclose(file) != 0)
        bench_fail("cannot make '%s'", disk.path);
}

void disk_prepare(const char *program, example_option more, int argc, char **argv)
{
    uint32_t mib = 0;
    const example_option options[] = {
        BENCH_SECONDS_OPTION,
        {"--depth N", "transfers in flight (default 32)", &disk.depth, 1, DISK_DEPTH_MAX, NULL},
        {"--write", "write the blocks", .number = &disk.writes},
        {"--unbuffered", "bypass the cache", .number = &disk.unbuffered},
        {"--cold", "read through the cache but miss it", .number = &disk.cold},
        {"--mib N", "how much of the file to use (default 64; 1024 with either of those)", &mib, 1,
         UNCACHED_MIB, NULL},
        {"FILE", "a scratch file, which is made or extended as needed", .text = &disk.path},
        more,
        {0}};
    bench_parse(program, "Reads random 4 KiB blocks of a file, and verifies them.", options, argc,
                argv);
    if (disk.cold && (disk.writes || disk.unbuffered))
        example_usage_error("--cold is for buffered reads");

    bool uncached = disk.unbuffered || disk.cold;
    if (!mib)
        mib = uncached ? UNCACHED_MIB : CACHED_MIB;
    disk.size = (uint64_t)mib << 20;
    complete_file();
    if (uncached)
        disk_evict();
}

bool disk_next(size_t place, uint64_t *offset)
{
    static uint64_t random;
    if (over)
        return false;
    uint64_t block = bench_random(&random, (uint32_t)(disk.size / DISK_BLOCK_SIZE));
    *offset = offsets[place] = block * DISK_BLOCK_SIZE;
    if (disk.writes)
        disk_stamp(disk_blocks[place], *offset);
    if (++started % TRANSFERS_PER_LOOK == 0)
        over = berth_now() >= turn_end;
    if (disk.cold && started % (disk.size / DISK_BLOCK_SIZE / CACHED_SHARE) == 0)
        disk_evict();
    return true;
}

void disk_verify(size_t place, int64_t result)
{
    if (result != DISK_BLOCK_SIZE)
        bench_fail("a transfer failed, or was cut short");
    disk_check_stamp(disk_blocks[place], offsets[place]);
    finished++;
}

uint64_t disk_turn(berth_time end, void (*start)(size_t place), void (*wait)(void))
{
    berth_time cpu = cpu_time();
    turn_end = end;
    over = false;
    started = finished = 0;
    for (size_t place = 0; place < disk.depth; place++)
        start(place);
    while (finished < started)
        wait();
    if (disk.cold)
        disk_evict();
    bench_note("cpu_us_each", (double)(cpu_time() - cpu) / 1e3 / (double)finished);
    return finished;
}

void disk_take_turns(bench_turn *turn)
{
    bench_take_turns(turn, disk.writes ? "writes" : "verified reads");
}
