/* An operation on a stream whose steps are public starting calls on that same stream, so that it
 * works on every kind. It waits on the stream's unordered list, and each step is a child on a
 * ticket of berth's own. The stream's lock guards the record while the operation is pending.
 *
 * A child is started with that lock dropped. Meanwhile `launching` keeps the operation pending: a
 * cancel, or the child's completion, is only noted, and the thread that launches acts on it. */
#ifndef BRT_IO_BUFFERED_ERRAND_H
#define BRT_IO_BUFFERED_ERRAND_H

#include "objects/op.h"

typedef struct brt_errand {
    berth_ticket child;
    const struct brt_errand_kind *kind;
    berth_handle *stream;
    _Atomic(brt_op *) op; /* from its start until its delivery */
    bool launching, overtaken;
    struct brt_step_result {
        void *buffer;
        uint64_t bytes;
        berth_status status;
        int32_t native_error;
    } result; /* the last child's */
} brt_errand;

typedef struct brt_errand_kind {
    brt_provider provider; /* with BRT_ERRAND_STEPS */
    /* These two give true, with the operation's status and bytes set, if it is over: with no child,
     * or with the result of one. The stream is locked, except for an inline completion. */
    bool (*answer)(brt_errand *errand, brt_op *op);
    bool (*absorb)(brt_errand *errand, brt_op *op);
    /* Before the first child, with the stream locked. */
    void (*prepare)(brt_errand *errand);
    /* With no lock held. */
    berth_status (*launch)(brt_errand *errand, berth_ticket *child);
} brt_errand_kind;

typedef struct brt_errand_args {
    brt_errand *errand;
    bool *launches; /* the starting call's, and only used inside it */
    void *buffer;   /* for the completion */
} brt_errand_args;

BRT_ARGS(brt_errand_args, brt_errand_args_of);

brt_next brt_errand_step(brt_op *op);
bool brt_errand_withdraw(brt_op *op);
void brt_errand_describe(const brt_op *op, berth_completion *completion);
void brt_errand_delivered(brt_op *op);

#define BRT_ERRAND_STEPS                                                                           \
    .handles = BRT_ON_STREAMS | BRT_ON(LAYER), .start = brt_errand_step,                           \
    .withdraw = brt_errand_withdraw, .describe = brt_errand_describe,                              \
    .delivered = brt_errand_delivered, .memory = {BRT_IN_PLACE(brt_errand_args, errand)}

static inline bool brt_errand_busy(const brt_errand *errand)
{
    return atomic_load(&errand->op) != NULL;
}

/* The two halves of a starting call. After the first gives BERTH_OK, the record is the caller's to
 * fill in, and the second must follow. `errand` may be null. */
berth_status brt_errand_claim(brt_errand *errand, berth_ticket *ticket, const brt_errand_kind *kind,
                              bool valid);
berth_status brt_errand_start(brt_errand *errand, berth_ticket *ticket);

/* Gives the operation the failure of its child, unless that only follows from its own stop. */
void brt_errand_fail(const brt_errand *errand, brt_op *op);

#endif
