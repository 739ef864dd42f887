/* Adopting objects that others may share, such as whatever can be standard input. */
#include "holds.h"
#include "natives.h"
#include "substitute.h"

#include <stdlib.h>
#include <string.h>

static HANDLE duplicate(HANDLE object)
{
    HANDLE copy, process = GetCurrentProcess();
    CHECK(DuplicateHandle(process, object, process, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS));
    return copy;
}

TEST_WITH_WORKERS(win32_shared, anonymous_pipe_carries_a_stream_to_its_end)
{
    size_t threads = process_threads();
    berth_port *port = port_with_workers(workers);
    HANDLE ends[2];
    CHECK(CreatePipe(&ends[0], &ends[1], NULL, 0));
    berth_handle *reader = adopted(port, ends[0]), *writer = adopted(port, ends[1]);
    struct op op = {0};
    char *data = traffic_make(MIB, 0);
    CHECK_OK(berth_send(writer, op_ticket(&op), data, MIB));
    receive_traffic(reader, MIB, 0);
    CHECK_EQ(op_await(&op).bytes, MIB);

    berth_buffer_pool *pool;
    CHECK_OK(berth_buffer_pool_create(port, 50, 1, &pool));
    AWAIT_OK(&op, berth_send(writer, op_ticket(&op), "pooled", 6));
    CHECK_EQ(AWAIT_OK(&op, berth_recv_pooled(reader, op_ticket(&op), pool)).bytes, 6);
    CHECK_OK(berth_buffer_release(pool, op.result.buffer));
    close_and_wait(writer);
    check_ended(reader);
    close_and_wait(reader);
    CHECK_OK(berth_port_destroy(port));
    EVENTUALLY(process_threads() <= threads);
    free(data);
}

static BOOL(WINAPI *real_cancel)(HANDLE);
static atomic_int cancels_to_miss;

static BOOL WINAPI cancel_too_early(HANDLE thread)
{
    SetLastError(ERROR_NOT_FOUND);
    return cancels_to_miss-- <= 0 && real_cancel(thread);
}

TEST(win32_shared, blocking_read_is_stopped_even_if_the_first_cancels_miss_it)
{
    SUBSTITUTE(CancelSynchronousIo, cancel_too_early, real_cancel);
    berth_port *port = port_with_workers(1);
    HANDLE ends[2];
    CHECK(CreatePipe(&ends[0], &ends[1], NULL, 0));
    berth_handle *reader = adopted(port, ends[0]);
    struct op op = {0};
    char byte;
    CHECK_OK(berth_recv(reader, op_ticket(&op), &byte, 1));
    settle();
    cancels_to_miss = 3;
    AWAIT_STATUS(&op, op_cancel(&op), BERTH_CANCELLED);
    write_text(ends[1], "not lost");
    receive_text(reader, 50, "not lost");

    CHECK_OK(berth_recv(reader, op_ticket(&op), &byte, 1));
    CHECK_OK(berth_port_destroy(port));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
}

TEST(win32_shared, redirected_file_is_read_and_written_at_its_shared_position)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    struct op op = {0};
    close_and_wait(scratch_create(port, &scratch, 0));
    HANDLE file = open_shared(verbatim(scratch.path), GENERIC_READ | GENERIC_WRITE, 0);
    berth_handle *stream = adopted(port, duplicate(file));
    write_text(file, "one ");
    AWAIT_OK(&op, berth_send(stream, op_ticket(&op), "two ", 4));
    write_text(file, "three");
    CHECK_EQ(SetFilePointer(file, 2, NULL, FILE_BEGIN), 2);
    receive_text(stream, 50, "e two three");
    check_ended(stream);
    CHECK_EQ(SetFilePointer(file, 0, NULL, FILE_CURRENT), 13);
    CloseHandle(file);
    close_and_wait(stream);
    scratch_finish(port, &scratch);
}

TEST(win32_shared, null_device_is_at_its_end)
{
    berth_port *port = port_with_workers(1);
    check_ended(adopted(port, open_shared(L"NUL", GENERIC_READ, 0)));
    CHECK_OK(berth_port_destroy(port));
}

/* Wine lets a write pass a waiting read on such a handle, so this also counts the reads. */
TEST(win32_shared, receive_does_not_hold_up_a_send_on_a_blocking_two_way_pipe)
{
    count_reads();
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("pipe");
    berth_handle *server = adopted(port, pipe_server(name.text, 0));
    berth_handle *client = adopted(port, open_client(name.text, GENERIC_READ | GENERIC_WRITE));
    struct op receive = {0};
    char byte;
    CHECK_OK(berth_recv(client, op_ticket(&receive), &byte, 1));
    settle();
    CHECK_EQ(reads, 0);
    check_carries(client, server);
    close_and_wait(server);
    CHECK_STATUS(op_await(&receive).status, BERTH_END_OF_STREAM);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_shared, overlapped_standard_input_stays_inheritable_and_off_the_port)
{
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("pipe");
    HANDLE server = pipe_server(name.text, 0);
    HANDLE client = open_client(name.text, GENERIC_WRITE);
    CHECK(SetHandleInformation(server, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT));
    CHECK(SetStdHandle(STD_INPUT_HANDLE, server));
    berth_handle *input = adopted(port, server);
    DWORD flags;
    CHECK(GetHandleInformation(server, &flags) && (flags & HANDLE_FLAG_INHERIT));
    CHECK(CreateIoCompletionPort(server, NULL, 0, 0));

    struct op op = {0};
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 20 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_recv(input, ticket, &(char){0}, 1), BERTH_TIMED_OUT);
    write_text(client, "typed");
    receive_text(input, 50, "typed");
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_shared, pipe_that_was_set_not_to_wait_waits_and_keeps_its_mode)
{
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("pipe");
    HANDLE native = pipe_server(name.text, PIPE_NOWAIT);
    berth_handle *client = adopted(port, open_client(name.text, GENERIC_READ | GENERIC_WRITE));
    berth_handle *server = adopted(port, native);
    struct op op = {0};
    char *data = traffic_make(100000, 0);
    CHECK_OK(berth_send(server, op_ticket(&op), data, 100000));
    receive_traffic(client, 100000, 0);
    CHECK_EQ(op_await(&op).bytes, 100000);

    CHECK_OK(berth_recv(server, op_ticket(&op), data, 50));
    settle();
    CHECK(!op_done(&op));
    send_traffic(client, 4, 0);
    CHECK_EQ(op_await(&op).bytes, 4);
    DWORD mode;
    CHECK(GetNamedPipeHandleStateW(native, &mode, NULL, NULL, NULL, NULL, 0));
    CHECK(mode & PIPE_NOWAIT);
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

static DWORD WINAPI as_character_device(HANDLE device)
{
    (void)device;
    return FILE_TYPE_CHAR;
}

static BOOL WINAPI get_serial_timeouts(HANDLE device, COMMTIMEOUTS *timeouts)
{
    (void)device;
    *timeouts = (COMMTIMEOUTS){0};
    return TRUE;
}

static BOOL WINAPI get_serial_state(HANDLE device, DWORD *errors, COMSTAT *line)
{
    *errors = 0;
    return PeekNamedPipe(device, NULL, 0, NULL, &line->cbInQue, NULL);
}

/* The first read times out. Later ones would wait until they have all that they ask for. */
static BOOL WINAPI read_serial(HANDLE device, void *data, DWORD size, DWORD *bytes,
                               OVERLAPPED *overlapped)
{
    COMSTAT line;
    CHECK(get_serial_state(device, &(DWORD){0}, &line));
    CHECK(size == 1 || size <= line.cbInQue);
    if (reads++)
        return real_read(device, data, size, bytes, overlapped);
    overlapped->Internal = overlapped->InternalHigh = *bytes = 0;
    return TRUE;
}

/* A pipe stands in for the serial port, and would refuse to have its timeouts set. */
TEST(win32_shared, serial_port_gives_what_has_come_whatever_its_timeouts)
{
    void *original;
    SUBSTITUTE(GetFileType, as_character_device, original);
    SUBSTITUTE(GetCommTimeouts, get_serial_timeouts, original);
    SUBSTITUTE(ClearCommError, get_serial_state, original);
    SUBSTITUTE(ReadFile, read_serial, real_read);
    berth_port *port = port_with_workers(1);
    struct device_name name = device_name("pipe");
    berth_handle *line = adopted(port, pipe_server(name.text, 0));
    HANDLE device = open_client(name.text, GENERIC_WRITE);
    struct op op = {0};
    char data[50];
    CHECK_OK(berth_recv(line, op_ticket(&op), data, sizeof data));
    EVENTUALLY(reads == 2);
    write_text(device, "abc");
    CHECK_EQ(op_await(&op).bytes, 1);
    receive_text(line, 50, "bc");
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_shared, append_only_file_refuses_a_write_at_an_offset)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    struct op op = {0};
    berth_handle *whole = scratch_create(port, &scratch, 100);
    HANDLE native = open_shared(verbatim(scratch.path), FILE_APPEND_DATA | FILE_READ_ATTRIBUTES,
                                FILE_FLAG_OVERLAPPED);
    berth_handle *log = adopted(port, native);
    AWAIT_STATUS(&op, berth_file_write(log, op_ticket(&op), "x", 1, 10), BERTH_ACCESS_DENIED);
    AWAIT_OK(&op, berth_file_append(log, op_ticket(&op), "x", 1));
    file_check(whole, 100, 0);
    CHECK_EQ(file_size(whole), 101);
    close_and_wait(log);
    close_and_wait(whole);
    scratch_finish(port, &scratch);
}

TEST(win32_shared, adopted_connection_still_blocks_for_others)
{
    berth_port *port = port_with_workers(1);
    berth_handle *peer;
    SOCKET socket = (SOCKET)plain_link(port, &peer);
    adopted(port, (HANDLE)socket);
    CHECK(!setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, (char *)&(DWORD){20}, sizeof(DWORD)));
    CHECK_EQ(recv(socket, &(char){0}, 1, 0), SOCKET_ERROR);
    bool waited = GetLastError() == WSAETIMEDOUT;
    CHECK(waited);
    CHECK_OK(berth_port_destroy(port));
}

TEST(final_close, releases_locks_though_the_file_has_a_duplicate)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    struct op op = {0};
    berth_handle *file = scratch_create(port, &scratch, 1);
    HANDLE copy = duplicate((HANDLE)berth_handle_native(file));
    AWAIT_OK(&op, berth_file_lock(file, op_ticket(&op), 0, 1, 0));
    AWAIT_OK(&op, berth_file_lock(file, op_ticket(&op), 5 * GIB, 1, 0));
    close_and_wait(file);
    file = file_open(port, scratch.path, READ_WRITE);
    AWAIT_OK(&op, berth_file_lock(file, op_ticket(&op), 0, 6 * GIB, BERTH_LOCK_NO_WAIT));
    CHECK(CloseHandle(copy));
    scratch_finish(port, &scratch);
}
