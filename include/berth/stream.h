/* Byte streams: TCP connections, local streams, pipes, and whatever is adopted as one. Those with a
 * ticket are starting calls.
 *
 * Receives are filled in starting order. Sends go out whole, in starting order, never interleaved.
 * An array of buffers belongs to berth until the completion, like the bytes it points to; it may
 * have any length. */
#ifndef BERTH_STREAM_H
#define BERTH_STREAM_H

#include "ticket.h"

/* Completes with at least one byte, with BERTH_END_OF_STREAM, or with an error such as BERTH_RESET.
 * No room for a byte is BERTH_INVALID_ARGUMENT. berth_recv also takes one datagram from a UDP
 * socket. */
BERTH_API berth_status berth_recv(berth_handle *stream, berth_ticket *ticket, void *data,
                                  size_t size);
BERTH_API berth_status berth_recvv(berth_handle *stream, berth_ticket *ticket,
                                   const berth_buffer *buffers, size_t count);

/* Completes when the system has taken every byte. A send that fails or is cancelled reports how
 * much went, and the sends started after it and before its completion is delivered complete with
 * BERTH_STREAM_BROKEN; if a part of it went, so does every later one. After berth_half_close a send
 * gives BERTH_CLOSING. berth_send also sends one datagram on a connected UDP socket. */
BERTH_API berth_status berth_send(berth_handle *stream, berth_ticket *ticket, const void *data,
                                  size_t size);
BERTH_API berth_status berth_sendv(berth_handle *stream, berth_ticket *ticket,
                                   const berth_buffer *buffers, size_t count);

/* Takes back the berth_send or berth_sendv `id` if none of its bytes has gone, as when a newer
 * state has replaced it. It completes with BERTH_CANCELLED, and unlike after berth_cancel, the
 * sends behind it go out. Any thread; the caller keeps the ticket's memory valid during the call.
 * Gives BERTH_OK, BERTH_IN_USE if it is too late and the send goes on, BERTH_NOT_PENDING, or
 * BERTH_INVALID_ARGUMENT for another kind of operation. */
BERTH_API berth_status berth_send_withdraw(berth_ticket *ticket, berth_id id);

/* Send a copy of the bytes, with no ticket and no completion. They keep their place among the
 * stream's other sends, and stay together; but successive copies are joined, even on a pipe that
 * carries messages. Any thread or task may call these, and they never wait.
 *
 * A plain close, a shutdown and an exit let copies finish, within the bounds that
 * berth_close states. If any is lost, every later send, berth_half_close, berth_wait_queued_below
 * and the close give the reason. These calls give it too; or BERTH_TOO_LARGE if the bytes would
 * take the stream beyond its limit, or one of a starting call's refusals. After those two, nothing
 * of the message is sent and the stream is as it was. */
BERTH_API berth_status berth_send_copy(berth_handle *stream, const void *data, size_t size);
BERTH_API berth_status berth_sendv_copy(berth_handle *stream, const berth_buffer *buffers,
                                        size_t count);

/* How many bytes of copies and shared buffers a stream queues at most: by default, and ever. */
#define BERTH_SEND_LIMIT_DEFAULT (8 * 1024 * 1024)
#define BERTH_SEND_LIMIT_MAX (1024 * 1024 * 1024)

/* Sets that limit. What is queued already stays. Any thread. Gives BERTH_INVALID_ARGUMENT, also for
 * 0 or more than BERTH_SEND_LIMIT_MAX, or BERTH_CLOSING. */
BERTH_API berth_status berth_set_send_limit(berth_handle *stream, size_t limit);

/* Completes when berth_handle_queued_bytes is less than `bytes`, which is at least 1. So with 1, it
 * waits until the system has everything. If the stream is broken, it completes with the reason. */
BERTH_API berth_status berth_wait_queued_below(berth_handle *stream, berth_ticket *ticket,
                                               uint64_t bytes);

/* Opaque: bytes with a count of references, which any number of streams on any ports can send. */
typedef struct berth_shared berth_shared;

/* Makes one of `size` bytes, with one reference. They are copied from `data`; or if that is null,
 * left for the caller to fill in before the first send. Gives BERTH_NO_MEMORY, or
 * BERTH_INVALID_ARGUMENT, also beyond BERTH_SEND_LIMIT_MAX. */
BERTH_API berth_status berth_shared_create(const void *data, size_t size, berth_shared **shared);

/* Its bytes, which are valid for as long as the caller has a reference. */
BERTH_API berth_buffer berth_shared_bytes(berth_shared *shared);

/* Retaining adds a reference, and returns `shared`. Releasing drops one, and the last frees the
 * bytes. Any thread. Null is ignored. */
BERTH_API berth_shared *berth_shared_retain(berth_shared *shared);
BERTH_API void berth_shared_release(berth_shared *shared);

/* berth_send_copy, except that the stream keeps a reference in place of a copy. The caller's own
 * reference stays the caller's. */
BERTH_API berth_status berth_send_shared(berth_handle *stream, berth_shared *shared);

/* Sends `head` (which may be null) and then `length` bytes of `file` from `offset`, as one send on
 * a TCP connection or a layered stream, with no buffer from the program. `file` is on the same
 * port, and its close waits for the send. Completes with BERTH_END_OF_STREAM if the file ends
 * first.
 *
 * The system may read the file's pages after the completion, so a later write can change what the
 * peer gets. Replace a file that is being served by a rename. */
BERTH_API berth_status berth_send_file(berth_handle *stream, berth_ticket *ticket, const void *head,
                                       size_t head_size, berth_handle *file, uint64_t offset,
                                       uint64_t length);

/* Tells the peer that no more will be sent, after the sends already started. Receiving goes on.
 * On a pipe, and on a local stream on Windows, it completes with BERTH_NOT_SUPPORTED. One that
 * fails, times out or is cancelled leaves the stream open for sends and another half-close. */
BERTH_API berth_status berth_half_close(berth_handle *stream, berth_ticket *ticket);

/* Completes with the next connection to a TCP or local listener in `opened`. Clients that have left
 * already may be skipped. An error, such as descriptors running out, is delivered after a pause
 * of 50 ms, so a handler may simply accept again. */
BERTH_API berth_status berth_accept(berth_handle *listener, berth_ticket *ticket);

#endif
