/* The command line: "--name value", "--name=value", "--flag", positional ones, "--" and "--help".
 */
#include "internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const *example_command;

static bool is_named(const example_option *option)
{
    return option->usage[0] == '-';
}

static bool is_command(const example_option *option)
{
    return strncmp(option->usage, "-- ", 3) == 0;
}

static bool is_missing(const example_option *option)
{
    return option->text && !*option->text;
}

static _Noreturn void show_help(const char *summary, const example_option *options)
{
    printf("usage: %s", example_program);
    for (const example_option *option = options; option->usage; option++)
        printf(is_missing(option) ? " %s" : " [%s]", option->usage);
    printf("\n\n%s\n\n", summary);
    for (const example_option *option = options; option->usage; option++)
        printf("  %-20s %s\n", option->usage, option->help);
    printf("  %-20s %s\n", "--help", "show this text");
    exit(0);
}

bool example_number(const char *text, uint32_t min, uint32_t max, uint32_t *number)
{
    if (!*text || text[strspn(text, "0123456789")])
        return false;
    unsigned long long value = strtoull(text, NULL, 10);
    if (value < min || value > max)
        return false;
    *number = (uint32_t)value;
    return true;
}

static void store(const example_option *option, const char *value)
{
    if (option->text)
        *option->text = value;
    else if (!example_number(value, option->min, option->max, option->number))
        example_usage_error("%s must be a number from %" PRIu32 " to %" PRIu32 ", not '%s'",
                            option->usage, option->min, option->max, value);
}

/* Returns how many further arguments the option took. */
static int take_named(const example_option *options, const char *argument, const char *next)
{
    size_t length = strcspn(argument, "=");
    for (const example_option *option = options; option->usage; option++) {
        if (is_command(option) || strcspn(option->usage, " ") != length ||
            strncmp(option->usage, argument, length) != 0)
            continue;
        bool joined = argument[length] == '=';
        if (!option->usage[length]) {
            if (joined)
                example_usage_error("%s takes no value", option->usage);
            *option->number = 1;
            return 0;
        }
        if (!joined && !next)
            example_usage_error("%s needs a value", argument);
        store(option, joined ? argument + length + 1 : next);
        return joined ? 0 : 1;
    }
    example_usage_error("unknown option '%s'", argument);
}

/* Returns the row from which to look for the next positional argument. */
static const example_option *take_positional(const example_option *option, const char *argument)
{
    while (option->usage && is_named(option))
        option++;
    if (!option->usage)
        example_usage_error("unexpected argument '%s'", argument);
    store(option, argument);
    return option + 1;
}

static void take_command(const example_option *option, char **rest)
{
    while (option->usage && !is_command(option))
        option++;
    if (option->usage) {
        example_command = (const char *const *)rest;
        *option->text = rest[0];
    }
}

const char *example_parse(const char *program, const char *summary, const example_option *options,
                          int argc, char **argv)
{
    example_program = program;
    example_check(example_use_utf8(&argc, &argv), "cannot read the command line");
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--help") == 0)
            show_help(summary, options);

    const example_option *positional = options;
    bool options_ended = false;
    for (int i = 1; i < argc && !example_command; i++) {
        if (options_ended || argv[i][0] != '-') {
            positional = take_positional(positional, argv[i]);
        } else if (strcmp(argv[i], "--") == 0) {
            options_ended = true;
            take_command(options, argv + i + 1);
        } else {
            i += take_named(options, argv[i], argv[i + 1]);
        }
    }
    for (const example_option *option = options; option->usage; option++)
        if (is_missing(option))
            example_usage_error("missing %s", option->usage);
    return argv[0];
}
