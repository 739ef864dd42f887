/* Standing in for a system function in this program, whose copy of berth is linked statically: to
 * count its calls, or to give answers that the system at hand would not. */
#ifndef TEST_SUBSTITUTE_H
#define TEST_SUBSTITUTE_H

/* Sends the program's calls of the imported `function` to `substitute`, and stores the real one in
 * the pointer `original`. Use it before any thread is made. */
#define SUBSTITUTE(function, substitute, original)                                                 \
    substitute_import(#function, (void (*)(void))(substitute), &(original))

void substitute_import(const char *name, void (*substitute)(void), void *original);

/* Makes the ports that are created from now on keep to their concurrency value: concurrency.c. */
void model_concurrency_limit(void);

#endif
