/* Adopted streams that the port cannot serve as they are, and that berth may not change because
 * others may share them: a handle that is not overlapped, a standard handle, a PIPE_NOWAIT pipe, a
 * serial port. A helper is a thread that makes one direction's calls, blocks in them, and reports.
 * It starts with that direction's first step, and ends when the handle is released.
 *
 * The port's `lock` guards a helper's fields from `op` on, and the list of those stopping.
 * A cancel finds nothing if the thread has not yet entered its call, so the watcher repeats it. It
 * may also find a call that is about to return, and a console's may then give any error.
 * A console would lose the line that is being typed, so only a close cancels its read. That goes on
 * into the helper's own memory, for the next receive. */
#include "stream/stream.h"

#include "iocp/iocp.h"

#include <stdlib.h>

/* Between two polls of an object that cannot be waited for. */
#define POLL_PAUSE (5 * BERTH_MILLISECOND)

/* A console is another process, and what it has written for a cancelled call is not counted. Most
 * of its writes end by themselves, and get this long to. */
#define CONSOLE_GRACE (100 * BERTH_MILLISECOND)

/* The longest that one read blocks in a pipe that is not overlapped, in milliseconds. */
#define PIPE_TURN 50

typedef struct helper {
    berth_handle *stream;
    bool writes;
    bool started;
    brt_thread thread;
    brt_event wake;
    OVERLAPPED overlapped;
    HANDLE call_ended; /* an event, if the handle is overlapped */
    TP_TIMER *turn;    /* if it reads a pipe that is not overlapped */
    /* If it reads a console as UTF-8: */
    brt_console_input *input;
    HANDLE stop; /* an event */

    brt_op *op; /* the current step, or null */
    berth_buffer buffer;
    bool quits;
    atomic_bool stopping;
    /* While it is stopping: */
    brt_link link;
    berth_time spared_until;
    bool interrupted; /* one of its calls was cancelled */
} helper;

struct brt_helpers {
    brt_stream_traits traits;
    helper directions[2];
    bool utf8;
    brt_console_output output;
};

static brt_iocp *iocp_of(const helper *self)
{
    return brt_iocp_of(self->stream->home.port);
}

static brt_helpers *helpers_of(const helper *self)
{
    return brt_device_of(self->stream)->helpers;
}

static const brt_stream_traits *traits_of(const helper *self)
{
    return &helpers_of(self)->traits;
}

static DWORD call_socket(helper *self, DWORD size, OVERLAPPED *overlapped, DWORD *bytes)
{
    SOCKET socket = brt_socket_of(self->stream);
    WSABUF part = {size, self->buffer.data};
    DWORD flags = 0;
    DWORD code = brt_code_unless(
        !(self->writes ? WSASend(socket, &part, 1, bytes, 0, overlapped, NULL)
                       : WSARecv(socket, &part, 1, bytes, &flags, overlapped, NULL)));
    if (code == WSA_IO_PENDING) {
        WaitForSingleObject(self->call_ended, INFINITE);
        code = brt_code_unless(WSAGetOverlappedResult(socket, overlapped, bytes, FALSE, &flags));
    }
    if (code == WSAEWOULDBLOCK) {
        *bytes = 0;
        return self->writes ? 0 : ERROR_NO_DATA; /* the error that a PIPE_NOWAIT pipe gives */
    }
    return code == WSAEINTR ? ERROR_OPERATION_ABORTED : code;
}

/* Without an OVERLAPPED, a file is read and written at the position that its users share. */
static DWORD call(helper *self, DWORD size, DWORD *bytes)
{
    HANDLE object = brt_object_of(self->stream);
    brt_helpers *helpers = helpers_of(self);
    if (helpers->utf8) {
        BRT_ASSERT(self->writes);
        return brt_console_write(&helpers->output, object, (berth_buffer){self->buffer.data, size},
                                 bytes);
    }
    OVERLAPPED *overlapped = self->call_ended ? &self->overlapped : NULL;
    /* The lowest bit of the event keeps the packet off any port. */
    self->overlapped = (OVERLAPPED){.hEvent = (HANDLE)((uintptr_t)self->call_ended | 1)};
    if (helpers->traits.socket) {
        return call_socket(self, size, overlapped, bytes);
    }
    SetLastError(0);
    BOOL done = self->writes ? WriteFile(object, self->buffer.data, size, bytes, overlapped)
                             : ReadFile(object, self->buffer.data, size, bytes, overlapped);
    DWORD code = GetLastError();
    bool pending = overlapped && !done && code == ERROR_IO_PENDING;
    if (pending) {
        WaitForSingleObject(self->call_ended, INFINITE);
    }
    if (pending || (overlapped && (done || code == ERROR_MORE_DATA))) {
        return brt_code_unless(GetOverlappedResult(object, overlapped, bytes, FALSE));
    }
    /* A console's read that Ctrl-C or a cancel ends succeeds, with no bytes and this error. */
    return !done || (!*bytes && code == ERROR_OPERATION_ABORTED) ? code : 0;
}

static void CALLBACK end_turn(TP_CALLBACK_INSTANCE *instance, void *context, TP_TIMER *timer)
{
    (void)instance, (void)timer;
    CancelSynchronousIo(((helper *)context)->thread.handle);
}

/* A blocked read holds the lock of the pipe's file object, which other processes may share. A child
 * that only asks what its standard input is would hang. So the read gives way now and then. */
static DWORD read_for_a_turn(helper *self, DWORD size, DWORD *bytes)
{
    ULONGLONG due = (ULONGLONG)(PIPE_TURN * -10000LL); /* from now, in units of 100 ns */
    SetThreadpoolTimer(self->turn, &(FILETIME){(DWORD)due, (DWORD)(due >> 32)}, PIPE_TURN, 0);
    DWORD code = call(self, size, bytes);
    SetThreadpoolTimer(self->turn, NULL, 0, 0);
    WaitForThreadpoolTimerCallbacks(self->turn, TRUE);
    return code == ERROR_OPERATION_ABORTED && !*bytes ? ERROR_NO_DATA : code;
}

/* How much to ask for; 0 to look again later. A serial port's timeouts may make a read wait for all
 * that it asks. And the system makes one call at a time on a handle that is not overlapped, so a
 * read that waited there would hold up the writes. */
static DWORD size_to_read(const helper *self, DWORD room)
{
    const brt_stream_traits *traits = traits_of(self);
    HANDLE object = brt_object_of(self->stream);
    bool may_wait = !traits->synchronous || !traits->two_way;
    COMSTAT line;
    DWORD waiting;
    if (traits->serial && ClearCommError(object, &(DWORD){0}, &line)) {
        return line.cbInQue ? brt_at_most(line.cbInQue, room) : may_wait;
    }
    if (traits->pipe && !may_wait && PeekNamedPipe(object, NULL, 0, NULL, &waiting, NULL)) {
        return waiting ? room : 0;
    }
    if (traits->socket && !may_wait) {
        return WSAPoll(&(WSAPOLLFD){.fd = (SOCKET)object, .events = POLLRDNORM}, 1, 0) ? room : 0;
    }
    return room;
}

/* Gives false if the step is to stop. */
static bool pause_unless_stopping(helper *self)
{
    brt_event_wait(&self->wake, berth_now() + POLL_PAUSE);
    return !atomic_load(&self->stopping);
}

static DWORD read_some(helper *self, DWORD *bytes)
{
    const brt_stream_traits *traits = traits_of(self);
    do {
        DWORD size = size_to_read(self, (DWORD)self->buffer.size);
        bool reads = size && !atomic_load(&self->stopping);
        DWORD code =
            reads ? (self->turn ? read_for_a_turn : call)(self, size, bytes) : ERROR_NO_DATA;
        if (*bytes || (code && code != ERROR_NO_DATA)) {
            return code;
        }
        if (!code && !traits->serial) {
            return traits->pipe ? 0 : ERROR_HANDLE_EOF; /* on a pipe it is an empty message */
        }
    } while (pause_unless_stopping(self));
    return ERROR_OPERATION_ABORTED;
}

/* A pipe that does not wait may take nothing of a write that does not fit whole. */
static DWORD write_some(helper *self, uint64_t *bytes)
{
    bool divisible = !brt_device_of(self->stream)->messages;
    do {
        for (DWORD size = (DWORD)self->buffer.size; size; size = divisible ? size / 2 : 0) {
            DWORD written = 0;
            DWORD code = call(self, size, &written);
            if (code || written) {
                *bytes = code == ERROR_OPERATION_ABORTED ? BERTH_BYTES_UNKNOWN : written;
                return code;
            }
        }
    } while (pause_unless_stopping(self));
    return ERROR_OPERATION_ABORTED;
}

static void perform(helper *self, brt_op *op)
{
    DWORD code = ERROR_OPERATION_ABORTED;
    DWORD received = 0;
    uint64_t sent = 0;
    if (!atomic_load(&self->stopping)) {
        code = self->writes ? write_some(self, &sent) : read_some(self, &received);
    }
    brt_iocp *iocp = iocp_of(self);
    brt_lock_take(&iocp->lock);
    BRT_ASSERT(self->op == op);
    self->op = NULL;
    /* An error of the object's own will come again. */
    if (self->interrupted && code && code != ERROR_OPERATION_ABORTED) {
        code = ERROR_OPERATION_ABORTED;
        sent = BERTH_BYTES_UNKNOWN;
    }
    self->interrupted = false;
    if (atomic_exchange(&self->stopping, false)) {
        brt_list_remove(&iocp->stopping_helpers, &self->link);
        atomic_store(&iocp->any_helper_stopping, iocp->stopping_helpers.first != NULL);
    }
    brt_lock_drop(&iocp->lock);
    brt_op_report(op, brt_step_result(op, code, self->writes ? sent : received));
}

/* The receive that gets the input may be a later one than the read began for, or none. */
static void read_console(helper *self)
{
    DWORD code = brt_console_fill(self->input, brt_object_of(self->stream), self->stop);
    brt_lock_take(&iocp_of(self)->lock);
    brt_op *op = self->op;
    self->op = NULL;
    brt_lock_drop(&iocp_of(self)->lock);
    if (op) {
        DWORD received = 0;
        code = code ? code : brt_console_take(self->input, self->buffer, &received);
        brt_op_report(op, brt_step_result(op, code, received));
    }
}

static void helper_main(void *argument)
{
    helper *self = argument;
    brt_iocp *iocp = iocp_of(self);
    for (;;) {
        brt_lock_take(&iocp->lock);
        brt_op *op = self->op;
        bool quits = self->quits;
        brt_lock_drop(&iocp->lock);
        if (quits) {
            return;
        }
        if (op && self->input) {
            read_console(self);
        } else if (op) {
            perform(self, op);
        } else {
            brt_event_wait(&self->wake, BERTH_FOREVER);
        }
    }
}

DWORD brt_helpers_open(berth_handle *stream, brt_stream_traits traits)
{
    brt_helpers *helpers = malloc(sizeof *helpers);
    if (!helpers) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    *helpers = (brt_helpers){
        .traits = traits, .directions = {{.stream = stream}, {.stream = stream, .writes = true}}};
    brt_device_of(stream)->helpers = helpers;
    return 0;
}

void brt_helpers_use_utf8(berth_handle *console)
{
    brt_device_of(console)->helpers->utf8 = true;
    brt_device_of(console)->messages = false;
}

void brt_helpers_close(brt_helpers *helpers)
{
    for (size_t i = 0; helpers && i < ARRAYSIZE(helpers->directions); i++) {
        helper *self = &helpers->directions[i];
        if (self->started) {
            brt_lock_take(&iocp_of(self)->lock);
            BRT_ASSERT(!self->op && !self->quits);
            self->quits = true;
            brt_lock_drop(&iocp_of(self)->lock);
            brt_event_set(&self->wake);
            while (self->input && WaitForSingleObject(self->thread.handle, 1) == WAIT_TIMEOUT) {
                CancelSynchronousIo(self->thread.handle);
            }
            brt_thread_join(&self->thread);
        }
        if (self->turn) {
            CloseThreadpoolTimer(self->turn);
        }
        brt_console_input_close(self->input);
        if (self->call_ended) {
            CloseHandle(self->call_ended);
        }
        if (self->stop) {
            CloseHandle(self->stop);
        }
    }
    free(helpers);
}

static helper *helper_of(const brt_op *op)
{
    return &brt_device_of(brt_op_handle(op))->helpers->directions[op->queue == BRT_OUTBOUND];
}

static berth_status start_thread(helper *self)
{
    if (!traits_of(self)->synchronous && !self->call_ended) {
        self->call_ended = CreateEventW(NULL, TRUE, FALSE, NULL);
        if (!self->call_ended) {
            return brt_checked(GetLastError());
        }
    }
    if (traits_of(self)->synchronous && traits_of(self)->pipe && !self->writes && !self->turn) {
        self->turn = CreateThreadpoolTimer(end_turn, self, NULL);
        if (!self->turn) {
            return brt_checked(GetLastError());
        }
    }
    if (helpers_of(self)->utf8 && !self->writes) {
        self->input = self->input ? self->input : brt_console_input_open();
        self->stop = self->stop ? self->stop : CreateEventW(NULL, FALSE, FALSE, NULL);
        if (!self->input || !self->stop) {
            return BERTH_NO_RESOURCES;
        }
    }
    berth_status status = brt_thread_start(&self->thread, "berth-helper", helper_main, self);
    self->started = !status;
    return status;
}

brt_result brt_helper_begin(brt_op *op, berth_buffer buffer)
{
    BRT_ASSERT(buffer.size > 0 && buffer.size <= MAXDWORD);
    helper *self = helper_of(op);
    if (!self->started && start_thread(self)) {
        return brt_step_result(op, ERROR_NO_SYSTEM_RESOURCES, 0);
    }
    brt_lock_take(&iocp_of(self)->lock);
    BRT_ASSERT(!self->op && !self->quits && !atomic_load(&self->stopping));
    self->op = op;
    self->buffer = buffer;
    brt_lock_drop(&iocp_of(self)->lock);
    brt_event_set(&self->wake);
    return brt_outcome(BRT_SUBMITTED_STEP, 0);
}

static void interrupt(helper *self)
{
    if (self->call_ended) {
        CancelIoEx(brt_object_of(self->stream), &self->overlapped);
    } else if (berth_now() >= self->spared_until && CancelSynchronousIo(self->thread.handle)) {
        self->interrupted = true;
    }
}

/* A `stop` that comes too late aborts the next step, which is then started again. */
bool brt_helper_cancel(brt_op *op)
{
    helper *self = helper_of(op);
    brt_iocp *iocp = iocp_of(self);
    brt_lock_take(&iocp->lock);
    BRT_ASSERT(!self->op || self->op == op);
    bool withdrawn = self->op && self->input;
    if (withdrawn) {
        self->op = NULL;
        SetEvent(self->stop);
    } else if (self->op && !atomic_exchange(&self->stopping, true)) {
        brt_list_append(&iocp->stopping_helpers, &self->link);
        atomic_store(&iocp->any_helper_stopping, true);
        self->spared_until = helpers_of(self)->utf8 ? berth_now() + CONSOLE_GRACE : 0;
        interrupt(self);
    }
    brt_lock_drop(&iocp->lock);
    brt_event_set(&self->wake);
    brt_iocp_alert(brt_op_port(op));
    return withdrawn;
}

bool brt_helpers_retry(brt_iocp *iocp)
{
    if (!atomic_load(&iocp->any_helper_stopping)) {
        return true;
    }
    brt_lock_take(&iocp->lock);
    BRT_LIST_EACH (link, &iocp->stopping_helpers) {
        interrupt(BERTH_CONTAINER_OF(link, helper, link));
    }
    brt_lock_drop(&iocp->lock);
    return false;
}
