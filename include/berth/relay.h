/* Moving bytes from one stream to another, as a proxy does. */
#ifndef BERTH_RELAY_H
#define BERTH_RELAY_H

#include "ticket.h"

/* Sends on `to` whatever `from` receives, and completes with BERTH_OK at the end of `from`. It does
 * not pass the end on: follow it with berth_half_close or a close. With any status, `bytes` is how
 * many `to` took, or BERTH_BYTES_UNKNOWN. An error of either stream ends it with that status.
 *
 * It receives one piece at a time, and no more until that is sent, so a slow reader slows the
 * sender. While it waits for input it holds no buffer. Receives and sends that were started earlier
 * go first; later ones would fall between its pieces.
 *
 * It completes with BERTH_TIMED_OUT once nothing has moved for `idle_timeout`, which may be
 * BERTH_FOREVER. What a relay from `to` to `from` moves counts too, so a long download does not
 * time out the silent direction, and so does what a peer takes out of the system's buffer.
 *
 * A cancel, a shutdown, or a close of either stream stops it. BERTH_CANCELLED and BERTH_TIMED_OUT
 * promise that every byte received was sent, so the streams can be used further. If some had to be
 * dropped, because `to` would not take them within 250 ms, the status is BERTH_STREAM_BROKEN
 * instead, and so is that of every later send on `to`. A draining close of `to` lets the current
 * piece finish.
 *
 * A starting call, and an operation of `from`, whose key it carries. The close of `to` waits until
 * it is delivered. The two are streams of any kind on one port, and may be the same; or `from` is
 * a file, which is read from its start to its end. A file as `to` is BERTH_INVALID_ARGUMENT. An
 * `idle_timeout` of 0 is BERTH_INVALID_ARGUMENT, a half-closed `to` is BERTH_CLOSING, and a stream
 * under a layer is BERTH_IN_USE. A second relay from one stream completes with BERTH_IN_USE. */
BERTH_API berth_status berth_relay(berth_handle *from, berth_ticket *ticket, berth_handle *to,
                                   berth_time idle_timeout);

#endif
