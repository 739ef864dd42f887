/* Behaviours that Windows has, and that some releases of Wine lack. win32/probes.c tries each. */
#ifndef TEST_PROBES_H
#define TEST_PROBES_H

#include "test.h"

enum behaviour {
    /* Of completion ports */
    CONCURRENCY_LIMIT,
    LAST_IN_FIRST_OUT,
    LEAVING_A_PORT,
    /* Of threads and processes */
    CTRL_BREAK,
    THREAD_STATES,
    USAGE_AFTER_EXIT,
    /* Of pipes */
    FIRST_PIPE_INSTANCE,
    ONE_WAY_PIPES,
    WHOLE_MAILSLOT_MESSAGES,
    /* Of sockets */
    BROADCAST_FLAG,
    DELIVERY_FIGURES,
    MULTICAST_BY_INDEX,
    NOT_CONNECTED_ERROR,
    NOT_JOINED_ERROR,
    PEER_AFTER_RESET,
    RESET_AFTER_POLL,
    SEND_CONTROL,
    /* Of sockets, where Linux differs from Windows and Wine passes that on */
    BROADCAST_TO_INTERFACE,
    LOOPBACK_WITHOUT_LIMIT,
    WINDOWS_INTERFACE_NAMES,
    /* Of files */
    FILE_NAME_LISTS,
    HOST_LINKS_SHOWN,
    JUNCTIONS,
    LONG_REAL_PATHS,
    PRIVATE_READ_ONLY,
    READ_ONLY_ENFORCED,
    REPLACING_OPEN_FILES,
    SPARSE_FILES,
    SYMBOLIC_LINKS,
    /* Of watches */
    WATCH_OF_MOVED_FOLDERS,
    WATCH_OF_OLD_FOLDERS,
    WATCH_OF_REMOVAL,
    BEHAVIOURS
};

/* Under Wine, tries the behaviour, and gives a reason to skip if it is missing. Windows and Linux
 * themselves get null, so that no fault of a probe's can hide a test there. */
#ifdef _WIN32
const char *lack_of(enum behaviour behaviour);
const char *behaviour_name(enum behaviour behaviour);
#else
static inline const char *lack_of(enum behaviour behaviour)
{
    bool lacks = behaviour == DELIVERY_FIGURES && under_gvisor();
    return lacks ? "under gVisor: it does not tell what it has yet to deliver" : NULL;
}
#endif

/* Skips the test if the behaviour is missing. */
static inline void need_behaviour(enum behaviour behaviour)
{
    const char *lack = lack_of(behaviour);
    if (lack)
        SKIP(lack);
}

#endif
