/* Helper threads, which make the calls on a stream that the port cannot serve. */
#ifndef BRT_STREAM_HELPER_THREAD_H
#define BRT_STREAM_HELPER_THREAD_H

#include "iocp/device.h"

/* What a helper needs to know of its object. */
typedef struct brt_stream_traits {
    bool synchronous, two_way, pipe, serial, socket;
} brt_stream_traits;

DWORD brt_helpers_open(berth_handle *stream, brt_stream_traits traits);
void brt_helpers_close(brt_helpers *helpers);

/* Makes a console give and take UTF-8. It must not have had a step. */
void brt_helpers_use_utf8(berth_handle *console);

/* A receive's or a send's `begin`, for a buffer of 1 to MAXDWORD bytes; and its cancel, which
 * gives true if no report will follow. */
brt_result brt_helper_begin(brt_op *op, berth_buffer buffer);
bool brt_helper_cancel(brt_op *op);

/* Repeats the cancels that have not taken effect, and gives false if there were any. */
bool brt_helpers_retry(brt_iocp *iocp);

#endif
