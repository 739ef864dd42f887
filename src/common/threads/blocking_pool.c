/* Each worker has its own queue of work, and a thread stays with one queue while no other has older
 * work. Results go back through the same queue: the first sends its ticket to the worker, and those
 * that come before the worker has taken that go with it. So busy workers and threads share no lock,
 * and no result waits for later work.
 *
 * The pool's lock comes before a queue's. It is taken only to call a thread, or as one goes idle:
 *
 *     idle -> called -> working -> idle
 *
 * A start fills its queue and then reads `may_call`. Whoever sets that then reads every queue's
 * `oldest`. Both are sequentially consistent, so no work is left while a thread could take it.
 * Threads are woken after the lock is dropped, so one that is called always waits for its event. */
#include "threads/threads.h"

#include "core/core.h"
#include "core/held.h"
#include "core/inner.h"

#include <stdlib.h>

/* The watcher sees only calls that block for milliseconds. This many keep a disk busy with shorter
 * ones. */
#define RUNNING_FILE_THREADS 8
#define DEFAULT_MAX_FILE_THREADS 64

/* Work is dated in ticks of about 0.26 ms. It may begin before work that is one tick older. */
#define TICK_BITS 18

/* The gap keeps two queues off one cache line. */
typedef struct brt_work_queue {
    char gap[BRT_CACHE_LINE];
    brt_lock lock;
    brt_list waiting;
    _Atomic uint64_t count;
    _Atomic uint64_t oldest; /* one more than the tick of the first that waits, or 0 if none does */
    brt_work *finished, *last_finished; /* while there are any, `ticket` is on its way */
    _Atomic uint32_t wheel;             /* of the worker that last added to it */
    brt_blocking_pool *pool;
    brt_submitter submitter;
    brt_parent parent;
    berth_ticket ticket;
} work_queue;

typedef struct pool_thread {
    brt_worker worker;
    brt_link idle_link;
    brt_event call;
    bool is_idle;
    bool has_probe;
    work_queue *queue;
    uint32_t horizon;        /* the last tick that it may take there without a look at the others */
    brt_work *finished;      /* from `queue`, and yet to go back there */
    work_queue *to_announce; /* or null */
} pool_thread;

#define WORK_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_work, link)
#define THREAD_OF(pointer) BERTH_CONTAINER_OF(pointer, pool_thread, idle_link)

static void thread_main(void *argument);

static bool runs_jobs(const brt_blocking_pool *pool)
{
    return pool->tier == BERTH_TIER_WORK;
}

/* ---- The queues ---- */

static uint32_t tick_now(const brt_blocking_pool *pool)
{
    return pool->queue_count > 1 ? (uint32_t)(berth_now() >> TICK_BITS) : 0;
}

/* With the queue locked, after a change to `waiting`. */
static void note_waiting(work_queue *queue, int change)
{
    brt_store_relaxed(&queue->count, brt_load_relaxed(&queue->count) + (uint64_t)change);
    uint64_t oldest = queue->waiting.first ? (uint64_t)WORK_OF(queue->waiting.first)->tick + 1 : 0;
    if (oldest != brt_load_relaxed(&queue->oldest)) {
        atomic_store(&queue->oldest, oldest);
    }
}

uint64_t brt_blocking_queued(const brt_blocking_pool *pool)
{
    uint64_t count = 0;
    for (const work_queue *queue = pool->queues; queue < pool->queues + pool->queue_count;
         queue++) {
        count += atomic_load(&queue->oldest) ? brt_load_relaxed(&queue->count) : 0;
    }
    return count;
}

/* Gives the calling thread's queue, which it leaves locked. */
static work_queue *add_work(brt_blocking_pool *pool, brt_work *work)
{
    const brt_worker *worker = brt_serving(pool->port);
    work->queue = (uint16_t)brt_own_shard(pool->port, pool->queue_count);
    work->tick = tick_now(pool);
    work_queue *queue = &pool->queues[work->queue];
    brt_lock_take(&queue->lock);
    if (worker) {
        brt_store_relaxed(&queue->wheel, brt_load_relaxed(&worker->wheel));
    }
    work->queued = true;
    brt_list_append(&queue->waiting, &work->link);
    note_waiting(queue, 1);
    return queue;
}

static void remove_work(work_queue *queue, brt_work *work)
{
    BRT_ASSERT(work->queued);
    work->queued = false;
    brt_list_remove(&queue->waiting, &work->link);
    note_waiting(queue, -1);
}

static bool is_longer(const work_queue *one, const work_queue *other)
{
    return brt_load_relaxed(&one->count) > brt_load_relaxed(&other->count);
}

/* Turns the thread to the queue with the oldest work, unless that is at most a tick older than its
 * own queue's. Of two alike it takes the longer, which is the less likely to have a thread.
 * Gives false if all are empty. */
static bool choose_queue(const brt_blocking_pool *pool, pool_thread *self)
{
    uint32_t now = tick_now(pool);
    work_queue *best = NULL;
    int64_t best_age = 0;
    int64_t others_age = 0;
    uint32_t first = (uint32_t)(self->queue - pool->queues);
    for (uint32_t i = first; i < first + pool->queue_count; i++) {
        work_queue *queue = &pool->queues[i < pool->queue_count ? i : i - pool->queue_count];
        uint64_t oldest = atomic_load(&queue->oldest);
        if (!oldest) {
            continue;
        }
        int64_t age = (int32_t)(now - (uint32_t)(oldest - 1));
        int64_t passed_over = age;
        if (!best || (best == self->queue ? age > best_age + 1
                      : age == best_age   ? is_longer(queue, best)
                                          : age > best_age)) {
            passed_over = best_age;
            best = queue;
            best_age = age;
        }
        others_age = passed_over > others_age ? passed_over : others_age;
    }
    self->queue = best ? best : self->queue;
    self->horizon = now - (uint32_t)others_age + 1;
    return best;
}

/* ---- Results ---- */

/* The ticket was not counted as outstanding until now, since what it announces is. */
static void report_finished(brt_parent *parent, const berth_completion *done)
{
    (void)done;
    work_queue *queue = BERTH_CONTAINER_OF(parent, work_queue, parent);
    berth_port *port = queue->pool->port;
    brt_outstanding_add(port, brt_serving(port));
    brt_lock_take(&queue->lock);
    brt_work *work = queue->finished;
    queue->finished = NULL;
    brt_lock_drop(&queue->lock);
    for (brt_work *next; work; work = next) {
        next = work->result.next;
        brt_op_prefetch(next ? brt_op_of_work(next) : NULL);
        brt_op_report(brt_op_of_work(work), (brt_result){.status = work->result.status,
                                                         .native_error = work->result.native_error,
                                                         .bytes = work->result.bytes});
    }
}

static void announce(pool_thread *self)
{
    work_queue *queue = self->to_announce;
    if (!queue) {
        return;
    }
    self->to_announce = NULL;
    berth_port *port = self->worker.port;
    brt_op *op = brt_op_of(&queue->ticket);
    brt_op_claim(brt_inner(&queue->ticket, &queue->parent), &brt_no_provider);
    brt_op_enter(op, BRT_FINISHED);
    port->backend->enqueue_for(port, brt_load_relaxed(&queue->wheel), op);
}

/* Where the workers share one queue, a result would only pass through it twice. */
void brt_blocking_hand_back(brt_work *work, brt_worker *worker, brt_result result)
{
    if (!worker->port->backend->enqueue_for) {
        brt_op_report(brt_op_of_work(work), result);
        return;
    }
    work->result.next = NULL;
    work->result.status = result.status;
    work->result.native_error = result.native_error;
    work->result.bytes = result.bytes;
    BERTH_CONTAINER_OF(worker, pool_thread, worker)->finished = work;
}

/* With the thread's queue locked. */
static void leave_result(pool_thread *self)
{
    work_queue *queue = self->queue;
    if (self->finished) {
        self->to_announce = queue->finished ? NULL : queue;
        *(queue->finished ? &queue->last_finished->result.next : &queue->finished) = self->finished;
        queue->last_finished = self->finished;
        self->finished = NULL;
    }
}

/* Leaves the thread's last result, and gives its next work if it `may_take` and there is any. */
static brt_work *exchange(const brt_blocking_pool *pool, pool_thread *self, bool may_take)
{
    bool chosen = false;
    do {
        work_queue *queue = self->queue;
        brt_lock_take(&queue->lock);
        leave_result(self);
        brt_work *work = may_take && queue->waiting.first ? WORK_OF(queue->waiting.first) : NULL;
        bool takes = work && (chosen || (int32_t)(self->horizon - work->tick) >= 0);
        if (takes) {
            remove_work(queue, work);
        }
        brt_lock_drop(&queue->lock);
        if (takes) {
            return work;
        }
        chosen = may_take && choose_queue(pool, self);
    } while (chosen);
    return NULL;
}

/* ---- Calling threads ---- */

/* How many more may begin. */
static uint32_t vacancies(const brt_blocking_pool *pool)
{
    uint32_t running = pool->working;
    if (running + pool->called >= pool->limit) {
        BRT_LIST_EACH (link, &pool->workers) {
            running -= running && brt_worker_blocked(BRT_WORKER_OF(link));
        }
    }
    return running < pool->limit ? pool->limit - running : 0;
}

static berth_status spawn(brt_blocking_pool *pool)
{
    const char *name = runs_jobs(pool) ? "berth-work" : "berth-file";
    berth_status status = brt_thread_set_spawn(&pool->set, name, thread_main, pool);
    pool->called += !status;
    return status;
}

static void call(brt_blocking_pool *pool, brt_list *called)
{
    brt_link *link = brt_list_shift(&pool->idle);
    THREAD_OF(link)->is_idle = false;
    pool->called++;
    brt_list_append(called, link);
}

static void unlock_and_wake(brt_blocking_pool *pool, brt_list called)
{
    brt_lock_drop(&pool->set.lock);
    while (called.first) {
        brt_event_set(&THREAD_OF(brt_list_shift(&called))->call);
    }
}

static void set_flag(atomic_bool *flag, bool value)
{
    if (brt_load_relaxed(flag) != value) {
        atomic_store(flag, value);
    }
}

/* The called threads outnumber the working ones by one at most, and each calls more if it leaves
 * work behind. So long work doubles their number with each wake-up, and short work wakes few. */
static bool may_call(brt_blocking_pool *pool)
{
    bool may = pool->called <= pool->working && pool->called < vacancies(pool) &&
               (pool->idle.first || pool->set.count < pool->max);
    set_flag(&pool->may_call, may);
    return may;
}

void brt_blocking_settle(brt_blocking_pool *pool)
{
    BRT_ASSERT(brt_lock_is_held(&pool->set.lock));
    brt_list called = {0};
    while (may_call(pool) && pool->called < brt_blocking_queued(pool)) {
        if (pool->idle.first) {
            call(pool, &called);
        } else if (spawn(pool)) {
            brt_watcher_wake(pool->port); /* to try again */
            break;
        }
    }
    set_flag(&pool->crowded, pool->working > pool->limit);
    unlock_and_wake(pool, called);
}

/* ---- A thread's life ---- */

/* A job begins and ends its own turn. A file thread that cannot be probed works unwatched. */
static void take_turn(const brt_blocking_pool *pool, pool_thread *self, brt_work *work)
{
    brt_worker *worker = &self->worker;
    self->has_probe = self->has_probe || !brt_probe_open(&worker->probe);
    if (runs_jobs(pool) || !self->has_probe) {
        work->perform(work, worker);
        return;
    }
    if (work->of_op) {
        const brt_op *op = brt_op_of_work(work);
        void *key = op->flags & BRT_OWN_KEY ? op->key : brt_op_handle(op)->key;
        brt_worker_describe(worker, brt_op_provider(op), NULL, key);
    } else {
        brt_worker_describe(worker, &brt_no_provider, NULL, NULL);
        brt_store_relaxed(&worker->name, "file_work");
    }
    brt_worker_begin(worker);
    work->perform(work, worker);
    brt_worker_end(worker);
}

static void work_while_allowed(brt_blocking_pool *pool, pool_thread *self)
{
    brt_work *work = vacancies(pool) ? exchange(pool, self, true) : NULL;
    if (!work) {
        return;
    }
    pool->working++;
    brt_blocking_settle(pool);
    while (work) {
        announce(self);
        take_turn(pool, self, work);
        work = exchange(pool, self, !brt_load_relaxed(&pool->crowded));
    }
    brt_lock_take(&pool->set.lock);
    pool->working--;
}

/* Gives true when the thread is to look for work, and false when it is to end. It is idle before it
 * announces its last result, so that the work which that leads to comes back to it. */
static bool await_call(brt_blocking_pool *pool, pool_thread *self)
{
    if (pool->stopping) {
        return vacancies(pool) && brt_blocking_queued(pool);
    }
    self->is_idle = true;
    brt_list_prepend(&pool->idle, &self->idle_link);
    for (bool called = false; !called;) {
        bool spare = self->is_idle && pool->set.count > pool->min;
        berth_time patience = spare ? pool->port->threads->options.idle_timeout : BERTH_FOREVER;
        brt_blocking_settle(pool);
        announce(self);
        brt_worker_sleeps(&self->worker);
        called = brt_event_wait(&self->call, brt_deadline_after(patience));
        brt_worker_wakes(&self->worker);
        brt_lock_take(&pool->set.lock);
        if (self->is_idle && pool->set.count > pool->min) {
            brt_list_remove(&pool->idle, &self->idle_link);
            return false;
        }
    }
    pool->called--;
    return true;
}

static void thread_main(void *argument)
{
    brt_blocking_pool *pool = argument;
    pool_thread self = {.worker = {.port = pool->port,
                                   .thread = berth_thread_id(),
                                   .tier = pool->tier,
                                   .presence = BRT_AWAKE},
                        .queue = pool->queues};
    choose_queue(pool, &self);
    if (runs_jobs(pool)) {
        brt_signal_mask_set(&pool->port->threads->signal_mask);
    }
    self.has_probe = !brt_probe_open(&self.worker.probe);
    brt_lock_take(&pool->set.lock);
    pool->called--;
    if (runs_jobs(pool) && !self.has_probe) {
        brt_watcher_wake(pool->port); /* to try again */
        return;
    }
    brt_list_append(&pool->workers, &self.worker.link);
    do {
        work_while_allowed(pool, &self);
    } while (await_call(pool, &self));
    brt_pulse_stop(&self.worker);
    brt_list_remove(&pool->workers, &self.worker.link);
    if (self.has_probe) {
        brt_probe_close(&self.worker.probe);
    }
}

/* ---- The calls ---- */

static brt_work *work_of(brt_op *op)
{
    return (brt_work *)(void *)op->backend;
}

static void call_if_allowed(brt_blocking_pool *pool)
{
    if (atomic_load(&pool->may_call)) {
        brt_lock_take(&pool->set.lock);
        brt_blocking_settle(pool);
    }
}

/* The lock waits out a start that has just seen the submitter held. */
static void submit_held(brt_submitter *submitter)
{
    work_queue *queue = BERTH_CONTAINER_OF(submitter, work_queue, submitter);
    brt_lock_take(&queue->lock);
    brt_lock_drop(&queue->lock);
    call_if_allowed(queue->pool);
}

/* A worker with more to do holds the call of a thread as it holds a send, so that one wake-up
 * serves all the work that it starts meanwhile. */
brt_next brt_blocking_submit(brt_blocking_pool *pool, brt_op *op,
                             void (*perform)(brt_work *, brt_worker *))
{
    BRT_ASSERT(brt_op_home_is_locked(op) && op->phase == BRT_WAITING);
    op->phase = BRT_ON_THREAD;
    *work_of(op) = (brt_work){.perform = perform, .of_op = true};
    work_queue *queue = add_work(pool, work_of(op));
    brt_worker *holder = atomic_load(&pool->may_call) ? brt_holder_of(op) : NULL;
    bool held = holder && brt_hold_submission(holder, &queue->submitter, false);
    brt_lock_drop(&queue->lock);
    if (!held) {
        call_if_allowed(pool);
    }
    return BRT_UNDER_WAY;
}

bool brt_blocking_withdraw(brt_blocking_pool *pool, brt_op *op)
{
    BRT_ASSERT(op->phase == BRT_ON_THREAD);
    brt_work *work = work_of(op);
    work_queue *queue = &pool->queues[work->queue];
    brt_lock_take(&queue->lock);
    bool withdrawn = work->queued;
    if (withdrawn) {
        remove_work(queue, work);
    }
    brt_lock_drop(&queue->lock);
    return withdrawn;
}

/* The last thread empties the queues before it ends, so one that is there will do the work. */
bool brt_blocking_try(brt_blocking_pool *pool, brt_work *work)
{
    brt_lock_take(&pool->set.lock);
    if (pool->stopping || (!pool->set.count && spawn(pool))) {
        brt_lock_drop(&pool->set.lock);
        return false;
    }
    brt_lock_drop(&add_work(pool, work)->lock);
    brt_blocking_settle(pool);
    return true;
}

/* Where only one worker or one thread runs at a time, one queue keeps the order exact. */
static berth_status open_queues(brt_blocking_pool *pool)
{
    uint32_t count = pool->limit > 1 && pool->max > 1 ? brt_shard_count(pool->port) : 1;
    pool->queues = calloc(1, count * sizeof *pool->queues + BRT_CACHE_LINE);
    if (!pool->queues) {
        return BERTH_NO_MEMORY;
    }
    pool->queue_count = count;
    for (work_queue *queue = pool->queues; queue < pool->queues + count; queue++) {
        queue->pool = pool;
        queue->submitter.submit = submit_held;
        queue->parent.resume = report_finished;
    }
    atomic_store(&pool->may_call, true);
    return BERTH_OK;
}

berth_status brt_blocking_pools_start(berth_port *port)
{
    brt_threads *threads = port->threads;
    threads->files = (brt_blocking_pool){
        .port = port,
        .tier = BERTH_TIER_FILE,
        .max = DEFAULT_MAX_FILE_THREADS,
        .limit = RUNNING_FILE_THREADS,
    };
    brt_blocking_pool *jobs = &threads->jobs;
    *jobs = (brt_blocking_pool){
        .port = port,
        .tier = BERTH_TIER_WORK,
        .min = threads->options.min_work_threads,
        .max = threads->options.max_work_threads,
        .limit = brt_cpu_count(),
    };
    berth_status status = open_queues(&threads->files);
    status = status ? status : open_queues(jobs);
    brt_lock_take(&jobs->set.lock);
    while (!status && jobs->set.count < jobs->min) {
        status = spawn(jobs);
    }
    brt_lock_drop(&jobs->set.lock);
    return status;
}

berth_status berth_port_set_max_file_threads(berth_port *port, uint32_t count)
{
    berth_status status = brt_port_check(port);
    status = status ? status : brt_unless(count && count <= BERTH_THREADS_MAX);
    if (!status) {
        brt_blocking_pool *files = &port->threads->files;
        brt_lock_take(&files->set.lock);
        files->max = count;
        brt_blocking_settle(files);
    }
    return status;
}

static void stop(brt_blocking_pool *pool)
{
    brt_lock_take(&pool->set.lock);
    pool->stopping = true;
    brt_list called = {0};
    while (pool->idle.first) {
        call(pool, &called);
    }
    unlock_and_wake(pool, called);
    brt_thread_set_join(&pool->set);
    BRT_ASSERT(!brt_blocking_queued(pool));
}

void brt_blocking_pools_stop(berth_port *port)
{
    stop(&port->threads->jobs);
    stop(&port->threads->files);
    free(port->threads->jobs.queues);
    free(port->threads->files.queues);
}
