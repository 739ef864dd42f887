/* Behaviours that Windows and Linux have, and that some releases of Wine lack. */
#ifndef TEST_PROBES_H
#define TEST_PROBES_H

enum behaviour {
    CTRL_BREAK,
    CONCURRENCY_LIMIT,
    LAST_IN_FIRST_OUT,
    MAILSLOTS_ON_PORTS,
    PEER_AFTER_RESET
};

/* Under Wine, tries the behaviour, and skips the test if it is missing. Elsewhere the test runs. */
#ifdef _WIN32
void need_behaviour(enum behaviour behaviour);
#else
#define need_behaviour(behaviour) ((void)(behaviour))
#endif

#endif
