# shellcheck shell=bash
# Faults that tools/mutate plants in files and the disk path: mutation NAME FILE OLD NEW TEST...

mutation failed-flush-is-forgotten src/common/io/file_transfer.c \
    'if (is_loss(file, result))' 'if (is_loss(file, result) && !op)' by_sim
mutation durable-append-leaves-the-next-waiting src/common/io/file_transfer.c \
    'op->provider != kind && appends->first' 'op->provider != kind && !appends' by_sim
mutation held-transfers-are-never-submitted src/common/core/held.c \
    'submitter->submit(submitter);' '' by_conformance epoll 'disk/transfers_go_on_while*blocks'
mutation worker-writes-beyond-the-size-limit src/linux/disk/aio.c \
    'call.offset >= limit' 'call.offset >= UINT64_MAX' by_conformance epoll 'disk/write_beyond*'
mutation aio-that-would-wait-takes-a-thread src/linux/disk/disk.c \
    '|= WOULD_WAIT;
    return true;' '|= REFUSED;
    return true;' by_conformance epoll 'disk/unbuffered_transfers_take*'
mutation lock-waiters-are-not-paced src/common/io/file_lock.c \
    'pause < shared_pause' 'pause < shared_pause / 1000' by_conformance epoll 'lock/thousands*'
