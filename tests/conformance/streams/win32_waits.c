/* Waiting on handles that are not sockets. */
#include "../win32/natives.h"

#include <stdio.h>
#include <stdlib.h>

static berth_handle *foreign_open(berth_port *port, HANDLE object)
{
    berth_handle *foreign;
    CHECK_OK(berth_foreign_open(port, (berth_native)object, &foreign));
    return foreign;
}

/* Starts a wait, once one has been seen to time out. */
static void start_waiting(berth_port *port, HANDLE object, struct op *op)
{
    berth_handle *foreign = foreign_open(port, object);
    berth_ticket *ticket = berth_with_timeout(op_ticket(op), BERTH_MILLISECOND);
    AWAIT_STATUS(op, berth_wait_readable(foreign, ticket), BERTH_TIMED_OUT);
    CHECK_OK(berth_wait_readable(foreign, op_ticket(op)));
}

static DWORD WINAPI do_nothing(void *unused)
{
    (void)unused;
    return 0;
}

TEST_WITH_WORKERS(waits, event_timer_thread_and_change_are_signalled)
{
    berth_port *port = port_with_workers(workers);
    struct op op = {0};
    HANDLE event = CreateEventW(NULL, FALSE, FALSE, NULL);
    start_waiting(port, event, &op);
    CHECK(SetEvent(event));
    CHECK_OK(op_await(&op).status);
    CHECK(WaitForSingleObject(event, 0) != WAIT_OBJECT_0);

    HANDLE timer = CreateWaitableTimerW(NULL, FALSE, NULL);
    start_waiting(port, timer, &op);
    CHECK(SetWaitableTimer(timer, &(LARGE_INTEGER){.QuadPart = -1}, 0, NULL, NULL, FALSE));
    CHECK_OK(op_await(&op).status);

    HANDLE thread = CreateThread(NULL, 0, do_nothing, NULL, CREATE_SUSPENDED, NULL);
    start_waiting(port, thread, &op);
    CHECK(ResumeThread(thread) == 1 && CloseHandle(thread));
    CHECK_OK(op_await(&op).status);

    struct scratch folder;
    scratch_name(&folder);
    wchar_t inner[600];
    CHECK(_snwprintf(inner, COUNT_OF(inner), L"%ls\\inner", verbatim(folder.path)) > 0);
    CHECK(CreateDirectoryW(verbatim(folder.path), NULL));
    HANDLE change =
        FindFirstChangeNotificationW(verbatim(folder.path), FALSE, FILE_NOTIFY_CHANGE_DIR_NAME);
    start_waiting(port, change, &op);
    CHECK(CreateDirectoryW(inner, NULL));
    CHECK_OK(op_await(&op).status);
    CHECK_OK(berth_port_destroy(port));
    CHECK(CloseHandle(event) && CloseHandle(timer) && FindCloseChangeNotification(change));
    CHECK(RemoveDirectoryW(inner) && RemoveDirectoryW(verbatim(folder.path)));
}

TEST(waits, many_share_a_few_threads_and_leave_none)
{
    enum { WAITS = 200 };
    size_t threads = process_threads();
    berth_port *port = port_with_workers(1);
    size_t of_port = process_threads();
    struct op *ops = zeros(WAITS * sizeof *ops);
    HANDLE events[WAITS];
    for (int i = 0; i < WAITS; i++) {
        events[i] = CreateEventW(NULL, TRUE, FALSE, NULL);
        CHECK_OK(berth_wait_readable(foreign_open(port, events[i]), op_ticket(&ops[i])));
    }
    CHECK_LE(process_threads(), of_port + 4);
    for (int i = WAITS - 1; i >= 0; i -= 2) {
        CHECK(SetEvent(events[i]));
        CHECK_OK(op_await(&ops[i]).status);
    }
    CHECK_OK(berth_port_destroy(port));
    for (int i = 0; i < WAITS; i += 2)
        CHECK_STATUS(op_await(&ops[i]).status, BERTH_CANCELLED);
    EVENTUALLY(process_threads() <= threads);
    free(ops);
}

TEST(waits, cancel_never_swallows_a_signal)
{
    berth_port *port = port_with_workers(2);
    HANDLE semaphore = CreateSemaphoreW(NULL, 0, 1, NULL);
    berth_handle *foreign = foreign_open(port, semaphore);
    struct op op = {0};
    for (int i = 0; i < 300; i++) {
        CHECK_OK(berth_wait_readable(foreign, op_ticket(&op)));
        if (i % 2)
            op_cancel(&op);
        CHECK(ReleaseSemaphore(semaphore, 1, NULL));
        op_cancel(&op);
        berth_status status = op_await(&op).status;
        bool left = WaitForSingleObject(semaphore, 0) == WAIT_OBJECT_0;
        CHECK_STATUS(status, left ? BERTH_CANCELLED : BERTH_OK);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(waits, what_cannot_be_waited_on_is_refused)
{
    berth_port *port = port_with_workers(1);
    HANDLE reader, writer, limited;
    CHECK(CreatePipe(&reader, &writer, NULL, 0));
    HANDLE refused[] = {CreateMutexW(NULL, FALSE, NULL), reader, GetCurrentThread(),
                        CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, 1)};
    berth_handle *handle;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        CHECK_STATUS(berth_foreign_open(port, (berth_native)refused[i], &handle),
                     BERTH_NOT_SUPPORTED);

    struct op op = {0};
    HANDLE event = CreateEventW(NULL, TRUE, TRUE, NULL);
    HANDLE self = GetCurrentProcess();
    CHECK(DuplicateHandle(self, event, self, &limited, EVENT_MODIFY_STATE, FALSE, 0));
    AWAIT_STATUS(&op, berth_wait_readable(foreign_open(port, limited), op_ticket(&op)),
                 BERTH_ACCESS_DENIED);
    AWAIT_STATUS(&op, berth_wait_writable(foreign_open(port, event), op_ticket(&op)),
                 BERTH_NOT_SUPPORTED);
    CHECK_OK(berth_port_destroy(port));
}

struct toggler {
    berth_readiness *readiness;
    struct latch signals, changes;
};

static void count_signal(void *key, berth_native native, uint32_t event, berth_status status)
{
    (void)native, (void)event;
    CHECK_OK(status);
    latch_raise(&((struct toggler *)key)->signals);
}

static void set_events(const berth_completion *done)
{
    struct toggler *self = done->key;
    CHECK_OK(berth_readiness_set(self->readiness, (uint32_t)done->bytes));
    latch_raise(&self->changes);
}

TEST(waits, readiness_that_is_switched_off_and_on_loses_no_signal)
{
    enum { ROUNDS = 100 };
    berth_port *port = port_with_workers(2);
    berth_handle *group = group_open(port);
    CHECK_OK(berth_handle_serialize(group, NULL));
    HANDLE semaphore = CreateSemaphoreW(NULL, 0, ROUNDS, NULL);
    struct toggler self = {0};
    berth_ticket ticket;
    CHECK_OK(
        berth_readiness_open(group, (berth_native)semaphore, count_signal, &self, &self.readiness));
    for (unsigned i = 0; i <= 2 * ROUNDS; i++) {
        berth_ticket_init(&ticket, set_events);
        CHECK_OK(
            berth_post(port, berth_with_owner(&ticket, group), &self, i % 2 ? 0 : BERTH_READABLE));
        if (i % 4 == 1)
            CHECK(ReleaseSemaphore(semaphore, 1, NULL));
        LATCH_AWAIT(&self.changes, i + 1);
        if (i % 4 == 3)
            CHECK(ReleaseSemaphore(semaphore, 1, NULL));
    }
    LATCH_AWAIT(&self.signals, ROUNDS);
    berth_ticket_init(&ticket, set_events);
    CHECK_OK(berth_post(port, berth_with_owner(&ticket, group), &self, 0));
    LATCH_AWAIT(&self.changes, 2 * ROUNDS + 2);
    CHECK_OK(berth_port_destroy(port));
    CHECK_EQ(latch_count(&self.signals), ROUNDS);
}
