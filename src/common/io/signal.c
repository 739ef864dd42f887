/* Waiting for signals. A port has one interest for each signal, and one for requests to stop, which
 * stands for several.
 *
 * Locks are taken in this order: `hooks.lock` -> the registry -> a home -> an interest's queue. */
#include "io/signal.h"

#include "core/core.h"

#include <string.h>

/* Every other interest has its signal's number. */
#define STOP 0
#define INTERESTS (BERTH_SIGNAL_MAX + 1)

/* Windows has no such signal, and refuses it only to be like Linux. */
#define LINUX_SIGSTOP 19

typedef struct interest {
    brt_wait_queue waiters; /* its lock guards the rest */
    brt_signal_set wanted;  /* changed with `hooks.lock` held too */
    bool kept;              /* a signal came while none waited */
} interest;

typedef struct signals_part {
    brt_part part;
    interest interests[INTERESTS];
} signals_part;

typedef struct wait_args {
    int which;
} wait_args;

BRT_KEYED_ARGS(wait_args, args_of);

static struct {
    brt_lock lock;
    size_t users[BERTH_SIGNAL_MAX + 1];
    bool stop_ordered;
} hooks;

void brt_signals_forked(void)
{
    memset(&hooks, 0, sizeof hooks);
}

/* If the launcher set Ctrl-C to be ignored, it is no request for this process to stop. */
static brt_signal_set signals_of(int which)
{
    if (which != STOP) {
        return BRT_SIGNAL_BIT(which);
    }
    return brt_stop_signals &
           ~(brt_program_ignores(BERTH_SIGINT) ? BRT_SIGNAL_BIT(BERTH_SIGINT) : 0);
}

static void unhook_below(brt_signal_set signals, int end)
{
    for (int number = 1; number < end; number++) {
        if ((signals & BRT_SIGNAL_BIT(number)) && !--hooks.users[number]) {
            brt_signal_unhook(number);
        }
    }
}

static berth_status hook(brt_signal_set signals)
{
    for (int number = 1; number <= BERTH_SIGNAL_MAX; number++) {
        if (!(signals & BRT_SIGNAL_BIT(number))) {
            continue;
        }
        berth_status status = hooks.users[number] ? BERTH_OK : brt_signal_hook(number);
        if (status) {
            unhook_below(signals, number);
            return status;
        }
        hooks.users[number]++;
    }
    return BERTH_OK;
}

/* With the queue's lock held. It ends only as many as waited at first: a handler may ask again at
 * once, for the next signal. Gives whether it ended any. */
static bool end_waits(brt_wait_queue *waiters, berth_status status)
{
    size_t count = 0;
    BRT_LIST_EACH (link, &waiters->ops) {
        count++;
    }
    bool ended = false;
    for (brt_op *op; count && (op = brt_wait_queue_shift(waiters)); count--) {
        brt_home *home = brt_load_relaxed(&op->home);
        brt_lock_drop(&waiters->lock);
        op->status = (uint8_t)status;
        op->done = status ? 0 : (uint64_t)args_of(op)->which;
        brt_op_conclude(op);
        brt_lock_drop(&home->lock);
        brt_lock_take(&waiters->lock);
        ended = true;
    }
    return ended;
}

static void set_wanted(interest *self, brt_signal_set wanted)
{
    brt_lock_take(&self->waiters.lock);
    self->wanted = wanted;
    self->kept = hooks.stop_ordered && (wanted & BRT_SIGNAL_BIT(BERTH_SIGTERM));
    if (!wanted) {
        end_waits(&self->waiters, BERTH_CANCELLED);
    }
    brt_lock_drop(&self->waiters.lock);
}

static void release(signals_part *self, int which)
{
    brt_lock_take(&hooks.lock);
    if (self->interests[which].wanted) {
        unhook_below(self->interests[which].wanted, BERTH_SIGNAL_MAX + 1);
        set_wanted(&self->interests[which], 0);
    }
    brt_lock_drop(&hooks.lock);
}

static void close_part(brt_part *part)
{
    for (int which = 0; which < INTERESTS; which++) {
        release((signals_part *)(void *)part, which);
    }
}

static const brt_part_type part_type = {sizeof(signals_part), close_part};

/* The interest is registered before the hook is installed, or the first signal could be lost. */
static berth_status want(berth_port *port, int which)
{
    signals_part *self = brt_part_need(port, &part_type);
    if (!self) {
        return BERTH_NO_MEMORY;
    }
    berth_status status = BERTH_OK;
    brt_lock_take(&hooks.lock);
    if (!self->interests[which].wanted) {
        set_wanted(&self->interests[which], signals_of(which));
        status = hook(self->interests[which].wanted);
        if (status) {
            set_wanted(&self->interests[which], 0);
        }
    }
    brt_lock_drop(&hooks.lock);
    return status;
}

static interest *interest_of(const brt_op *op)
{
    signals_part *self = brt_part_find(brt_op_port(op), &part_type);
    return &self->interests[args_of(op)->which];
}

/* Another thread may have released the signal since `want`. */
static brt_next start(brt_op *op)
{
    interest *self = interest_of(op);
    brt_next next = BRT_OVER;
    brt_lock_take(&self->waiters.lock);
    if (!self->wanted) {
        brt_op_end(op, BERTH_CANCELLED, 0);
    } else if (self->kept) {
        self->kept = false;
        op->done = (uint64_t)args_of(op)->which;
    } else {
        brt_wait_queue_add(&self->waiters, op);
        next = BRT_UNDER_WAY;
    }
    brt_lock_drop(&self->waiters.lock);
    return next;
}

static bool withdraw(brt_op *op)
{
    brt_wait_queue_remove(&interest_of(op)->waiters, op);
    return true;
}

static const brt_provider signal_provider = {
    .name = "signal_wait", .start = start, .withdraw = withdraw};
static const brt_provider stop_provider = {
    .name = "stop_requested", .start = start, .withdraw = withdraw};

static berth_status start_wait(berth_port *port, brt_op *op, void *key, int which,
                               berth_status refusal)
{
    args_of(op)->which = which;
    bool usable = !refusal && !brt_port_check(port) && !brt_port_refuses(port);
    return brt_start_on_port(port, op, key, usable ? want(port, which) : refusal);
}

static berth_status check_catchable(int number)
{
    return brt_unless(number >= 1 && number <= BERTH_SIGNAL_MAX && number != BERTH_SIGKILL &&
                      number != LINUX_SIGSTOP);
}

berth_status berth_signal_wait(berth_port *port, berth_ticket *ticket, void *key, int number)
{
    berth_status status = brt_op_claim(ticket, &signal_provider);
    return status ? status
                  : start_wait(port, brt_op_of(ticket), key, number, check_catchable(number));
}

berth_status berth_stop_requested(berth_port *port, berth_ticket *ticket, void *key)
{
    berth_status status = brt_op_claim(ticket, &stop_provider);
    return status ? status : start_wait(port, brt_op_of(ticket), key, STOP, BERTH_OK);
}

berth_status berth_signal_release(berth_port *port, int number)
{
    berth_status status = brt_port_check(port);
    status = status ? status : check_catchable(number);
    signals_part *self = status ? NULL : brt_part_find(port, &part_type);
    if (self) {
        brt_worker *worker = brt_port_ref(port);
        release(self, number);
        brt_port_unref(port, worker);
    }
    return status;
}

static void tell(interest *self, int number)
{
    brt_lock_take(&self->waiters.lock);
    if (self->wanted & BRT_SIGNAL_BIT(number)) {
        bool told = end_waits(&self->waiters, BERTH_OK);
        self->kept = self->wanted && !told;
    }
    brt_lock_drop(&self->waiters.lock);
}

static void tell_port(berth_port *port, void *argument)
{
    int number = *(const int *)argument;
    signals_part *self = brt_part_find(port, &part_type);
    if (self) {
        tell(&self->interests[number], number);
        tell(&self->interests[STOP], number);
    }
}

void brt_signal_raised(int number)
{
    brt_registry_each(tell_port, &number);
}

void brt_stop_ordered(void)
{
    brt_lock_take(&hooks.lock);
    hooks.stop_ordered = true;
    brt_signal_raised(BERTH_SIGTERM);
    brt_lock_drop(&hooks.lock);
}
