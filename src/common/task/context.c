/* Making and destroying contexts, and those of the program's own. */
#include "task/record.h"

#include <stdlib.h>

berth_context *brt_context_new(size_t size, berth_schedule_callback *schedule, bool exclusive)
{
    berth_context *context = calloc(1, size);
    if (context) {
        atomic_init(&context->references, 1);
        context->schedule = schedule;
        context->key = context;
        context->exclusive = exclusive;
    }
    return context;
}

berth_status berth_context_create(const berth_context_options *options, berth_context **context)
{
    if (context) {
        *context = NULL;
    }
    berth_context_options known;
    if (!context || !options || brt_options_read(options, &known, sizeof known) ||
        !known.schedule) {
        return BERTH_INVALID_ARGUMENT;
    }
    *context = brt_context_new(sizeof **context, known.schedule, known.exclusive);
    if (!*context) {
        return BERTH_NO_MEMORY;
    }
    (*context)->key = known.key;
    return BERTH_OK;
}

berth_status berth_context_destroy(berth_context *context)
{
    if (!context) {
        return BERTH_OK;
    }
    berth_status status = brt_context_is_pumped(context) ? brt_pumped_finish(context) : BERTH_OK;
    if (status == BERTH_OK) {
        brt_context_release(context);
    }
    return status;
}
