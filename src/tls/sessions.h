/* Resumption. A server keeps nothing, since it gives out tickets. A client keeps the newest.
 *
 * A resumed handshake checks no certificate, so a session holds only what its full handshake
 * proved. It ends with the first certificate of that handshake to expire, or after the SSL_CTX's
 * timeout, and a renewed ticket keeps that end. Only a server that trusts the same authorities
 * resumes it. */
#ifndef BRT_TLS_SESSIONS_H
#define BRT_TLS_SESSIONS_H

#include "context.h"

/* Once the context has its authorities. */
bool brt_tls_sessions_open(berth_tls *tls);

/* With the context's lock held, or no other user. */
void brt_tls_sessions_forget(berth_tls *tls);

/* Has a client offer its newest session with `peer`, if it has one, and keep those that it is
 * given. `peer` must outlast `ssl`. */
bool brt_tls_resume(berth_tls *tls, SSL *ssl, brt_tls_peer *peer);

#endif
