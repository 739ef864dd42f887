/* berth-puppet ACTION [ARG...]: the child that tests run. It does not use berth. */
#include "puppet.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIFETIME 120 /* seconds, in case a test fails to end it */
#define MISUSED 99

static void on_stop(int number)
{
    (void)number;
    _Exit(7);
}

static int say(const char *text)
{
    return fputs(text, stdout) < 0 || fflush(stdout);
}

static int sleep_when_ready(void)
{
    say("ready\n");
    puppet_sleep(LIFETIME);
    return MISUSED;
}

static int show(char **texts, bool as_variables)
{
    for (; *texts; texts++) {
        const char *text = as_variables ? puppet_variable(*texts) : *texts;
        printf("[%s]", text ? text : "unset");
    }
    return 0;
}

static int copy_input(void)
{
    char data[4096];
    for (size_t size; (size = fread(data, 1, sizeof data, stdin));) {
        if (fwrite(data, 1, size, stdout) != size)
            return 1;
    }
    return ferror(stdin);
}

/* Touches so many MiB, and computes for a tenth of a second. */
static int use_resources(size_t mebibytes)
{
    volatile char *memory = malloc(mebibytes << 20);
    for (size_t at = 0; memory && at < mebibytes << 20; at += 1024)
        memory[at] = 1;
    while (puppet_processor_time() < 0.1) {
    }
    free((void *)memory);
    return 0;
}

/* Writes its own number to each descriptor. */
static int greet(char **numbers)
{
    for (; *numbers; numbers++) {
        if (!puppet_write((int)strtol(*numbers, NULL, 10), *numbers))
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    argv = puppet_arguments(argv);
    const char *action = argc > 1 ? argv[1] : "";
    unsigned long number = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    if (!strcmp(action, "arguments") || !strcmp(action, "variables"))
        return show(argv + 2, !strcmp(action, "variables"));
    if (!strcmp(action, "name"))
        return say(argv[0]);
    if (!strcmp(action, "directory"))
        return say(puppet_directory());
    if (!strcmp(action, "copy"))
        return copy_input();
    if (!strcmp(action, "both"))
        return say("out") || fputs("err", stderr) < 0;
    if (!strcmp(action, "exit"))
        return (int)number;
    if (!strcmp(action, "has-pipe"))
        return puppet_has_pipe(number);
    if (!strcmp(action, "has-named-pipe"))
        return puppet_has_pipe(strtoul(puppet_variable("PIPE"), NULL, 10));
    if (!strcmp(action, "greet"))
        return greet(argv + 2);
    if (!strcmp(action, "use"))
        return use_resources(number);
    if (!strcmp(action, "sleep"))
        return sleep_when_ready();
    if (!strcmp(action, "polite"))
        return signal(puppet_stop_signal, on_stop) == SIG_ERR || sleep_when_ready();
    if (!strcmp(action, "parent"))
        return !puppet_start_sleeper() || sleep_when_ready();
    if (!strcmp(action, "abandon"))
        return !puppet_start_sleeper();
    return MISUSED;
}
