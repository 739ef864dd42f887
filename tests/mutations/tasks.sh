# shellcheck shell=bash
# Faults that tools/mutate plants in tasks: mutation NAME FILE OLD NEW TEST...

mutation task-misses-early-cancel src/common/task/wait.c \
    '(signals & BRT_TASK_CANCELLED) && !shielded' 'false' by_sim
mutation task-resumes-before-parking src/common/task/wait.c \
    'brt_event_wait(&task->parked, BERTH_FOREVER);' '' by_sim
mutation task-leaves-its-context src/common/task/run.c \
    'if (context == *current) {' 'if (true) {' by_sim
mutation dropped-pump-wake-up src/common/task/run.c \
    'queue->woken = false;' '' by_sim
mutation task-takes-delivered-for-unstarted src/common/objects/op.c \
    $'||\n                  op->provider);' ');' by_sim
mutation awaited-copy-is-misaligned src/common/process/await_stack.c \
    'bits & (0 - bits);' 'bits & 0 ? 1 : 8;' by_conformance epoll 'locals/keep_their_alignment*'
mutation append-keeps-a-local src/common/io/file_transfer.c \
    '.memory = {BRT_COPIED(brt_append_args, left)},' '' by_conformance epoll 'locals/are_copied*'
mutation stopped-task-starts-anything src/common/core/core.h \
    'if (refusal && !(' 'if (false && !(' by_conformance epoll 'locals/are_copied*'

# And in what tasks stop and connect with.
mutation destroy-overtakes-cancel src/common/core/cancel.c \
    'i < GATES; i++' 'false; i++' by_sim
mutation dial-leaves-its-losers src/common/io/resolve.c \
    'if (is_connecting(dial) || brt_inner_busy(&dial->delay)) {' \
    'if (!dial->winner && is_connecting(dial)) {' by_sim

# And in what they wait on.
mutation cancel-takes-a-served-waiter src/common/io/sync.c \
    'op->status = args_of(op)->outcome;' 'op->status = op->status ? op->status : args_of(op)->outcome;' by_sim
mutation move-leaves-completions-behind src/common/core/serial.c \
    'follows ? &taken : &left' 'follows && false ? &taken : &left' by_sim
