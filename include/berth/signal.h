/* Signals, as completions. Any thread may call these.
 *
 * A signal is one of the numbers below, or on Linux any other of the system's. Windows has four of
 * them. There a wait for any other is accepted and never ends by itself, so that one source serves
 * both systems. */
#ifndef BERTH_SIGNAL_H
#define BERTH_SIGNAL_H

#include "ticket.h"

/* The numbers are those of Linux. */
enum {
    BERTH_SIGHUP = 1,  /* on Windows: the console is closing, and the process has 5 s left */
    BERTH_SIGINT = 2,  /* on Windows: Ctrl-C */
    BERTH_SIGQUIT = 3, /* on Windows: Ctrl-Break */
    BERTH_SIGKILL = 9, /* cannot be waited for */
    BERTH_SIGUSR1 = 10,
    BERTH_SIGUSR2 = 12,
    BERTH_SIGTERM = 15, /* on Windows: a service's stop; a sign-out or shutdown, with 5 s left */
    BERTH_SIGWINCH = 28,
    BERTH_SIGNAL_MAX = 64
};

/* Completes when the process gets the signal, with its number in `bytes`. One signal completes
 * every wait for it, on every port. One that finds no wait on a port that has asked before is kept
 * for that port's next; several may arrive as one.
 *
 * The first call replaces the program's handler, and works even if the program blocks or ignores
 * the signal. The earlier handler comes back when every port that asked has released the signal or
 * been destroyed, and in a forked child. A real fault, such as a bad address, still goes to the
 * earlier handler or ends the process.
 *
 * A starting call. It gives BERTH_INVALID_ARGUMENT for a signal that cannot be caught, and can also
 * give BERTH_NO_RESOURCES. */
BERTH_API berth_status berth_signal_wait(berth_port *port, berth_ticket *ticket, void *key,
                                         int number);

/* Ends the port's interest in a signal, if it has any: its waits complete with BERTH_CANCELLED, and
 * a kept signal is forgotten. This does not affect berth_stop_requested.
 * Gives BERTH_INVALID_ARGUMENT or BERTH_FORKED. */
BERTH_API berth_status berth_signal_release(berth_port *port, int number);

#endif
