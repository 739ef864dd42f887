/* Standing in for the disk's side of a flush. */
#ifndef TEST_DISK_HOOK_H
#define TEST_DISK_HOOK_H

#include <stdbool.h>

/* From now on `hook` runs in place of the system's flush, on the thread that makes it. It gives
 * false for an input/output error. Call this before any thread is made. */
void flushes_hook(bool (*hook)(bool of_data));

#endif
