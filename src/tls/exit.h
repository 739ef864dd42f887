/* Keeps OpenSSL from being freed under a worker when the process exits. */
#ifndef BRT_TLS_EXIT_H
#define BRT_TLS_EXIT_H

#include <berth/status.h>
#include <stdbool.h>

/* Comes before berth-tls first uses OpenSSL. */
bool brt_tls_prepare_for_exit(void);

/* Every call of OpenSSL's is made between these two, which may nest. A hold is null once OpenSSL
 * is being freed, and the caller then gives BERTH_SHUT_DOWN. The drop gives `status`. */
typedef struct brt_tls_hold brt_tls_hold;
brt_tls_hold *brt_tls_hold_openssl(void);
berth_status brt_tls_drop_openssl(brt_tls_hold *hold, berth_status status);

/* Each system's. The first keeps this library loaded for good. The second sleeps for a millisecond,
 * or gives false if the system has ended the other threads. */
void brt_tls_pin(void);
bool brt_tls_let_others_run(void);

#endif
