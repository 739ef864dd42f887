# shellcheck shell=bash
# Faults that tools/mutate plants in the Linux backends: mutation NAME FILE OLD NEW TEST...

mutation dropped-listener-wake-up src/linux/scheduler/lanes.c \
    'brt_lane_wake(called);' '' by_conformance epoll 'wake_order/is_last*'
mutation first-in-first-out-wake-up src/linux/scheduler/lanes.c \
    'brt_list_prepend(&sched->idle' 'brt_list_append(&sched->idle' \
    by_conformance epoll 'wake_order/is_last*'
mutation blocked-worker-keeps-its-lane src/linux/scheduler/scheduler.c \
    'lane && blocked' 'false' by_conformance epoll 'replace/each_of_a_burst*'
mutation computing-worker-is-replaced src/linux/scheduler/scheduler.c \
    'lane && blocked' 'lane' by_conformance epoll 'limit/of_one*'
mutation lane-leaks-when-it-cannot-open src/linux/scheduler/lanes.c \
    $'free(lane);\n        sched->lane_limit' 'sched->lane_limit' by_faults epoll

# by_soak BACKEND: the first round is a crowd, and so is every fourth.
by_soak() {
    BERTH_BACKEND=$1 run_built tests/soak/berth-soak 5 4
}

mutation lock-leaves-its-sleeper src/linux/sys/threads.c \
    'futex(&lock->state, FUTEX_WAKE_PRIVATE, 1, NULL);' '(void)lock;' by_soak epoll

# Held steps.
mutation idle-worker-does-not-flush src/linux/scheduler/scheduler.c \
    'flush_own(thread);' '(void)flush_own;' by_conformance io_uring 'batches/are_what*'
mutation batch-result-is-not-noted-as-ready src/linux/step/batch.c \
    'brt_store_relaxed(&brt_slot_of(handle)->readiness[0], BRT_READY);' '' by_soak io_uring
mutation vain-batched-receive-keeps-its-buffer src/linux/stream/stream.c \
    'return brt_recv_step_ends(op, brt_received(result));' '(void)op; return brt_received(result);' by_soak io_uring

# Handlers that run again after they have blocked.
mutation woken-handler-is-not-counted src/linux/scheduler/scheduler.c \
    ': brt_woken_add)' ': brt_woken_remove)' \
    by_conformance epoll 'limit/counts_a_woken_handler_again'
mutation handler-is-not-counted-after-its-hint src/linux/scheduler/scheduler.c \
    $'thread->hinted = false;\n        brt_woken_add(sched, thread);' '' \
    by_conformance epoll 'limit/counts_a_handler_after_its_hint_beside*'
mutation substitute-keeps-the-lane src/linux/scheduler/scheduler.c \
    'sched->woken.first ? brt_thread_lock_lane(thread) : NULL' 'NULL' \
    by_conformance epoll 'limit/counts_a_woken_handler_beside*'
mutation hand-over-drops-a-run src/linux/net/handover.c \
    'status = brt_udp_empty_inbox(udp);' 'status = BERTH_OK;' \
    by_conformance epoll 'udp_offload/socket_is_handed_over*'
mutation queued-look-ups-are-not-shared src/common/io/lookup.c \
    '!memcmp(&thread->question, &query->question, sizeof query->question)' '!query' by_conformance epoll 'look_ups/that_are_tried_again*'

mutation close-overtakes-a-starting-child src/linux/backend/handle.c \
    'result.status || !copies_matter(handle)' 'true' by_conformance epoll 'final_close/*'
mutation forked-child-keeps-a-lock src/linux/backend/handle.c \
    'unlock_all(last);' '' by_conformance epoll 'fork/child_does_not_keep*'

# Watches.
mutation exchanged-name-stays-removed src/linux/fs/watch.c \
    'notice->kind != BRT_RENAMED_AWAY ||' 'true ||' by_conformance epoll 'watch_model/*tree*'
mutation tree-that-was-away-is-trusted src/common/io/watch.c \
    'watch->interrupted |= departed ||' 'watch->interrupted |=' by_conformance epoll 'watch_model/*'
mutation watch-does-not-start-afresh src/common/io/watch.c \
    'watch->behind = status != BERTH_OK;' '' by_conformance epoll 'watch/fails_only_while*'
mutation service-socket-reaches-children src/linux/guest/service.c \
    'F_SETFD, FD_CLOEXEC' 'F_SETFD, 0' by_conformance epoll 'service/takes_each*'

# Children's descriptors, and watches that poll.
mutation passed-descriptors-overwrite-each-other src/linux/child/start.c \
    'F_DUPFD_CLOEXEC, highest + 1);' 'F_DUPFD_CLOEXEC, highest * 0 + 3);' by_conformance epoll 'passing/*'
mutation poll-trusts-a-fresh-time src/common/io/watch_poll.c \
    '(was->unsettled && !is->unsettled)' 'false' by_conformance epoll 'watch_polling/*'
