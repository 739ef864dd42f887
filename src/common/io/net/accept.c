#include "io/net/accept.h"

/* So that a server which accepts again at once does not spin while an error lasts. */
#define ERROR_PAUSE (50 * BERTH_MILLISECOND)

static brt_next advance(brt_op *op, brt_result result)
{
    const brt_identity *listener = &brt_op_handle(op)->is;
    brt_identity is = listener->kind == BRT_HANDLE_TCP_LISTENER
                          ? (brt_identity){.kind = BRT_HANDLE_TCP, .family = listener->family}
                          : (brt_identity){.kind = BRT_HANDLE_LOCAL};
    result = brt_step_wrap(op, result, is, &brt_accept_args_of(op)->opened);
    if (brt_step_failed(result)) {
        op->native_error = result.native_error;
        return brt_op_pause(op, ERROR_PAUSE, (berth_status)result.status);
    }
    return brt_step_advance(op, result);
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = brt_accept_args_of(op)->opened;
}

static const brt_provider provider = {
    .name = "accept",
    .handles = BRT_ON(TCP_LISTENER) | BRT_ON(LOCAL_LISTENER),
    .queue = BRT_INBOUND,
    .traits = BRT_MAY_INLINE,
    BRT_SYSTEM_STEPS(brt_system_accept),
    .start = brt_step_start,
    .advance = advance,
    .describe = describe,
};

static const brt_provider overlapping_provider = {
    .name = "accept",
    .handles = BRT_ON(TCP_LISTENER),
    BRT_SYSTEM_STEPS(brt_system_accept),
    .start = brt_step_start,
    .advance = advance,
    .describe = describe,
};

berth_status berth_accept(berth_handle *listener, berth_ticket *ticket)
{
    bool overlaps = BRT_ACCEPTS_OVERLAP && listener && listener->is.kind == BRT_HANDLE_TCP_LISTENER;
    return brt_start_plain(listener, ticket, overlaps ? &overlapping_provider : &provider);
}
