#include "port/fork.h"

#include "core/cancel.h"
#include "core/held.h"
#include "io/name/lookup.h"
#include "io/signal/signal.h"
#include "objects/worker.h"
#include "process/address_locks.h"
#include "process/claims.h"
#include "process/trace_buffer.h"

void brt_forked(void)
{
    brt_generation++;
    *brt_here() = (brt_local){0};
    brt_registry_forked();
    brt_signals_forked();
    brt_cancels_forked();
    brt_held_forked();
    brt_address_locks_forked();
    brt_claims_forked();
    brt_lookups_forked();
    brt_trace_forked();
}
