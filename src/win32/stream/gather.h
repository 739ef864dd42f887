/* Gathering a stream's sends into one call.
 *
 * A cancel of a pending call would cut every send in it, and lose their counts. So gathered
 * sends go in a call that does not wait, and what has to wait is one send's overlapped call. */
#ifndef BRT_STREAM_GATHER_H
#define BRT_STREAM_GATHER_H

#include "io/system.h"

/* Makes a send's step together with those behind it. Gives false if it is to go alone. */
bool brt_gather_begin(brt_op *op, brt_result *result);

#endif
