#include "puppet.h"

#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

const int puppet_stop_signal = SIGTERM;

static char *own_path;

char **puppet_arguments(char **given)
{
    own_path = given[0];
    return given;
}

const char *puppet_variable(const char *name)
{
    return getenv(name);
}

const char *puppet_directory(void)
{
    static char path[PATH_MAX];
    return getcwd(path, sizeof path) ? path : "";
}

bool puppet_start_sleeper(void)
{
    char action[] = "sleep";
    pid_t child;
    return !posix_spawn(&child, own_path, NULL, NULL, (char *[]){own_path, action, NULL}, environ);
}

bool puppet_has_pipe(unsigned long value)
{
    struct stat about;
    return !fstat((int)value, &about) && S_ISFIFO(about.st_mode);
}

bool puppet_write(int descriptor, const char *text)
{
    return write(descriptor, text, strlen(text)) > 0;
}

double puppet_processor_time(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

void puppet_sleep(unsigned seconds)
{
    sleep(seconds);
}
