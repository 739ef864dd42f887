/* A relay's fast path: splice, by way of a pipe. */
#ifndef BRT_LINUX_STREAM_SPLICE_H
#define BRT_LINUX_STREAM_SPLICE_H

#include "io/relay/relay.h"

extern const brt_splicer brt_pipe_splicer;

#endif
