/* A watch that polls has no route or inbox. Each *look* describes all that the watch covers, and
 * the differences from the one before are its changes. */
#ifndef BRT_IO_WATCH_POLL_H
#define BRT_IO_WATCH_POLL_H

#include "io/watch/route.h"

/* These may wait for the disk. Failures, here and below, go through brt_fail. */

/* Takes the first look, or another. After a failure the last one still stands. */
berth_status brt_poll_update(brt_watch *watch);
void brt_poll_free(brt_watch *watch);

/* The rest are the system's. */

berth_status brt_path_describe(const char *path, bool follows, berth_file_info *info);

/* Calls `visit` with each name in a directory, but for "." and "..", until it fails. */
typedef berth_status brt_name_visitor(void *context, const char *name);
berth_status brt_path_list(const char *path, brt_name_visitor *visit, void *context);

/* As in berth_file_info. */
int64_t brt_file_time_now(void);

#endif
