#include "threads/threads.h"

/* The watcher sees only calls that block for milliseconds. This many keep a disk busy with shorter
 * ones. */
#define RUNNING_FILE_THREADS 8
#define DEFAULT_MAX_FILE_THREADS 64

typedef struct pool_thread {
    brt_worker worker;
    brt_link idle_link;
    brt_event call;
    bool is_idle;
    bool has_probe;
} pool_thread;

static bool runs_jobs(const brt_blocking_pool *pool)
{
    return pool->tier == BERTH_TIER_WORK;
}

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
    while (pool->queue.first && vacancies(pool)) {
        brt_work *work = BERTH_CONTAINER_OF(brt_list_shift(&pool->queue), brt_work, link);
        BRT_ASSERT(work->queued);
        work->queued = false;
        pool->queued--;
        pool->working++;
        brt_lock_drop(&pool->set.lock);
        take_turn(pool, self, work);
        brt_lock_take(&pool->set.lock);
        pool->working--;
    }
}

/* Gives true when the thread is called, and false when it is to end. */
static bool await_call(brt_blocking_pool *pool, pool_thread *self)
{
    self->is_idle = true;
    brt_list_prepend(&pool->idle, &self->idle_link);
    bool timed_out = false;
    while (self->is_idle) {
        bool spare = pool->set.count > pool->min;
        if (pool->stopping || (timed_out && spare)) {
            brt_list_remove(&pool->idle, &self->idle_link);
            return false;
        }
        brt_lock_drop(&pool->set.lock);
        berth_time patience = spare ? pool->port->threads->options.idle_timeout : BERTH_FOREVER;
        brt_worker_sleeps(&self->worker);
        timed_out = !brt_event_wait(&self->call, brt_deadline_after(patience));
        brt_worker_wakes(&self->worker);
        brt_lock_take(&pool->set.lock);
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
                                   .presence = BRT_AWAKE}};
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

static berth_status spawn(brt_blocking_pool *pool)
{
    const char *name = runs_jobs(pool) ? "berth-work" : "berth-file";
    berth_status status = brt_thread_set_spawn(&pool->set, name, thread_main, pool);
    pool->called += !status;
    return status;
}

void brt_blocking_dispatch(brt_blocking_pool *pool)
{
    BRT_ASSERT(brt_lock_is_held(&pool->set.lock));
    uint32_t allowed = pool->queued ? vacancies(pool) : 0;
    while (pool->called < pool->queued && pool->called < allowed) {
        brt_link *link = brt_list_shift(&pool->idle);
        if (link) {
            pool_thread *thread = BERTH_CONTAINER_OF(link, pool_thread, idle_link);
            thread->is_idle = false;
            pool->called++;
            brt_event_set(&thread->call);
        } else if (pool->set.count >= pool->max) {
            return;
        } else if (spawn(pool)) {
            brt_watcher_wake(pool->port); /* to try again */
            return;
        }
    }
}

static void add_work(brt_blocking_pool *pool, brt_work *work)
{
    work->queued = true;
    brt_list_append(&pool->queue, &work->link);
    pool->queued++;
    brt_blocking_dispatch(pool);
}

static brt_work *work_of(brt_op *op)
{
    return (brt_work *)(void *)op->backend;
}

brt_next brt_blocking_submit(brt_blocking_pool *pool, brt_op *op,
                             void (*perform)(brt_work *, brt_worker *))
{
    BRT_ASSERT(brt_op_home_is_locked(op) && op->phase == BRT_WAITING);
    op->phase = BRT_ON_THREAD;
    *work_of(op) = (brt_work){.perform = perform, .of_op = true};
    brt_lock_take(&pool->set.lock);
    add_work(pool, work_of(op));
    brt_lock_drop(&pool->set.lock);
    return BRT_UNDER_WAY;
}

bool brt_blocking_withdraw(brt_blocking_pool *pool, brt_op *op)
{
    BRT_ASSERT(op->phase == BRT_ON_THREAD);
    brt_lock_take(&pool->set.lock);
    bool withdrawn = work_of(op)->queued;
    if (withdrawn) {
        brt_list_remove(&pool->queue, &work_of(op)->link);
        pool->queued--;
    }
    brt_lock_drop(&pool->set.lock);
    return withdrawn;
}

/* A thread empties the queue before it ends, so one that is there will do the work. */
bool brt_blocking_try(brt_blocking_pool *pool, brt_work *work)
{
    brt_lock_take(&pool->set.lock);
    bool queued = !pool->stopping && (pool->set.count || !spawn(pool));
    if (queued) {
        add_work(pool, work);
    }
    brt_lock_drop(&pool->set.lock);
    return queued;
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
    berth_status status = BERTH_OK;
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
        brt_blocking_dispatch(files);
        brt_lock_drop(&files->set.lock);
    }
    return status;
}

static void stop(brt_blocking_pool *pool)
{
    brt_lock_take(&pool->set.lock);
    pool->stopping = true;
    BRT_LIST_EACH (link, &pool->idle) {
        brt_event_set(&BERTH_CONTAINER_OF(link, pool_thread, idle_link)->call);
    }
    brt_lock_drop(&pool->set.lock);
    brt_thread_set_join(&pool->set);
    BRT_ASSERT(!pool->queued);
}

void brt_blocking_pools_stop(berth_port *port)
{
    stop(&port->threads->jobs);
    stop(&port->threads->files);
}
