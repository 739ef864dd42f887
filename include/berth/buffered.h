/* A buffered reader and a buffered writer, for any stream. See docs/streams.md.
 *
 * A call with a ticket is a starting call on the stream: its completion carries the stream's key,
 * and closing the stream cancels it. It gives BERTH_IN_USE until the completion of the reader's, or
 * the writer's, previous one is delivered. Neither holds memory while it waits with no bytes. */
#ifndef BERTH_BUFFERED_H
#define BERTH_BUFFERED_H

#include "buffer_pool.h"

/* Reading. One thread at a time uses a reader, and nothing else receives on its stream.
 *
 * A read that succeeds has its bytes in the completion's `buffer` and `bytes`. They stay the
 * reader's, and are valid until its next starting call or its clearing. A read that the buffered
 * bytes can answer may complete inline, however many did before it.
 *
 * A read that fails takes nothing, so after a cancel or a deadline it can be made again. If the
 * stream ends first, the status is BERTH_END_OF_STREAM and berth_reader_peek shows what was left.
 * Other statuses are those of berth_recv, and BERTH_NO_MEMORY, which lasts. */

/* The most bytes in a delimiter. */
#define BERTH_DELIMITER_MAX 16

/* Opaque. It stays in place while it has an operation. */
typedef struct berth_reader {
    BERTH_ALIGNED_ uint64_t opaque[40];
} berth_reader;

/* Prepares the memory of a reader, whatever it holds. `source` is a stream, or a file, which is
 * read from its start. A stream's bytes arrive through `pool`, whose buffers go back at once, or if
 * that is null through the port's own. Gives BERTH_INVALID_ARGUMENT; the reader can then only be
 * cleared. */
BERTH_API berth_status berth_reader_init(berth_reader *reader, berth_handle *source,
                                         berth_buffer_pool *pool);

/* Drops the buffered bytes and frees their memory. Call it when done with a reader, before or after
 * the stream's close. Gives BERTH_IN_USE while the reader has an operation. */
BERTH_API berth_status berth_reader_clear(berth_reader *reader);

/* Takes exactly `size` bytes. Memory grows with what arrives, not with what is asked for. */
BERTH_API berth_status berth_reader_read_exact(berth_reader *reader, berth_ticket *ticket,
                                               size_t size);

/* Takes the bytes up to `delimiter`, which has 1 to BERTH_DELIMITER_MAX bytes and is copied, and
 * drops the delimiter. Completes with BERTH_TOO_LARGE as soon as there are more than `limit`. */
BERTH_API berth_status berth_reader_read_until(berth_reader *reader, berth_ticket *ticket,
                                               const void *delimiter, size_t delimiter_size,
                                               size_t limit);

/* As berth_reader_read_until, for a line that ends with "\n" or "\r\n". In the buffer, a zero byte
 * follows the line. */
BERTH_API berth_status berth_reader_read_line(berth_reader *reader, berth_ticket *ticket,
                                              size_t limit);

/* Completes when at least `size` bytes are buffered, and gives all of them without taking any. */
BERTH_API berth_status berth_reader_fill(berth_reader *reader, berth_ticket *ticket, size_t size);

/* The buffered bytes, valid as those of a read are. Empty while the reader has an operation. */
BERTH_API berth_buffer berth_reader_peek(const berth_reader *reader);

/* Takes the first `size` of those. Gives BERTH_INVALID_ARGUMENT for more, or BERTH_IN_USE. */
BERTH_API berth_status berth_reader_consume(berth_reader *reader, size_t size);

/* Writing. Any number of threads may use a writer at once, also during its flush. */

/* Opaque. It stays in place while it has an operation. */
typedef struct berth_writer {
    BERTH_ALIGNED_ uint64_t opaque[40];
} berth_writer;

/* Prepares the memory of a writer, whatever it holds. It will hold at most `limit` bytes, with
 * those being flushed. Gives BERTH_INVALID_ARGUMENT, also for a `limit` of 0. */
BERTH_API berth_status berth_writer_init(berth_writer *writer, berth_handle *stream, size_t limit);

/* Drops what has not been flushed, and frees its memory. Call it when done with a writer, before or
 * after the stream's close. Gives BERTH_IN_USE while the writer has an operation. */
BERTH_API berth_status berth_writer_clear(berth_writer *writer);

/* Copy the bytes to the end of the writer, all in one piece. Nothing is sent until a flush.
 * They give BERTH_INVALID_ARGUMENT, BERTH_TOO_LARGE beyond the limit, or BERTH_NO_MEMORY.
 *
 * So that the peer never sees a hole, a writer's first failure lasts: every later write gives it,
 * and every later flush completes with it. It is therefore enough to check the flush. */
BERTH_API berth_status berth_writer_write(berth_writer *writer, const void *data, size_t size);
BERTH_API berth_status berth_writer_writev(berth_writer *writer, const berth_buffer *buffers,
                                           size_t count);

/* Sends what has been written so far, as one berth_send with its `bytes` and statuses. After one
 * that was cancelled or timed out, the lasting failure is BERTH_STREAM_BROKEN. With nothing to send
 * it can complete inline. */
BERTH_API berth_status berth_writer_flush(berth_writer *writer, berth_ticket *ticket);

/* How many bytes the writer holds, with those being flushed. */
BERTH_API size_t berth_writer_size(const berth_writer *writer);

#endif
