/* What berth still owes its peers when the process exits. */
#ifndef BRT_LINUX_GUEST_EXIT_H
#define BRT_LINUX_GUEST_EXIT_H

#include <stdbool.h>

/* Has exit and quick_exit wait for held sends, and for what layered streams have sent.
 * Gives false if they cannot be made to. */
bool brt_exit_hook(void);

#endif
