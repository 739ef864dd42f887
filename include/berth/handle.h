/* Handles: keys, serial contexts, references and closing. Any thread may call these.
 *
 * A handle is valid until berth_close is called on it. After that it stays valid only inside the
 * handlers of its own operations, and for code that holds a reference. */
#ifndef BERTH_HANDLE_H
#define BERTH_HANDLE_H

#include "context.h"
#include "ticket.h"

/* A descriptor on Linux; a HANDLE or SOCKET on Windows. */
typedef intptr_t berth_native;

/* Sets the key that the handle's completions carry; it starts as null.
 * Gives BERTH_IN_USE once the handle has had an operation. */
BERTH_API berth_status berth_handle_set_key(berth_handle *handle, void *key);

/* Puts the handle in a serial context: that of `with`, or a new one if `with` is null. Handlers of
 * the handles in one context run one at a time, in completion order, close handlers included. It
 * is their thread's current context, so the tasks that they start stay in it. It lasts while a
 * handle or a task is in it. Gives BERTH_IN_USE once the handle has had an operation
 * or is in a context, BERTH_INVALID_ARGUMENT if `with` is in none or on another port, or
 * BERTH_NO_MEMORY. */
BERTH_API berth_status berth_handle_serialize(berth_handle *handle, berth_handle *with);

/* The serial context that the handle is in, or is moving to; null if it has none. The pointer is
 * valid while the handle is in it. berth_context_create_serial gives one to keep. */
BERTH_API berth_context *berth_handle_context(berth_handle *handle);

/* Moves the handle to a serial context of its port, with operations pending or not. Its handlers
 * still run one at a time and in completion order. Called inside the old context, the move happens
 * as that handler ends, and every later handler of the handle runs in the new one. Called
 * elsewhere, at most one more begins in the old one. A task moves itself, with berth_task_switch.
 * Gives BERTH_IN_USE for a handle that has had an operation and is in no context, BERTH_CLOSING,
 * BERTH_INVALID_ARGUMENT or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_handle_move(berth_handle *handle, berth_context *context);

/* The port that the handle belongs to. */
BERTH_API berth_port *berth_handle_port(const berth_handle *handle);

/* How many bytes the handle's sends, writes and appends have yet to hand to the system. It grows
 * while a peer is slow, so compare it with a limit of your own before you start more. */
BERTH_API uint64_t berth_handle_queued_bytes(berth_handle *handle);

/* A reference keeps a valid handle valid, and delays its close completion until it is released. */
BERTH_API void berth_handle_retain(berth_handle *handle);
BERTH_API void berth_handle_release(berth_handle *handle);

/* Cancels the handle's operations and closes it. The close completes after the handlers of all the
 * others have ended and every reference is released, so its handler may free the connection. With
 * a null ticket there is no completion, and a written file is closed on the thread that lets go of
 * it last. A close cannot be cancelled, and a shutdown does not refuse it. A starting call: a
 * second close gives BERTH_CLOSING.
 *
 * What was queued without a ticket is sent first, and a layered stream stays open until the peer's
 * system has what was sent. Either gives up, with BERTH_TIMED_OUT, on a peer that takes nothing for
 * 5 s, and after 60 s in all. BERTH_OPTION_RESET_ON_CLOSE makes it wait for neither. */
BERTH_API berth_status berth_close(berth_handle *handle, berth_ticket *ticket);

/* berth_close, except that sends, writes and flushes already started get `timeout` to finish. Those
 * that do not complete with BERTH_TIMED_OUT, and then so does the close.
 *
 * So that no reset destroys what was sent, a connection's input is discarded meanwhile, and then
 * until the peer ends its side or is silent: for 250 ms, or for a second once it has sent anything.
 * A peer that is still reading is not silent. A peer that is still sending at the timeout
 * gives BERTH_TIMED_OUT. With no memory for this, the sends still finish, and the close completes
 * with BERTH_NO_MEMORY. */
BERTH_API berth_status berth_close_draining(berth_handle *handle, berth_ticket *ticket,
                                            berth_time timeout);

/* Makes a handle that does no I/O. It serves as an owner (berth_with_owner), to cancel a set of
 * timers, posts and jobs together or to give them a serial context.
 * Gives BERTH_SHUT_DOWN or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_group_open(berth_port *port, berth_handle **group);

/* Takes over a socket, pipe, file or device. On success berth closes it in the end, and has made it
 * not inheritable, unless it is a standard stream; on failure it stays the caller's. On Linux its
 * blocking mode, which other processes may share, is never changed. A file also takes the calls of
 * <berth/stream.h>, at the position that it shares with them; on Windows only a file that is not
 * overlapped does, and it takes no others. Gives BERTH_IN_USE if a port has it already,
 * BERTH_INVALID_ARGUMENT if it is not open or, on Windows, is a socket or directory that is not
 * overlapped, BERTH_NOT_SUPPORTED for another kind of object, BERTH_SHUT_DOWN or
 * BERTH_NO_MEMORY. */
BERTH_API berth_status berth_adopt(berth_port *port, berth_native native, berth_handle **handle);

/* The native value, which stays berth's; -1 for a handle that has none. */
BERTH_API berth_native berth_handle_native(const berth_handle *handle);

/* Makes a handle for waiting on something that other code owns and does its own I/O on: a socket;
 * on Linux, any descriptor that can be polled; on Windows, an event, semaphore, waitable timer,
 * process, thread, job, change notification or console input. Closing the handle leaves the object
 * as it is, and its owner may close it first. The handle is for that object alone: open another for
 * the next one, even if it has the same number. Gives the statuses of berth_adopt: BERTH_IN_USE
 * only for an object that berth owns, and BERTH_NOT_SUPPORTED for a file on a disk and, on Windows,
 * for a pipe or a mutex. */
BERTH_API berth_status berth_foreign_open(berth_port *port, berth_native native,
                                          berth_handle **handle);

/* Complete with BERTH_OK when a read, or a write, on a foreign object would not block: that
 * includes end of stream and errors. A wait is for the object that the value names when the wait
 * starts. If its owner closes that, the wait may go on until the handle is closed. Starting calls.
 *
 * A Windows handle that is not a socket is readable when it is signalled. As with any wait, that
 * resets an auto-reset event or timer, and takes one from a semaphore; a wait that does not
 * complete with BERTH_OK has taken nothing. berth_wait_writable on it completes with
 * BERTH_NOT_SUPPORTED. */
BERTH_API berth_status berth_wait_readable(berth_handle *foreign, berth_ticket *ticket);
BERTH_API berth_status berth_wait_writable(berth_handle *foreign, berth_ticket *ticket);

#endif
