/* OpenSSL's way to a layer's wire. It has no buffer of its own. */
#ifndef BRT_TLS_BIO_H
#define BRT_TLS_BIO_H

#include <berth/layer.h>
#include <openssl/bio.h>

/* A BIO's data. */
typedef struct brt_tls_link {
    berth_wire *wire; /* null outside the layer's functions, where all I/O fails */
    berth_status failure;
} brt_tls_link;

/* Null for a BIO of another method, which a program may use with a context's SSL_CTX. */
brt_tls_link *brt_tls_link_of(BIO *bio);

/* Null if memory is short. */
BIO_METHOD *brt_tls_bio_method(void);

#endif
