#include "bio.h"

#include <string.h>

#define METHOD_NAME "berth wire"

/* It never reports an end: berth knows one without close_notify for what it is. */
static int read_wire(BIO *bio, char *data, size_t size, size_t *count)
{
    const brt_tls_link *link = BIO_get_data(bio);
    berth_buffer input = berth_wire_input(link->wire);
    *count = size < input.size ? size : input.size;
    BIO_clear_retry_flags(bio);
    if (!*count) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(data, input.data, *count);
    return !berth_wire_consume(link->wire, *count);
}

static int write_wire(BIO *bio, const char *data, size_t size, size_t *count)
{
    brt_tls_link *link = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    link->failure = link->failure ? link->failure : berth_wire_write(link->wire, data, size);
    *count = link->failure ? 0 : size;
    return !link->failure;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

brt_tls_link *brt_tls_link_of(BIO *bio)
{
    return bio && !strcmp(BIO_method_name(bio), METHOD_NAME) ? BIO_get_data(bio) : NULL;
}

BIO_METHOD *brt_tls_bio_method(void)
{
    /* It takes no index, since OpenSSL has few to give and each context has a method. */
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, METHOD_NAME);
    if (method) {
        BIO_meth_set_read_ex(method, read_wire);
        BIO_meth_set_write_ex(method, write_wire);
        BIO_meth_set_ctrl(method, control);
    }
    return method;
}
