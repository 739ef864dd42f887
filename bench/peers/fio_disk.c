/* berth-disk's peer on fio's io_uring engine, which is run once for each turn. fio does not verify
 * what it reads, and its writes spoil the file for the programs that do.
 *
 * fio's own figure for CPU leaves out the ring's workers in the kernel. So a turn is charged for
 * the process that fio forks for its job, less what a job of one transfer costs. */
#include "disk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Fields of fio's terse report, counted from 0. */
enum { READ_FIELDS = 5, WRITE_FIELDS = 46, KIB_FIELD = 0, MILLISECONDS_FIELD = 3 };

typedef struct job {
    uint64_t transfers;
    berth_time elapsed;
    double cpu_ns;
} job;

static double overhead_ns;

static pid_t start_fio(const char *length, int output)
{
    char script[1024];
    (void)snprintf(script, sizeof script,
                   "exec fio --minimal --name=disk --filename=\"$0\" --ioengine=io_uring --bs=4k"
                   " --fixedbufs --registerfiles --gtod_reduce=1 --disk_util=0 --scramble_buffers=0"
                   " --randrepeat=0 --norandommap --invalidate=0 --rw=%s --direct=%" PRIu32
                   " --size=%" PRIu64 " --iodepth=%" PRIu32 " --iodepth_batch_submit=0"
                   " --iodepth_batch_complete_max=%" PRIu32 " %s",
                   disk.writes ? "randwrite" : "randread", disk.unbuffered, disk.size, disk.depth,
                   disk.depth, length);
    pid_t pid = (pid_t)bench_system(fork(), "cannot start a process");
    if (pid == 0) {
        dup2(output, STDOUT_FILENO);
        execlp("sh", "sh", "-c", script, disk.path, (char *)NULL);
        _exit(127);
    }
    return pid;
}

/* Reaps `pid`, and gives the CPU time of its children. */
static double reap(pid_t pid)
{
    siginfo_t ending;
    clockid_t clock = 0;
    struct timespec own;
    struct rusage all;
    bench_system(waitid(P_PID, (id_t)pid, &ending, WEXITED | WNOWAIT), "cannot wait");
    if (ending.si_status != 0)
        bench_fail("fio has failed");
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &own) != 0)
        bench_fail("cannot read what fio has used");
    bench_system(wait4(pid, NULL, 0, &all), "cannot wait");
    return (double)(all.ru_utime.tv_sec + all.ru_stime.tv_sec - own.tv_sec) * 1e9 +
           (double)(all.ru_utime.tv_usec + all.ru_stime.tv_usec) * 1e3 - (double)own.tv_nsec;
}

static uint64_t read_field(const char *report, int field)
{
    for (field += disk.writes ? WRITE_FIELDS : READ_FIELDS; field; field--, report++)
        if (!(report = strchr(report, ';')))
            bench_fail("fio's report is too short");
    return strtoull(report, NULL, 10);
}

static job run_job(const char *length)
{
    FILE *output = tmpfile();
    if (!output)
        bench_fail("cannot make a temporary file");
    double cpu_ns = reap(start_fio(length, fileno(output)));
    char report[4096];
    bench_system(fseek(output, 0, SEEK_SET), "cannot read fio's report");
    report[fread(report, 1, sizeof report - 1, output)] = '\0';
    (void)fclose(output);
    return (job){read_field(report, KIB_FIELD) * 1024 / DISK_BLOCK_SIZE,
                 read_field(report, MILLISECONDS_FIELD) * BERTH_MILLISECOND, cpu_ns - overhead_ns};
}

static uint64_t turn(berth_time end)
{
    char length[96];
    berth_time now = berth_now();
    /* A cold job ends early if it must, before much of the file is in the cache. */
    (void)snprintf(length, sizeof length, "--runtime=%" PRIu64 "ms %s",
                   (end > now ? end - now : 0) / BERTH_MILLISECOND + 1,
                   disk.cold ? "--io_size=32m" : "--time_based");
    job done = run_job(length);
    if (disk.cold) {
        clock_t before = clock();
        disk_evict();
        done.cpu_ns += (double)(clock() - before) * 1e9 / CLOCKS_PER_SEC;
    }
    bench_set_clock(done.elapsed);
    bench_note("cpu_us_each", done.cpu_ns / 1e3 / (double)done.transfers);
    if (!bench_seconds)
        bench_note("cpu_ns", done.cpu_ns);
    return done.transfers;
}

int main(int argc, char **argv)
{
    disk_prepare("fio-disk", (example_option){0}, argc, argv);
    overhead_ns = run_job("--number_ios=1").cpu_ns;
    bench_take_turns(turn, disk.writes ? "writes" : "reads");
    return 0;
}
