/* One-line messages on the standard error. */
#include "internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *example_program = "berth";

/* One fprintf, so that the lines of several threads do not mix. */
static void print_line(const char *format, va_list arguments, const char *separator,
                       const char *ending)
{
    char text[2 * BERTH_PATH_MAX + 100];
    (void)vsnprintf(text, sizeof text, format, arguments);
    (void)fprintf(stderr, "%s: %s%s%s\n", example_program, text, separator, ending);
    (void)fflush(stderr);
}

static _Noreturn void quit(int code)
{
    berth_service_stopped(code);
    exit(code);
}

bool example_warn(berth_status status, const char *what, ...)
{
    if (status == BERTH_OK)
        return false;
    va_list arguments;
    va_start(arguments, what);
    print_line(what, arguments, ": ", berth_status_message(status));
    va_end(arguments);
    return true;
}

void example_check(berth_status status, const char *what, ...)
{
    if (status == BERTH_OK)
        return;
    va_list arguments;
    va_start(arguments, what);
    print_line(what, arguments, ": ", berth_status_message(status));
    va_end(arguments);
    quit(1);
}

void example_usage_error(const char *problem, ...)
{
    va_list arguments;
    va_start(arguments, problem);
    print_line(problem, arguments, " ", "(try --help)");
    va_end(arguments);
    quit(2);
}
