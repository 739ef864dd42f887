#include "child/environment.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH_IS "PATH="
#define PWD_IS "PWD="
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static char *next_entry(char *entry)
{
    return entry + strlen(entry) + 1;
}

void *brt_environment_copy(void)
{
    size_t size = 1;
    for (char **entry = environ; entry && *entry; entry++) {
        size += strlen(*entry) + 1;
    }
    char *copy = malloc(size);
    if (!copy) {
        return NULL;
    }
    char *end = copy;
    for (char **entry = environ; entry && *entry; entry++) {
        end = **entry ? stpcpy(end, *entry) + 1 : end;
    }
    *end = '\0';
    return copy;
}

static bool is_changed(const char *entry, char *const *changes)
{
    size_t length = strcspn(entry, "=");
    for (; *changes; changes++) {
        if (!strncmp(*changes, entry, length) && strcspn(*changes, "=") == length) {
            return true;
        }
    }
    return false;
}

/* Programs such as make take PWD on trust. One that is right is kept, with the links in it. Gives
 * the child's entry, which may be in `room`, or null if its directory has no name. */
static char *correct_pwd(char *entry, const brt_command *command, char *room)
{
    const char *directory = command->directory ? command->directory : ".";
    const char *said = entry + strlen(PWD_IS);
    struct stat about[2];
    if (*said == '/' && !stat(said, &about[0]) && !stat(directory, &about[1]) &&
        about[0].st_dev == about[1].st_dev && about[0].st_ino == about[1].st_ino) {
        return entry;
    }
    return realpath(directory, stpcpy(room, PWD_IS)) ? room : NULL;
}

char **brt_environment_of(const brt_command *command, char **id_digits)
{
    size_t count = command->change_count + 1;
    for (char *entry = command->environment; *entry; entry = next_entry(entry)) {
        count++;
    }
    size_t pwd_size = sizeof PWD_IS + PATH_MAX;
    size_t id_size = command->id_variable ? strlen(command->id_variable) + sizeof "=2147483647" : 0;
    char **entries = (char **)malloc(count * sizeof *entries + pwd_size + id_size);
    if (!entries) {
        return NULL;
    }
    char **end = entries;
    bool inherits = !(command->flags & BERTH_PROCESS_EMPTY_ENVIRONMENT);
    for (char *entry = command->environment; *entry; entry = next_entry(entry)) {
        if (inherits && !is_changed(entry, command->changes)) {
            bool is_pwd = !strncmp(entry, PWD_IS, strlen(PWD_IS));
            *end = is_pwd ? correct_pwd(entry, command, (char *)(entries + count)) : entry;
            end += *end != NULL;
        }
    }
    for (char **change = command->changes; *change; change++) {
        if (strchr(*change, '=') && !is_changed(*change, change + 1)) {
            *end++ = *change;
        }
    }
    if (command->id_variable) {
        *end = (char *)(entries + count) + pwd_size;
        *id_digits = stpcpy(stpcpy(*end++, command->id_variable), "=");
    }
    *end = NULL;
    return entries;
}

const char *brt_search_path(const brt_command *command, char *const *environment)
{
    size_t length = strlen(PATH_IS);
    for (; *environment; environment++) {
        if (!strncmp(*environment, PATH_IS, length)) {
            return *environment + length;
        }
    }
    for (char *entry = command->environment; *entry; entry = next_entry(entry)) {
        if (!strncmp(entry, PATH_IS, length)) {
            return entry + length;
        }
    }
    return DEFAULT_PATH;
}
