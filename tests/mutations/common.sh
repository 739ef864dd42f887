# shellcheck shell=bash
# Faults that tools/mutate plants in the common layer: mutation NAME FILE OLD NEW TEST...

mutation early-close-completion src/common/core/close.c \
    'handle->taken + 1' '1' by_sim
mutation handler-holds-no-reference src/common/threads/loop.c \
    'if (callback) {' 'let_go(worker, &worker->callback_hold); worker->callback_hold.handle = NULL;
    brt_outstanding_add(worker->port, worker); if (callback) {' by_sim
mutation cancel-ignores-reuse src/common/core/cancel.c \
    'uint64_t pending = id <<' 'uint64_t pending = brt_op_id(op) <<' by_sim
mutation cancel-trusts-stale-home src/common/core/cancel.c \
    'if (atomic_load(&seen.op->word) != seen.word) {' 'if (false) {' by_sim
mutation ticket-read-after-start src/common/core/start.c \
    $'begin(handle, op, worker);\n    brt_lock_drop(&handle->home.lock);' \
    'begin(handle, op, worker); brt_lock_drop(&handle->home.lock); (void)brt_load_relaxed(&op->word);' \
    by_sim
mutation dropped-timer-wake-up src/common/core/timers.c \
    'port->backend->timers_changed(port, wheel->number);' '(void)port;' by_sim
mutation dropped-shutdown-wake-up src/common/objects/worker.c \
    'if (releases) {' 'if (false) {' by_sim
mutation dropped-buffer-wake-up src/common/io/buffers.c \
    'pool->restarting = false;' '' by_sim
mutation early-timer src/common/core/timers.c \
    'brt_wheel_advance(&made->timers, now);' \
    'brt_wheel_advance(&made->timers, now + BERTH_MILLISECOND);' by_sim
mutation serial-context-lets-two-in src/common/core/serial.c \
    'serial->busy = next;' 'serial->busy = false;' by_sim
mutation send-after-a-hole src/common/core/queue.c \
    '? BRT_HANDLE_BROKEN :' '? 0 :' by_sim
mutation send-after-a-gap src/common/core/queue.c \
    ': BRT_HANDLE_GAP;' ': 0;' by_conformance epoll 'stream/send_started_before*'
mutation reset-looks-like-an-end src/common/io/stream.c \
    'cut ? BERTH_RESET' 'cut && false ? BERTH_RESET' by_conformance io_uring 'stream/reset_that*'
mutation cancel-beats-own-result src/common/core/step.c \
    'brt_next next = brt_op_provider(op)->advance(op, result);' \
    'uint8_t stopped = op->status; brt_next next = brt_op_provider(op)->advance(op, result);
    op->status = stopped ? stopped : op->status;' by_sim
mutation step-dies-with-its-thread src/common/io/system.c \
    ': brt_op_go_on_unless_stopped(op);' \
    ': brt_op_end(op, op->status ? op->status : BERTH_CANCELLED, 0);' by_sim
mutation inline-overtakes src/common/core/start.c \
    $'&&\n               !brt_follows_undelivered(op);' ';' by_sim
mutation inline-without-budget src/common/core/start.c \
    'handle->inline_run += may;' '' by_sim
mutation shutdown-misses-timers src/common/port/lifetime.c \
    'brt_wheels_cancel_all(port);' '' by_sim
mutation shutdown-admits-starts src/common/core/start.c \
    'if (brt_port_refuses(handle->home.port)) {' 'if (false) {' by_sim
mutation destroy-does-not-wait src/common/port/lifetime.c \
    '!brt_workers_all_away(port) || atomic_load(&port->references)' 'false' by_sim
mutation exit-keeps-handler-open src/common/threads/loop.c \
    $'let_go(worker, &worker->callback_hold);\n        }' '}' by_sim
mutation doomed-send-ignores-cancel src/common/core/cancel.c \
    'if (op->phase == BRT_WAITING) {' 'if (false) {' by_sim
mutation leak-when-no-thread src/common/threads/pool.c \
    $'free(spawned);\n        return status;' 'return status;' by_faults epoll
mutation leak-when-no-handle src/common/objects/handle.c \
    'port->backend->sync_calls->discard(native, is);' '' by_faults epoll
mutation drain-leaves-input-unread src/common/io/linger.c \
    '(plan->drains || plan->layered) &&' 'plan->layered &&' \
    by_conformance epoll 'close_draining/with_input*'
mutation failed-half-close-wedges src/common/io/send.c \
    'brt_op_handle(op)->flags &= ~BRT_HANDLE_HALF_CLOSED;' '' \
    by_conformance epoll 'stream/half_close_that*'
mutation foreign-close-frees-the-number src/common/objects/handle.c \
    'if (handle->is.kind != BRT_HANDLE_FOREIGN) {' 'if (true) {' by_conformance epoll 'foreign/handle_that*'
mutation shutdown-loses-sends-behind-a-held-one src/common/core/cancel.c \
    'brt_handle_flush(handle);' '' by_conformance io_uring 'batches/sends_that_fit_outrun_a_shutdown'
mutation layered-close-does-not-await-delivery src/common/io/layer.c \
    'whole ? BRT_UNTIL_DELIVERED' 'whole ? BRT_NOT_AT_ALL' by_sim
mutation lost-copy-is-not-reported src/common/core/queue.c \
    'brt_handle_fail(handle, op->status == BERTH_CANCELLED ? BERTH_STREAM_BROKEN : op->status);' '' \
    by_sim
mutation send-after-a-gap-hides-the-reason src/common/core/start.c \
    'brt_hole_status(handle)' 'BERTH_STREAM_BROKEN' by_conformance epoll 'copies/failure_shows_in_sends*'
mutation shutdown-cuts-off-a-layers-copies src/common/io/linger.c \
    'spare_beneath(handle, true);' '' by_conformance epoll 'copies_exit/arrive_through_a_destroy__two*'
mutation exit-leaves-copies-unserved src/common/port/exit.c \
    'need_helper(stream->home.port);' '(void)need_helper;' by_conformance epoll 'standard/copy_outlasts*no_worker*'
mutation exit-does-not-await-held-sends src/common/port/exit.c \
    'berth_now() < exit_began + FLUSH_PATIENCE' 'false' by_conformance io_uring 'batches/*outlast_exit'
mutation batch-hides-a-reset-from-a-layer src/common/io/layer.c \
    'reset ? wire->write_end' 'reset && false ? wire->write_end' by_conformance io_uring 'batches/reset_that*'
mutation layer-resends-what-a-batch-took src/common/io/layer.c \
    'consume(&wire->output, (size_t)result.bytes);' '' by_sim
mutation layers-batch-overtakes-earlier-output src/common/io/layer.c \
    '!beneath->queues[BRT_OUTBOUND].first' 'true' by_conformance io_uring 'batches/layered_send_follows*'
mutation copy-joins-across-a-gap src/common/io/send.c \
    '(stream->flags & BRT_HANDLE_GAP)' 'false' by_conformance epoll 'copies/do_not_go_out*'
mutation begun-send-is-withdrawn src/common/io/send.c \
    'if (op->done || op->status ||' 'if (op->status ||' by_sim
mutation relay-hides-a-dropped-piece src/common/io/relay.c \
    'self->dropped = true;' '' by_sim
mutation watcher-does-not-flush src/common/threads/watcher.c \
    'brt_held_flush(worker);' '' by_conformance io_uring 'batches/*while_the_handler_computes'
mutation leaving-does-not-flush src/common/threads/workers.c \
    'brt_held_flush(worker);
    port->backend->leave(worker, false);' 'port->backend->leave(worker, false);' \
    by_conformance io_uring 'batches/*when_the_thread_exits'
mutation gather-takes-a-stopped-send src/common/io/stream.h \
    'next && !next->status &&' 'next &&' by_sim
mutation gathered-append-is-withdrawn src/common/io/file_transfer.c \
    'op->status = left->size ? op->status : BERTH_OK;' '' by_sim
mutation late-thread-is-forgotten src/common/threads/watcher.c \
    'late && atomic_load(&worker->presence) == BRT_AWAKE' 'false' \
    by_conformance epoll 'replace/*computes_for_long*'
mutation woken-worker-is-not-reported src/common/threads/watcher.c \
    'if (seen_running && worker->seen_running) {' 'if (seen_running && false) {' by_sim
mutation end-of-input-cuts-a-blocking-call-short src/common/io/layer.c \
    'wire->blocking_call && ending.status != BERTH_TIMED_OUT' 'false' \
    by_conformance epoll 'layer/handshake_goes_on*'

# Each worker's own queue of blocking work, and shelf of buffers.
mutation later-jobs-pass-an-old-one src/common/threads/blocking_pool.c \
    '(int32_t)(self->horizon - work->tick) >= 0' 'true' by_conformance epoll 'job/is_not_passed*'
mutation held-call-of-a-thread-is-lost src/common/threads/blocking_pool.c \
    'call_if_allowed(queue->pool);' '' by_sim
mutation workers-share-a-job-queue src/common/threads/blocking_pool.c \
    'pool->limit > 1 && pool->max > 1' 'false' run_built tests/sim/berth-sharing
mutation returned-buffer-ignores-demand src/common/io/buffers.c \
    'held && brt_load_relaxed(&pool->in_demand)' 'false' by_sim
mutation own-shelf-passes-a-waiting-receive src/common/io/buffers.c \
    'pool_locked || !brt_load_relaxed(&pool->in_demand)' 'pool_locked || true' \
    by_conformance epoll 'buffer_pool/freed_buffer_goes*'
mutation wait-returns-a-readiness src/common/io/readiness.c \
    'berth_ticket_init_private(&self->readable' 'berth_ticket_init(&self->readable' \
    by_conformance epoll 'readiness/is_run_by_a_wait*'
mutation flush-holds-what-it-starts src/common/core/held.c \
    'if (holder->flushing) {' 'if (false) {' by_conformance io_uring 'layer/file_behind_a_held_send*'
mutation half-closed-layer-does-not-await-delivery src/common/io/layer.c \
    '(!has_hole || wire->state >= BRT_WIRE_FINISHED)' '!has_hole' \
    by_conformance epoll 'same_ending/close_after_a_failed_send*'
