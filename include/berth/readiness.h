/* A callback for as long as a foreign object is ready, which is what libraries such as libcurl and
 * c-ares ask of an event loop. It is built on berth_foreign_open, and its callbacks run on the
 * threads that serve the port.
 *
 * Set and close one only in its serial context, or while no thread serves the port. */
#ifndef BERTH_READINESS_H
#define BERTH_READINESS_H

#include "handle.h"

/* The events, as bits. */
enum { BERTH_READABLE = 1, BERTH_WRITABLE = 2 };

/* Opaque: one foreign object, and the events that are wanted of it. */
typedef struct berth_readiness berth_readiness;

/* `event` is one of those that are set now. After a failure, such as BERTH_CANCELLED at a shutdown,
 * it is not waited for until it is set again. */
typedef void berth_readiness_callback(void *key, berth_native native, uint32_t event,
                                      berth_status status);

/* Callbacks will run in the serial context of `with`. No event is set at first. berth_port_destroy
 * frees one that is left open. Any thread.
 * Gives the statuses of berth_foreign_open and berth_handle_serialize. */
BERTH_API berth_status berth_readiness_open(berth_handle *with, berth_native native,
                                            berth_readiness_callback *callback, void *key,
                                            berth_readiness **opened);

/* Replaces the set of events, which may be empty. On Windows, a signal that a handle gave just
 * as BERTH_READABLE was taken out is reported when that is set again. Gives the statuses of a
 * starting call. */
BERTH_API berth_status berth_readiness_set(berth_readiness *readiness, uint32_t events);

/* No callback follows. The object may be closed before or after. A null `readiness` is ignored. */
BERTH_API void berth_readiness_close(berth_readiness *readiness);

#endif
