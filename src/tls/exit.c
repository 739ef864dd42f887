/* OpenSSL 3 frees its globals in an exit handler, while other threads still run. Its first user in
 * a process can forbid that, and berth-tls does. If another came first, the clean-up waits for the
 * calls that berth-tls is making, and no more are made. */
#include "internal.h"

#include <openssl/ssl.h>
#include <stdatomic.h>
#include <stdint.h>

/* Threads count their holds on different cache lines, mostly. */
#define COUNTER_BITS 6
#define CACHE_LINE 64
/* A hold is never dropped if exit is called inside it, or if a fork left its thread behind. */
#define PATIENCE_MS 2000

struct brt_tls_hold {
    _Alignas(CACHE_LINE) atomic_int count;
};

static brt_tls_hold holds[1 << COUNTER_BITS];
static atomic_bool being_freed;
static bool prepared;

brt_tls_hold *brt_tls_hold_openssl(void)
{
    brt_tls_hold *hold;
    uint32_t stack = (uint32_t)((uintptr_t)&hold >> 16);
    hold = &holds[stack * UINT32_C(2654435761) >> (32 - COUNTER_BITS)];
    atomic_fetch_add(&hold->count, 1);
    if (atomic_load(&being_freed)) {
        atomic_fetch_sub(&hold->count, 1);
        return NULL;
    }
    return hold;
}

berth_status brt_tls_drop_openssl(brt_tls_hold *hold, berth_status status)
{
    atomic_fetch_sub(&hold->count, 1);
    return status;
}

#if OPENSSL_VERSION_MAJOR < 4
static void await_holds(void)
{
    atomic_store(&being_freed, true);
    int waited = 0;
    for (size_t i = 0; i < sizeof holds / sizeof *holds; i++) {
        while (atomic_load(&holds[i].count) && waited++ < PATIENCE_MS && brt_tls_let_others_run()) {
        }
    }
}

/* The newest handler runs first, so libssl registers its own before this one. */
static void prepare(void)
{
    brt_tls_pin();
    prepared = OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL) && OPENSSL_atexit(await_holds);
}
#else
/* From version 4 on, OpenSSL has no exit handler. */
static void prepare(void)
{
    prepared = true;
}
#endif

bool brt_tls_prepare_for_exit(void)
{
    static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
    return CRYPTO_THREAD_run_once(&once, prepare) && prepared;
}
