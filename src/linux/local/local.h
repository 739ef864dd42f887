/* Local streams. */
#ifndef BRT_LINUX_LOCAL_LOCAL_H
#define BRT_LINUX_LOCAL_LOCAL_H

#include <berth.h>

/* Closes a listener's descriptor, which may be -1, and removes the file that it made, unless that
 * is another's by now or a forked child still listens on it. */
void brt_local_close(berth_handle *listener, int descriptor);

/* In a process that is about to fork. */
void brt_local_forking(void);

bool brt_has_plain_name(int socket);

#endif
