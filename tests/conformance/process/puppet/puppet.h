/* What berth-puppet needs of each system. All text is UTF-8. */
#ifndef PUPPET_H
#define PUPPET_H

#include <stdbool.h>

/* Makes the standard streams binary, and gives the arguments. */
char **puppet_arguments(char **given);

/* Or null. */
const char *puppet_variable(const char *name);

const char *puppet_directory(void);

/* Starts `berth-puppet sleep`, with these standard streams, by the system's own means. */
bool puppet_start_sleeper(void);

/* The signal that berth_process_stop sends. */
extern const int puppet_stop_signal;

/* Whether a descriptor or handle with that value is an open pipe. */
bool puppet_has_pipe(unsigned long value);

/* Writes to one of the C library's descriptors. */
bool puppet_write(int descriptor, const char *text);

/* In seconds, so far. */
double puppet_processor_time(void);

void puppet_sleep(unsigned seconds);

#endif
