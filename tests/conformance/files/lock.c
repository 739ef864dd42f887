/* Locks on ranges of a file. */
#include "sandbox.h"

#include <stdlib.h>

static void need_locks(void)
{
    if (under_gvisor())
        sandbox_skip("under gVisor: there are no locks of an open file description");
}

static berth_handle *open_shared_file(berth_port *port)
{
    return file_open(port, at(ODD_NAME), READ_WRITE | BERTH_FILE_CREATE);
}

static berth_status try_lock(berth_handle *file, uint64_t offset, uint64_t size, uint32_t flags)
{
    struct op op = {0};
    flags |= BERTH_LOCK_NO_WAIT;
    return AWAIT(&op, berth_file_lock(file, op_ticket(&op), offset, size, flags)).status;
}

static void unlock(berth_handle *file, uint64_t offset, uint64_t size)
{
    struct op op = {0};
    AWAIT_OK(&op, berth_file_unlock(file, op_ticket(&op), offset, size));
}

TEST_IN_SANDBOX(lock, only_overlapping_ranges_conflict_and_shared_ones_do_not)
{
    need_locks();
    berth_handle *one = open_shared_file(port);
    berth_handle *other = open_shared_file(port);
    CHECK_OK(try_lock(one, 10, 10, 0));
    CHECK_STATUS(try_lock(other, 19, 1, BERTH_LOCK_SHARED), BERTH_IN_USE);
    CHECK_STATUS(try_lock(other, 0, 11, 0), BERTH_IN_USE);
    CHECK_OK(try_lock(other, 0, 10, 0));
    CHECK_OK(try_lock(other, 20, BERTH_LOCK_TO_END, BERTH_LOCK_SHARED));
    CHECK_STATUS(try_lock(one, 5 * GIB, 1, 0), BERTH_IN_USE);
    CHECK_OK(try_lock(one, 5 * GIB, 1, BERTH_LOCK_SHARED));
    unlock(other, 20, BERTH_LOCK_TO_END);
    CHECK_OK(try_lock(one, 20, 1, 0));
}

TEST_IN_SANDBOX(lock, waits_until_an_unlock_or_a_close)
{
    need_locks();
    berth_handle *one = open_shared_file(port);
    berth_handle *other = open_shared_file(port);
    struct op op = {0};
    AWAIT_OK(&op, berth_file_lock(one, op_ticket(&op), 0, 8, 0));
    CHECK_OK(berth_file_lock(other, op_ticket(&op), 4, 8, 0));
    struct op timed = {0};
    berth_ticket *ticket = berth_with_timeout(op_ticket(&timed), 30 * BERTH_MILLISECOND);
    AWAIT_STATUS(&timed, berth_file_lock(other, ticket, 0, 1, 0), BERTH_TIMED_OUT);
    CHECK(!op_done(&op));
    unlock(one, 0, 8);
    CHECK_OK(op_await(&op).status);
    CHECK_OK(try_lock(one, 0, 1, 0));
    CHECK_STATUS(try_lock(one, 11, 1, 0), BERTH_IN_USE);
    CHECK_OK(berth_file_lock(one, op_ticket(&op), 11, 1, 0));
    close_and_wait(other);
    CHECK_OK(op_await(&op).status);
}

TEST_IN_SANDBOX(lock, waiters_leave_the_file_threads_free_and_can_be_stopped)
{
    enum { WAITERS = 40 };
    need_locks();
    berth_handle *holder = open_shared_file(port);
    berth_handle *waiter = open_shared_file(port);
    CHECK_OK(try_lock(holder, 0, WAITERS, 0));
    struct op *ops = zeros(WAITERS * sizeof *ops);
    for (size_t i = 0; i < WAITERS; i++) {
        CHECK_OK(berth_file_lock(waiter, op_ticket(&ops[i]), i, 1, 0));
    }
    make_file("meanwhile", 1);
    for (size_t i = 0; i < WAITERS / 2; i++) {
        CHECK_OK(op_cancel(&ops[i]));
        CHECK_STATUS(op_await(&ops[i]).status, BERTH_CANCELLED);
    }
    close_and_wait(waiter);
    for (size_t i = WAITERS / 2; i < WAITERS; i++) {
        CHECK_STATUS(op_await(&ops[i]).status, BERTH_CANCELLED);
    }
    CHECK_OK(berth_file_lock(open_shared_file(port), op_ticket(ops), 0, 1, 0));
    berth_port_shutdown(port);
    CHECK_STATUS(op_await(ops).status, BERTH_CANCELLED);
    free(ops);
}

TEST_IN_SANDBOX(lock, ranges_of_one_handle_never_overlap_merge_or_split)
{
    need_locks();
    berth_handle *one = open_shared_file(port);
    berth_handle *other = open_shared_file(port);
    struct op op = {0}, waiting = {0};
    CHECK_OK(try_lock(one, 10, 10, BERTH_LOCK_SHARED));
    CHECK_OK(try_lock(one, 20, 10, BERTH_LOCK_SHARED));
    AWAIT_STATUS(&op, berth_file_lock(one, op_ticket(&op), 0, 11, 0), BERTH_WOULD_DEADLOCK);
    CHECK_STATUS(try_lock(one, 29, 1, BERTH_LOCK_SHARED), BERTH_WOULD_DEADLOCK);
    static const uint64_t inexact[][2] = {{10, 20}, {10, 9}, {11, 9}, {0, 10}, {30, 1}};
    for (size_t i = 0; i < COUNT_OF(inexact); i++)
        AWAIT_STATUS(&op, berth_file_unlock(one, op_ticket(&op), inexact[i][0], inexact[i][1]),
                     BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(try_lock(other, 10, 1, 0), BERTH_IN_USE);

    CHECK_OK(berth_file_lock(other, op_ticket(&waiting), 15, 10, 0));
    CHECK_STATUS(try_lock(other, 24, 20, BERTH_LOCK_SHARED), BERTH_WOULD_DEADLOCK);
    AWAIT_STATUS(&op, berth_file_unlock(other, op_ticket(&op), 15, 10), BERTH_INVALID_ARGUMENT);
    CHECK_OK(op_cancel(&waiting));
    CHECK_STATUS(op_await(&waiting).status, BERTH_CANCELLED);
    CHECK_OK(try_lock(other, 24, 20, BERTH_LOCK_SHARED));
    unlock(one, 10, 10);
    CHECK_OK(try_lock(one, 0, 11, 0));
    close_and_wait(one);
    CHECK_OK(try_lock(open_shared_file(port), 0, 11, 0));
}

TEST_IN_SANDBOX(lock, bad_ranges_and_missing_access_are_refused)
{
    berth_handle *file = open_shared_file(port);
    struct op op = {0};
    berth_ticket *ticket = op_ticket(&op);
    CHECK_INVALID(berth_file_lock(file, ticket, 0, 0, 0));
    CHECK_INVALID(berth_file_lock(file, ticket, 1, INT64_MAX, 0));
    CHECK_INVALID(berth_file_lock(file, ticket, UINT64_MAX, BERTH_LOCK_TO_END, 0));
    CHECK_INVALID(berth_file_lock(file, ticket, 0, 1, 4));
    CHECK_INVALID(berth_file_lock(group_open(port), ticket, 0, 1, 0));
    CHECK_INVALID(berth_file_unlock(file, ticket, 0, 0));
    CHECK_STATUS(try_lock(file_open(port, at(ODD_NAME), BERTH_FILE_READ), 0, 1, 0),
                 BERTH_ACCESS_DENIED);
    CHECK_STATUS(try_lock(file_open(port, at(ODD_NAME), BERTH_FILE_WRITE), 0, 1, BERTH_LOCK_SHARED),
                 BERTH_ACCESS_DENIED);
}
