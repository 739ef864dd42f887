/* The kinds of operation that are simulated.
 *
 * Any other kind needs nothing here. The linker is told to give the address 0 to the entries and
 * system functions that the simulation lacks, and a seed that reaches one fails. To simulate a
 * kind, give it a name and an entry in kinds.c, an effect in effects.c, and a call in starts.c. */
#ifndef SIM_KINDS_H
#define SIM_KINDS_H

#include "io/system.h"

typedef enum sim_kind {
    /* With no steps of the system's. */
    SIM_POST,
    SIM_TIMER,
    SIM_PEND,
    SIM_STOP,
    SIM_JOB,
    SIM_RESOLVE,
    SIM_DIAL,
    /* With an entry. */
    SIM_ACCEPT,
    SIM_CONNECT,
    SIM_LOCAL_CONNECT,
    SIM_RECV,
    SIM_RECV_POOLED,
    SIM_SEND,
    SIM_SEND_FILE,
    SIM_HALF_CLOSE,
    SIM_OPEN,
    SIM_READ,
    SIM_WRITE,
    SIM_APPEND,
    SIM_FLUSH,
    SIM_CLOSE
} sim_kind;

const char *sim_kind_name(sim_kind kind);

/* For an operation whose step has reached the system. */
sim_kind sim_kind_of(const brt_op *op);

static inline berth_native sim_native_of(const brt_op *op)
{
    return brt_load_relaxed(&brt_op_handle(op)->native);
}

#endif
