/* Tickets at rest: their ids and modifiers. */
#include "objects/op.h"

#define ID_BLOCK 4096

const brt_provider brt_no_provider = {.name = ""};

BRT_THREAD_LOCAL_DEFINE(brt_id_block, brt_own_ids)

void brt_ids_refill(brt_id_block *ids)
{
    static _Atomic uint64_t given;
    *ids = (brt_id_block){atomic_fetch_add(&given, ID_BLOCK) + 1, ID_BLOCK};
}

static brt_op *op_if_free(berth_ticket *ticket)
{
    brt_op *op = brt_op_of(ticket);
    return op && (atomic_load(&op->word) & BRT_STATE_MASK) == BRT_FREE ? op : NULL;
}

static inline void init(berth_ticket *ticket, berth_callback *callback, bool is_private)
{
    if (ticket) {
        brt_op *op = brt_op_of(ticket);
        op->callback = callback;
        op->is_private = is_private;
        op->provider = 0;
        op->flags = 0;
        atomic_store_explicit(&op->word, BRT_FREE, memory_order_release); /* as brt_op_free */
    }
}

void berth_ticket_init(berth_ticket *ticket, berth_callback *callback)
{
    init(ticket, callback, false);
}

void berth_ticket_init_private(berth_ticket *ticket, berth_callback *callback)
{
    init(ticket, callback, true);
}

/* The acquire pairs with brt_op_free. */
bool berth_ticket_started(const berth_ticket *ticket)
{
    const brt_op *op = (const brt_op *)(const void *)ticket;
    return op && ((atomic_load_explicit(&op->word, memory_order_acquire) & BRT_STATE_MASK) ||
                  op->provider);
}

berth_id berth_ticket_id(const berth_ticket *ticket)
{
    if (!ticket) {
        return 0;
    }
    brt_op_prefetch(ticket); /* a cancel usually follows */
    uint64_t word = atomic_load(&((const brt_op *)(const void *)ticket)->word);
    return (word & BRT_STATE_MASK) == BRT_FREE ? 0 : word >> BRT_STATE_BITS;
}

berth_ticket *berth_with_callback(berth_ticket *ticket, berth_callback *callback)
{
    brt_op *op = op_if_free(ticket);
    if (op) {
        op->callback = callback;
    }
    return ticket;
}

berth_ticket *berth_with_deadline(berth_ticket *ticket, berth_time deadline)
{
    brt_op *op = op_if_free(ticket);
    if (op && deadline < (op->flags & BRT_HAS_DEADLINE ? op->timer.when : BERTH_FOREVER)) {
        op->flags |= BRT_HAS_DEADLINE;
        op->timer.when = deadline;
    }
    return ticket;
}

berth_ticket *berth_with_timeout(berth_ticket *ticket, berth_time timeout)
{
    return berth_with_deadline(ticket, brt_deadline_after(timeout));
}

berth_ticket *berth_with_id(berth_ticket *ticket, berth_id *id)
{
    brt_op *op = op_if_free(ticket);
    if (op && !brt_op_id(op)) {
        brt_store_relaxed(&op->word, brt_id_new() << BRT_STATE_BITS);
    }
    if (id) {
        *id = op ? brt_op_id(op) : 0;
    }
    return ticket;
}

berth_ticket *berth_with_owner(berth_ticket *ticket, berth_handle *owner)
{
    brt_op *op = op_if_free(ticket);
    if (op && owner) {
        op->flags |= BRT_HAS_OWNER;
        op->owner = owner;
    }
    return ticket;
}

berth_ticket *berth_with_inline(berth_ticket *ticket, berth_completion *result)
{
    brt_op *op = op_if_free(ticket);
    if (op && result) {
        op->flags |= BRT_WANTS_INLINE;
        op->inline_result = result;
    }
    return ticket;
}
