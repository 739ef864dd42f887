/* From OpenSSL's errors to statuses and reasons. */
#include "internal.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdio.h>

brt_tls_hold *brt_tls_begin_call(berth_tls_reason *reason)
{
    brt_tls_hold *hold = brt_tls_hold_openssl();
    if (hold) {
        ERR_clear_error();
    }
    if (reason) {
        reason->text[0] = '\0';
    }
    return hold;
}

berth_status brt_tls_end_call(brt_tls_hold *hold, berth_tls_reason *reason, berth_status status)
{
    if (hold) {
        ERR_clear_error();
    }
    status = hold ? brt_tls_drop_openssl(hold, status) : BERTH_SHUT_DOWN;
    if (status && reason && !reason->text[0]) {
        (void)snprintf(reason->text, sizeof reason->text, "%s", berth_status_message(status));
    }
    return status;
}

berth_status brt_tls_refuse(berth_tls_reason *reason, berth_status status, const char *subject,
                            const char *problem)
{
    if (reason) {
        (void)snprintf(reason->text, sizeof reason->text, "%.400s: %.100s", subject, problem);
    }
    return status;
}

berth_status brt_tls_file_failure(berth_tls_reason *reason, const char *path, const char *problem)
{
    berth_status status = BERTH_CERTIFICATE_UNUSABLE;
    for (unsigned long error; (error = ERR_get_error());) {
        int cause = ERR_GET_REASON(error);
        if (ERR_GET_LIB(error) == ERR_LIB_BIO && cause == BIO_R_NO_SUCH_FILE) {
            status = BERTH_NOT_FOUND;
        } else if (ERR_GET_LIB(error) == ERR_LIB_SYS && cause == EACCES) {
            status = BERTH_ACCESS_DENIED;
        } else if (cause == ERR_R_MALLOC_FAILURE) {
            status = BERTH_NO_MEMORY;
        }
    }
    return brt_tls_refuse(reason, status, path,
                          status == BERTH_CERTIFICATE_UNUSABLE ? problem
                                                               : berth_status_message(status));
}

static berth_status status_of_verification(long result)
{
    switch (result) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return BERTH_CERTIFICATE_EXPIRED;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return BERTH_CERTIFICATE_WRONG_NAME;
    case X509_V_ERR_INVALID_PURPOSE:
    case X509_V_ERR_EE_KEY_TOO_SMALL:
    case X509_V_ERR_CA_KEY_TOO_SMALL:
    case X509_V_ERR_CA_MD_TOO_WEAK:
        return BERTH_CERTIFICATE_UNUSABLE;
    case X509_V_ERR_OUT_OF_MEM:
        return BERTH_NO_MEMORY;
    default:
        return BERTH_CERTIFICATE_UNTRUSTED;
    }
}

static berth_status status_of_cause(int cause)
{
    switch (cause) {
    case ERR_R_MALLOC_FAILURE:
        return BERTH_NO_MEMORY;
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
        return BERTH_CERTIFICATE_UNTRUSTED;
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_VERSION_TOO_LOW:
    case SSL_R_NO_SHARED_CIPHER:
    case SSL_R_NO_SHARED_GROUPS:
    case SSL_R_NO_SUITABLE_KEY_SHARE:
    case SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS:
    case SSL_R_NO_SUITABLE_SIGNATURE_ALGORITHM:
    case SSL_R_NO_APPLICATION_PROTOCOL:
        return BERTH_HANDSHAKE_REFUSED;
    case SSL_R_SSLV3_ALERT_UNEXPECTED_MESSAGE:
    case SSL_R_SSLV3_ALERT_BAD_RECORD_MAC:
    case SSL_R_TLSV1_ALERT_RECORD_OVERFLOW:
    case SSL_R_TLSV1_ALERT_DECODE_ERROR:
        return BERTH_PROTOCOL_ERROR;
    default:
        /* The peer's other alerts. TLS 1.3 refuses a client after that has finished. */
        return cause >= SSL_AD_REASON_OFFSET && cause <= SSL_AD_REASON_OFFSET + (int)UINT8_MAX
                   ? BERTH_HANDSHAKE_REFUSED
                   : BERTH_PROTOCOL_ERROR;
    }
}

berth_status brt_tls_stream_failure(const SSL *ssl, const char **text)
{
    unsigned long first = 0;
    for (unsigned long error; (error = ERR_get_error());) {
        first = !first && ERR_GET_LIB(error) == ERR_LIB_SSL ? error : first;
    }
    long result = SSL_get_verify_result(ssl);
    if (ERR_GET_REASON(first) == SSL_R_CERTIFICATE_VERIFY_FAILED && result != X509_V_OK) {
        *text = X509_verify_cert_error_string(result);
        return status_of_verification(result);
    }
    berth_status status = status_of_cause(ERR_GET_REASON(first));
    const char *known = first ? ERR_reason_error_string(first) : NULL;
    *text = known ? known : berth_status_message(status);
    return status;
}
