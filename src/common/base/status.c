/* The names and messages of statuses. */
#include "base/sys.h"

#define TEXT(value) #value
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

typedef struct description {
    const char *name, *message;
} description;

static description describe(berth_status status)
{
#define ROW(name, value, message) [value] = {#name, message},
    static const description known[] = {BERTH_STATUS_LIST(ROW)};
#undef ROW
    if ((unsigned)status < sizeof known / sizeof *known) {
        return known[status];
    }
    if (status >= BERTH_FIRST_USER_STATUS && (unsigned)status <= UINT8_MAX) {
        return (description){"BERTH_USER_STATUS", "a status of the program's own"};
    }
    return (description){"BERTH_UNKNOWN_STATUS", "unknown status"};
}

const char *berth_status_name(berth_status status)
{
    return describe(status).name;
}

const char *berth_status_message(berth_status status)
{
    return describe(status).message;
}

BRT_THREAD_LOCAL(int32_t, own_native_error)

berth_status brt_fail(berth_status status, int32_t native_error)
{
    *own_native_error() = native_error;
    return status;
}

int32_t berth_native_error(void)
{
    return *own_native_error();
}

const char *berth_version(void)
{
    return VERSION_TEXT(BERTH_VERSION_MAJOR, BERTH_VERSION_MINOR, BERTH_VERSION_PATCH);
}
