/* Tickets and completions: the rules that every operation follows.
 *
 * A function that takes a `berth_ticket *` is a starting call. Any thread may make one. It returns
 *
 *   BERTH_OK     the operation started, and exactly one completion will follow. That completion
 *                carries every error from the operating system. Until it is delivered, the ticket
 *                and the operation's buffers belong to berth. It may be delivered on another
 *                thread before the starting call returns.
 *   BERTH_DONE   only after berth_with_inline: the operation is over, and no completion follows.
 *   an error     nothing started, and no completion follows: BERTH_INVALID_ARGUMENT (which
 *                includes the wrong kind of handle), BERTH_IN_USE (the ticket is), BERTH_CLOSING,
 *                BERTH_SHUT_DOWN, BERTH_FORKED or BERTH_NO_MEMORY.
 *
 * No callback runs inside a starting call. From delivery on berth never touches the ticket, so a
 * handler may reuse or free it. Strings and addresses passed in are copied. */
#ifndef BERTH_TICKET_H
#define BERTH_TICKET_H

#include "status.h"

/* The memory of one operation, owned by the caller and opaque. An all-zero ticket is ready for
 * use, and has no callback. */
typedef struct berth_ticket {
    BERTH_ALIGNED_ uint64_t opaque[20];
} berth_ticket;

/* In `bytes`, for a send that was cut short where the platform cannot tell how much went. */
#define BERTH_BYTES_UNKNOWN UINT64_MAX

/* The result of one operation. */
typedef struct berth_completion {
    berth_ticket *ticket;
    void *key;            /* the handle's key, or the one given to a call that takes a key */
    uint64_t bytes;       /* what was transferred, also when `status` is an error */
    berth_status status;  /* BERTH_CANCELLED after a cancel, a close or a shutdown */
    int32_t native_error; /* the errno or Win32 code behind `status`, or 0 */
    berth_handle *handle; /* the operation's handle or owner; null if none, and for a close */
    berth_handle *opened; /* a handle that the operation made, the program's to close; or null */
    void *buffer; /* what berth_recv_pooled filled, now the program's; a reader's bytes; or null */
} berth_completion;

/* What berth_port_run calls. `completion` is valid until the callback returns. */
typedef void berth_callback(const berth_completion *completion);

/* Names one start of one ticket. Never 0, and never given twice in a process. */
typedef uint64_t berth_id;

/* Prepares the memory of a ticket that is not in use, whatever it holds. `callback` may be null. */
BERTH_API void berth_ticket_init(berth_ticket *ticket, berth_callback *callback);

/* The same, for a ticket that only its callback can deal with, such as a library's or a task's.
 * berth_port_wait never returns its completions: it calls the callback. */
BERTH_API void berth_ticket_init_private(berth_ticket *ticket, berth_callback *callback);

/* Modifiers. Each applies to the ticket's next starting call alone, and returns `ticket`:
 *
 *     berth_recv(socket, berth_with_timeout(&c->ticket, 30 * BERTH_SECOND), buffer, size);
 *
 * On a ticket that is in use they do nothing, and the starting call gives BERTH_IN_USE. */

/* Sets the callback, which may be null. Unlike the other modifiers, this one lasts. */
BERTH_API berth_ticket *berth_with_callback(berth_ticket *ticket, berth_callback *callback);

/* Gives the operation a deadline, `timeout` from now or at the berth_now reading `deadline`. Then
 * it is cancelled, and completes with BERTH_TIMED_OUT. Of several, the earliest holds. */
BERTH_API berth_ticket *berth_with_timeout(berth_ticket *ticket, berth_time timeout);
BERTH_API berth_ticket *berth_with_deadline(berth_ticket *ticket, berth_time deadline);

/* Stores the id that the operation will have, for berth_cancel; 0 if the ticket is in use. */
BERTH_API berth_ticket *berth_with_id(berth_ticket *ticket, berth_id *id);

/* Makes an operation that is started on a port (a timer, post, job, ...) count as one of `owner`,
 * a handle of that port: closing `owner` cancels it and waits for its handler, and it runs in
 * `owner`'s serial context. It keeps its own key. An operation started on a handle ignores this. */
BERTH_API berth_ticket *berth_with_owner(berth_ticket *ticket, berth_handle *owner);

/* Lets the starting call return BERTH_DONE, with the outcome in `*result`, in place of the
 * completion. That happens only for a socket or pipe operation that the system finished at once,
 * when nothing earlier in its direction is undelivered, and at most BERTH_INLINE_BUDGET times in a
 * row on one handle; and as <berth/sync.h> and <berth/buffered.h> say. `result` is not used after
 * the starting call returns. */
BERTH_API berth_ticket *berth_with_inline(berth_ticket *ticket, berth_completion *result);
#define BERTH_INLINE_BUDGET 16

/* The id of the operation that is using the ticket, or 0 when it is free. Any thread. */
BERTH_API berth_id berth_ticket_id(const berth_ticket *ticket);

/* Whether the last starting call since berth_ticket_init gave BERTH_OK, whether or not its
 * completion has been delivered. For code that lends a ticket to a function of the program's, and
 * must know whether to wait. The handler must not use the ticket again meanwhile. */
BERTH_API bool berth_ticket_started(const berth_ticket *ticket);

/* Asks operation `id` to stop. It still completes exactly once: with BERTH_CANCELLED, or with its
 * own result if that came first or the system would not interrupt it. A stale id does nothing.
 * Any thread; the caller keeps the ticket's memory valid during the call.
 * Gives BERTH_OK, BERTH_NOT_PENDING (finished, stale or not yet started) or BERTH_INVALID_ARGUMENT.
 */
BERTH_API berth_status berth_cancel(berth_ticket *ticket, berth_id id);

#endif
