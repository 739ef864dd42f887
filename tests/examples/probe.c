/* probe.exe BEHAVIOUR: for scripts. Prints "present", or why a test that needs it is skipped. */
#include "probes.h"

#include <stdio.h>
#include <string.h>

/* check.c refers to it, and no probe skips. */
void cr_skip_test(const char *format, ...)
{
    FAIL("%s", format);
}

int main(int argc, char **argv)
{
    for (enum behaviour each = 0; argc == 2 && each < BEHAVIOURS; each++) {
        if (!strcmp(argv[1], behaviour_name(each))) {
            const char *lack = lack_of(each);
            return fputs(lack ? lack : "present", stdout) < 0;
        }
    }
    FAIL("give the name of one behaviour in probes.h");
}
