/* What the system gives this process. */
#include "base/sys.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- The CPU quota ----
 * For cgroup v1 and v2. A group is also bound by each
 * group above it, as far as they can be seen. */

static uint32_t tighter(uint32_t a, uint32_t b)
{
    return !a || (b && b < a) ? b : a;
}

static bool list_has(const char *list, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at++) {
        if ((at == list || at[-1] == ',') && (!at[size] || at[size] == ',')) {
            return true;
        }
    }
    return false;
}

/* Skips a line that does not fit, such as an overlay's mount. */
static bool read_line(FILE *file, char line[PATH_MAX])
{
    for (bool whole = true; fgets(line, PATH_MAX, file);) {
        char *end = strchr(line, '\n');
        if (whole && (end || feof(file))) {
            line[strcspn(line, "\n")] = '\0';
            return true;
        }
        whole = end;
    }
    return false;
}

/* A file's first two numbers. Each is 0 if it is missing or "max". */
static void read_numbers(const char *folder, const char *name, long long numbers[2])
{
    char text[PATH_MAX];
    numbers[0] = numbers[1] = 0;
    bool fits = snprintf(text, sizeof text, "%s/%s", folder, name) < (int)sizeof text;
    FILE *file = fits ? fopen(text, "re") : NULL;
    if (!file) {
        return;
    }
    if (read_line(file, text)) {
        char *rest;
        numbers[0] = strtoll(text, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    fclose(file);
}

static uint32_t quota_in(const char *folder, bool unified)
{
    long long quota[2];
    read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (!unified && quota[0] > 0) {
        long long period[2];
        read_numbers(folder, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    if (quota[0] <= 0 || quota[1] <= 0) {
        return 0;
    }
    long long cpus = (quota[0] - 1) / quota[1] + 1;
    return cpus < UINT32_MAX ? (uint32_t)cpus : UINT32_MAX;
}

/* `point` shows the hierarchy from the group `root` down. */
static uint32_t quota_under(const char *point, const char *root, const char *group, bool unified)
{
    size_t shared = strcmp(root, "/") != 0 ? strlen(root) : 0;
    char folder[PATH_MAX];
    if (strncmp(group, root, shared) != 0 || (group[shared] && group[shared] != '/') ||
        strncmp(group + shared, "/../", 4) == 0 ||
        snprintf(folder, sizeof folder, "%s%s", point, group + shared) >= (int)sizeof folder) {
        return 0;
    }
    uint32_t quota = quota_in(folder, unified);
    for (char *slash; (slash = strrchr(folder + strlen(point), '/'));) {
        *slash = '\0';
        quota = tighter(quota, quota_in(folder, unified));
    }
    return quota;
}

/* The kernel writes a space or a backslash in a path as three octal digits. */
static char *unescape(char *path)
{
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to =
            (char)(escaped ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0') : *from);
        from += escaped ? 4 : 1;
    }
    *to = '\0';
    return path;
}

/* A line is "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS". */
static uint32_t quota_by_mount(char *line, const char *group, bool unified)
{
    const char *type = strstr(line, unified ? " - cgroup2 " : " - cgroup ");
    if (!type || !(unified || list_has(strrchr(type, ' ') + 1, "cpu"))) {
        return 0;
    }
    char *fields[5];
    for (size_t i = 0; i < 5; i++) {
        fields[i] = strsep(&line, " ");
    }
    return line ? quota_under(unescape(fields[4]), unescape(fields[3]), group, unified) : 0;
}

static uint32_t quota_of(const char *group, bool unified)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    if (!mounts) {
        return 0;
    }
    uint32_t quota = 0;
    for (char line[PATH_MAX]; read_line(mounts, line);) {
        quota = tighter(quota, quota_by_mount(line, group, unified));
    }
    fclose(mounts);
    return quota;
}

/* A line is "ID:CONTROLLERS:GROUP", with no controllers in v2. */
uint32_t brt_cpu_quota(void)
{
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups) {
        return 0;
    }
    uint32_t quota = 0;
    for (char line[PATH_MAX]; read_line(groups, line);) {
        char *group = line;
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (group && (!*controllers || list_has(controllers, "cpu"))) {
            quota = tighter(quota, quota_of(group, !*controllers));
        }
    }
    fclose(groups);
    return quota;
}

/* ---- Symbols, sanitizers and the trace file ----
 * What berth needs to know of the process: its symbols, its sanitizer, and its environment. */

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
