#include "process/context.h"

#include <stdlib.h>

BRT_THREAD_LOCAL_DEFINE(brt_context_pointer, brt_current_context)

void brt_context_release(berth_context *context)
{
    if (atomic_fetch_sub(&context->references, 1) == 1) {
        free(context);
    }
}

berth_context *berth_context_current(void)
{
    return *brt_current_context();
}

berth_context *berth_context_set_current(berth_context *context)
{
    berth_context *before = *brt_current_context();
    *brt_current_context() = context;
    return before;
}
