/* The state of one TLS stream. berth runs a layer's functions one at a time, so it needs no lock.
 */
#ifndef BRT_TLS_STREAM_H
#define BRT_TLS_STREAM_H

#include "bio.h"
#include "context.h"

typedef struct brt_tls_stream {
    SSL *ssl;
    berth_tls *tls;
    brt_tls_link link;
    bool established;
    size_t tickets_due;   /* a server's, until its first write */
    berth_status failure; /* final for both directions */
    const char *failure_text;
    brt_tls_peer *peer; /* a client's */
    /* While the system is asked about a server: what that sent, its own first; and the answer. */
    STACK_OF(X509) * presented;
    STACK_OF(X509) * trusted;
} brt_tls_stream;

extern const berth_layer brt_tls_layer;

#endif
