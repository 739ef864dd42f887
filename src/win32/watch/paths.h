/* Windows' paths and names, as a watch needs them: in UTF-8, with '/' between names. */
#ifndef BRT_WATCH_PATHS_H
#define BRT_WATCH_PATHS_H

#include "io/watch/route.h"
#include "sys/platform.h"

#define BRT_NT_DELETE_PENDING ((NTSTATUS)0xC0000056)

/* brt_checked, straight after a call on a path. What is being removed counts as not found. */
berth_status brt_path_failure(DWORD code);

/* Replaces the 8.3 names in `path`, which is relative to `directory`, and whose last name may be
 * `gone`. Gives false if it cannot. */
bool brt_lengthen_names(HANDLE directory, char path[BRT_PATH_SIZE], bool gone);

#endif
