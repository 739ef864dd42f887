/* What berth needs to know of the process: its symbols, its sanitizer, and its environment. */
#include "sys/errors.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void brt_function_name(void (*function)(void), char *text, size_t size)
{
    uintptr_t address = (uintptr_t)function;
    Dl_info about;
    if (!dladdr((void *)address, &about)) {
        snprintf(text, size, "0x%" PRIxPTR, address);
    } else if (about.dli_sname) {
        snprintf(text, size, "%s", about.dli_sname);
    } else {
        snprintf(text, size, "%s+0x%" PRIxPTR, basename(about.dli_fname),
                 address - (uintptr_t)about.dli_fbase);
    }
}

/* NOLINTBEGIN(bugprone-reserved-identifier): AddressSanitizer's, and null without it */
#define IF_PRESENT __attribute__((weak, visibility("default")))
IF_PRESENT void *__asan_get_current_fake_stack(void);
IF_PRESENT void *__asan_addr_is_in_fake_stack(void *stack, void *address, void **begin, void **end);
/* NOLINTEND(bugprone-reserved-identifier) */

uintptr_t brt_moved_local_origin(const void *address)
{
    if (!__asan_get_current_fake_stack || !__asan_addr_is_in_fake_stack) {
        return 0;
    }
    void *stack = __asan_get_current_fake_stack();
    return (uintptr_t)__asan_addr_is_in_fake_stack(stack, (void *)address, NULL, NULL);
}

/* Processes that inherit the variable must not write over each other. One that was forked from the
 * file's writer, or finds the file locked, adds its id to the name. The trace's lock guards these.
 */
static pid_t first_writer, renamed_writer;

static FILE *open_named(const char *path, const char *mode)
{
    char renamed[PATH_MAX + 16];
    if (renamed_writer != getpid()) {
        return fopen(path, mode);
    }
    snprintf(renamed, sizeof renamed, "%s.%d", path, (int)renamed_writer);
    return fopen(renamed, mode);
}

static bool is_regular(FILE *file)
{
    struct stat about;
    return !fstat(fileno(file), &about) && S_ISREG(about.st_mode);
}

/* A record lock, which a child does not inherit. */
static bool is_anothers(FILE *file)
{
    return fcntl(fileno(file), F_SETLK, &(struct flock){.l_type = F_WRLCK}) &&
           (errno == EAGAIN || errno == EACCES);
}

berth_status brt_file_from_variable(const char *variable, FILE **file)
{
    const char *path = secure_getenv(variable);
    *file = NULL;
    if (!path || !*path) {
        return BERTH_OK;
    }
    first_writer = first_writer ? first_writer : getpid();
    *file = open_named(path, "ae");
    if (*file && renamed_writer != getpid() && is_regular(*file) &&
        (first_writer != getpid() || is_anothers(*file))) {
        fclose(*file);
        renamed_writer = getpid();
        *file = open_named(path, "ae");
    }
    if (!*file) {
        return brt_fail_errno();
    }
    berth_status status = is_regular(*file) ? brt_checked(ftruncate(fileno(*file), 0)) : BERTH_OK;
    if (status) {
        fclose(*file);
        *file = NULL;
    }
    return status;
}

FILE *brt_file_resume(const char *variable)
{
    const char *path = secure_getenv(variable);
    bool wrote = getpid() == first_writer || getpid() == renamed_writer;
    FILE *file = path && wrote ? open_named(path, "r+e") : NULL;
    if (file && is_anothers(file)) {
        fclose(file);
        return NULL;
    }
    return file;
}
