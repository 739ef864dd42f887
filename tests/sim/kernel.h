/* The simulated kernel, and the backend on top of it. Each seed has one of two personalities:
 *
 *   Windows   results and finished operations share one queue; a thread that blocks is replaced at
 *             once; a cancel never withdraws a step; a send cut short may have no count
 *   Linux     workers or the watcher reap results; only the watcher replaces a thread; each lane
 *             has a timer wheel; steps die with the thread that started them; files may block;
 *             held steps may be made in batches; a replaced thread that wakes counts again */
#ifndef SIM_KERNEL_H
#define SIM_KERNEL_H

#include "ledger.h"

/* natives.c: native handles, which are never reused. */

extern const brt_sync_calls sim_natives;

berth_native sim_native_open(void);
void sim_native_close(berth_native native);
bool sim_native_is_open(berth_native native);

/* Counts the steps in flight on one: `change` is 1 or -1. */
void sim_native_use(berth_native native, int change);
void sim_natives_end(void);

/* effects.c: what a step does when it happens, and when a cancel reaches it first. */

brt_result sim_step_happens(brt_op *op);
brt_result sim_send_happens(const berth_handle *line, berth_buffer bytes); /* with no operation */
/* For a send with its home locked, or an append on a file thread. */
brt_result sim_gathered_step_happens(brt_op *op);
brt_result sim_step_is_cut(brt_op *op);
void sim_effects_begin(void);

/* kernel.c: when steps happen. */

void sim_kernel_begin(void);
void sim_kernel_end(void);
bool sim_kernel_has(const sim_record *record);
bool sim_kernel_joins_batch(brt_op *op);
void sim_kernel_make_batch(brt_op **ops, brt_result *results, size_t count);

/* backend.c: queues and threads. */

void sim_backend_report(brt_op *op, brt_result result);

#endif
