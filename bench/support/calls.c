#include "calls.h"
#include "workloads.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

call_settings calls = {.depth = 1, .threads = 1, .size = 8};

static void name_in(char *path, const char *folder, const char *kind, uint32_t chain)
{
    if (snprintf(path, CALL_PATH_SIZE, "%s/%s-%u", folder, kind, chain) >= CALL_PATH_SIZE)
        bench_fail("the folder's name is too long");
}

static void make_folder(const char *folder)
{
    bench_system(mkdir(folder, 0700) && errno != EEXIST ? -1 : 0, "cannot make a folder");
}

static void make_listed(const char *folder)
{
    name_in(calls.listed, folder, "listed", 0);
    make_folder(calls.listed);
    for (uint32_t i = 0; i < CALL_LISTED; i++) {
        char path[CALL_PATH_SIZE];
        name_in(path, calls.listed, "file", i);
        close((int)bench_system(creat(path, 0600), "cannot make a file"));
    }
}

static void make_files(const char *folder)
{
    make_folder(folder);
    make_listed(folder);
    calls.paths = bench_allocate(calls.depth, sizeof *calls.paths);
    char *contents = bench_allocate(calls.size, 1);
    for (uint32_t i = 0; i < calls.depth; i++) {
        call_paths *paths = &calls.paths[i];
        name_in(paths->file, folder, "file", i);
        name_in(paths->link, folder, "link", i);
        name_in(paths->unused, folder, "unused", i);
        int file = (int)bench_system(creat(paths->file, 0600), "cannot make a file");
        if (write(file, contents, calls.size) != calls.size)
            bench_fail("cannot fill a file");
        if (calls.kind == CALL_WATCH)
            paths->changer = file;
        else
            close(file);
        paths->signal = SIGRTMIN + (int)i;
        bench_system(symlink(paths->file, paths->link) && errno != EEXIST ? -1 : 0,
                     "cannot make a link");
    }
    free(contents);
}

void calls_prepare(const char *program, int argc, char **argv)
{
    static const char *const names[CALL_KINDS] = {
        "job",     "describe",  "open",     "size",   "rename", "directory", "link",
        "resolve", "read",      "write",    "flush",  "timer",  "copy",      "file-lock",
        "watch",   "signal",    "datagram", "list",   "spawn",  "post",      "lock",
        "mutex",   "semaphore", "event",    "channel"};
    const char *name = NULL, *folder = NULL;
    const example_option options[] = {
        {"CALL",
         "job, describe, open, size, rename, directory, link, resolve, read, write, flush, "
         "timer, copy, file-lock, watch, signal, datagram, list, spawn, post, lock, mutex, "
         "semaphore, event or channel",
         NULL, 0, 0, &name},
        {"FOLDER", "where to make files", NULL, 0, 0, &folder},
        {"--depth N", "chains (default 1)", &calls.depth, 1, 512, NULL},
        {"--work N", "steps of arithmetic in a job (default 0)", &calls.work, 0, 100000000, NULL},
        {"--threads N", "berth's handlers that run at once (default 1)", &calls.threads, 1, 1024,
         NULL},
        {"--style N", "berth's chains are 0: callbacks, 1: tasks, 2: C++ coroutines", &calls.style,
         CALL_BACKS, CALL_COROUTINES, NULL},
        {"--size N", "bytes in a file, read, write, datagram or channel's item (default 8)",
         &calls.size, 1, 1 << 24, NULL},
        {"--rooms N", "serial contexts that berth's posts are spread over (default 0)",
         &calls.rooms, 0, 512, NULL},
        BENCH_SECONDS_OPTION,
        {0}};
    bench_parse(program, "Makes one kind of small call over and over.", options, argc, argv);
    while (strcmp(name, names[calls.kind]) != 0) {
        if (++calls.kind == CALL_KINDS)
            bench_fail("there is no call '%s'", name);
    }
    if (calls.kind == CALL_SIGNAL && SIGRTMIN + (int)calls.depth > SIGRTMAX)
        bench_fail("there are too few signals for each chain to have one");
    calls.per_look =
        calls.size > CALL_PATH_SIZE || calls.kind == CALL_SPAWN || calls.kind == CALL_COPY ? 2
        : calls.kind >= CALL_POST ? POSTS_PER_LOOK
                                  : 16;
    make_files(folder);
}

void calls_cause(const call_paths *paths)
{
    if (calls.kind == CALL_WATCH)
        bench_system(pwrite(paths->changer, "", 1, 0), "cannot change a file");
    else
        bench_system(kill(getpid(), paths->signal), "cannot send a signal");
}

void calls_work(void)
{
    uint64_t state = 0;
    volatile uint32_t last = 0;
    for (uint32_t i = 0; i < calls.work; i++)
        last = bench_random(&state, UINT32_MAX);
    (void)last;
}
