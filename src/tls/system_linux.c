/* What berth-tls needs of Linux. */
#include "internal.h"

#include <dlfcn.h>
#include <poll.h>
#include <sys/auxv.h>

/* OpenSSL knows where the distribution keeps them, and heeds SSL_CERT_FILE and SSL_CERT_DIR. */
bool brt_tls_trust_system(SSL_CTX *ssl_ctx)
{
    return SSL_CTX_set_default_verify_paths(ssl_ctx);
}

void brt_tls_pin(void)
{
    static char here;
    Dl_info library;
    Dl_info program;
    if (dladdr(&here, &library) && dladdr((void *)getauxval(AT_PHDR), &program) &&
        library.dli_fbase != program.dli_fbase) {
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
}

bool brt_tls_let_others_run(void)
{
    poll(NULL, 0, 1);
    return true;
}
