/* From OpenSSL's queue of errors to a status and a reason. A `reason` may be null. */
#ifndef BRT_TLS_FAILURE_H
#define BRT_TLS_FAILURE_H

#include "exit.h"

#include <berth/tls.h>
#include <openssl/ssl.h>

/* Around a public call. The end gives `status`, sees that a failure has a reason, and leaves the
 * thread's queue empty. If the hold is null, the end gives BERTH_SHUT_DOWN instead. */
brt_tls_hold *brt_tls_begin_call(berth_tls_reason *reason);
berth_status brt_tls_end_call(brt_tls_hold *hold, berth_tls_reason *reason, berth_status status);

/* Writes "subject: problem", and gives `status`. */
berth_status brt_tls_refuse(berth_tls_reason *reason, berth_status status, const char *subject,
                            const char *problem);

/* After a failure to load `path`. `problem` is for a file that could be opened. */
berth_status brt_tls_file_failure(berth_tls_reason *reason, const char *path, const char *problem);

/* After a fatal error on a stream. `*text` is static. It empties the queue. */
berth_status brt_tls_stream_failure(const SSL *ssl, const char **text);

#endif
