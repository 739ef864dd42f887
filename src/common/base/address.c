/* IP addresses: making, parsing and printing them. */
#include "base/arguments.h"
#include "base/sys.h"

#include <inttypes.h>
#include <string.h>

/* An interface's index, or its name. */
static bool parse_scope(const char *text, uint32_t *scope)
{
    if (text[strspn(text, "0123456789")]) {
        *scope = brt_interface_index(text);
        return *scope;
    }
    uint64_t value = 0;
    for (const char *digit = text; *digit; digit++) {
        value = value * 10 + (uint64_t)(*digit - '0');
        if (value > UINT32_MAX) {
            return false;
        }
    }
    *scope = (uint32_t)value;
    return *text;
}

berth_status berth_address_parse(const char *host, uint16_t port, berth_address *address)
{
    char text[BERTH_ADDRESS_TEXT_MAX];
    if (!address || brt_text_check(host, sizeof text - 1)) {
        return BERTH_INVALID_ARGUMENT;
    }
    size_t length = strlen(host);
    size_t brackets = host[0] == '[' && host[length - 1] == ']';
    snprintf(text, sizeof text, "%.*s", (int)(length - 2 * brackets), host + brackets);

    berth_address parsed = {.family = strchr(text, ':') ? BERTH_IPV6 : BERTH_IPV4, .port = port};
    char *percent = strchr(text, '%');
    if (percent) {
        *percent = '\0';
    }
    if ((parsed.family == BERTH_IPV4 && (brackets || percent)) || !brt_ip_parse(text, &parsed) ||
        (percent && !parse_scope(percent + 1, &parsed.scope))) {
        return BERTH_INVALID_ARGUMENT;
    }
    *address = parsed;
    return BERTH_OK;
}

berth_status berth_address_format(const berth_address *address, char *text, size_t size)
{
    if (!text || !size) {
        return BERTH_INVALID_ARGUMENT;
    }
    char host[BERTH_ADDRESS_TEXT_MAX];
    int length = -1;
    if (address && brt_family_valid(address->family) && brt_ip_format(address, host, sizeof host)) {
        unsigned port = address->port;
        if (address->family == BERTH_IPV4) {
            length = snprintf(text, size, "%s:%u", host, port);
        } else if (address->scope) {
            length = snprintf(text, size, "[%s%%%" PRIu32 "]:%u", host, address->scope, port);
        } else {
            length = snprintf(text, size, "[%s]:%u", host, port);
        }
    }
    if (length < 0 || (size_t)length >= size) {
        *text = '\0';
        return BERTH_INVALID_ARGUMENT;
    }
    return BERTH_OK;
}
