#include "base/arguments.h"

#include <stdlib.h>
#include <string.h>

/* A struct from a later release is accepted as long as it asks for nothing that is unknown here. */
berth_status brt_options_read(const void *given, void *known, size_t size)
{
    memset(known, 0, size);
    if (!given) {
        return BERTH_OK;
    }
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > BRT_STRUCT_MAX) {
        return BERTH_INVALID_ARGUMENT;
    }
    for (size_t i = size; i < given_size; i++) {
        if (((const char *)given)[i]) {
            return BERTH_INVALID_ARGUMENT;
        }
    }
    memcpy(known, given, given_size < size ? given_size : size);
    return BERTH_OK;
}

berth_status brt_text_check(const char *text, size_t limit)
{
    if (!text || !*text) {
        return BERTH_INVALID_ARGUMENT;
    }
    return strlen(text) <= limit ? BERTH_OK : BERTH_NAME_TOO_LONG;
}

berth_status brt_text_copy(const char *text, size_t limit, char **copy)
{
    *copy = NULL;
    berth_status status = brt_text_check(text, limit);
    if (status) {
        return status;
    }
    size_t size = strlen(text) + 1;
    *copy = malloc(size);
    if (!*copy) {
        return BERTH_NO_MEMORY;
    }
    memcpy(*copy, text, size);
    return BERTH_OK;
}
