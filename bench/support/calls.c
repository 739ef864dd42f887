#include "calls.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

call_settings calls = {.depth = 1, .threads = 1};

static void name_in(char *path, const char *folder, const char *kind, uint32_t chain)
{
    if (snprintf(path, CALL_PATH_SIZE, "%s/%s-%u", folder, kind, chain) >= CALL_PATH_SIZE)
        bench_fail("the folder's name is too long");
}

static void make_files(const char *folder)
{
    bench_system(mkdir(folder, 0700) && errno != EEXIST ? -1 : 0, "cannot make the folder");
    calls.paths = bench_allocate(calls.depth, sizeof *calls.paths);
    for (uint32_t i = 0; i < calls.depth; i++) {
        call_paths *paths = &calls.paths[i];
        name_in(paths->file, folder, "file", i);
        name_in(paths->link, folder, "link", i);
        name_in(paths->unused, folder, "unused", i);
        close((int)bench_system(creat(paths->file, 0600), "cannot make a file"));
        bench_system(symlink(paths->file, paths->link) && errno != EEXIST ? -1 : 0,
                     "cannot make a link");
    }
}

void calls_prepare(const char *program, int argc, char **argv)
{
    static const char *const names[CALL_KINDS] = {"job",    "describe",  "open", "size",
                                                  "rename", "directory", "link", "resolve"};
    const char *name = NULL, *folder = NULL;
    const example_option options[] = {
        {"CALL", "job, describe, open, size, rename, directory, link or resolve", NULL, 0, 0,
         &name},
        {"FOLDER", "where to make files", NULL, 0, 0, &folder},
        {"--depth N", "chains (default 1)", &calls.depth, 1, 512, NULL},
        {"--work N", "steps of arithmetic in a job (default 0)", &calls.work, 0, 100000000, NULL},
        {"--threads N", "berth's handlers that run at once (default 1)", &calls.threads, 1, 1024,
         NULL},
        {"--tasks N", "1 makes berth's chains tasks", &calls.tasks, 0, 1, NULL},
        BENCH_SECONDS_OPTION,
        {0}};
    bench_parse(program, "Makes one kind of small call over and over.", options, argc, argv);
    while (strcmp(name, names[calls.kind]) != 0) {
        if (++calls.kind == CALL_KINDS)
            bench_fail("there is no call '%s'", name);
    }
    make_files(folder);
}

void calls_work(void)
{
    uint64_t state = 0;
    volatile uint32_t last = 0;
    for (uint32_t i = 0; i < calls.work; i++)
        last = bench_random(&state, UINT32_MAX);
    (void)last;
}
