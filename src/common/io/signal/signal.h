/* Signals. The system's hook for one is in place while any port has asked for it. */
#ifndef BRT_IO_SIGNAL_SIGNAL_H
#define BRT_IO_SIGNAL_SIGNAL_H

#include <berth.h>

typedef uint64_t brt_signal_set;
#define BRT_SIGNAL_BIT(number) ((brt_signal_set)1 << ((number)-1))

/* The system's: the signals that ask a process to stop. */
extern const brt_signal_set brt_stop_signals;

/* The system's. While a signal is hooked, it calls brt_signal_raised on an ordinary thread. One
 * thread at a time calls these, with no lock of brt_signal_raised's held, and never hooks a signal
 * twice. */
berth_status brt_signal_hook(int number);
void brt_signal_unhook(int number);

/* The system's: whether the program ignores the signal, or did until it was hooked. */
bool brt_program_ignores(int number);

void brt_signal_raised(int number);

/* In a forked child, where nothing is hooked. */
void brt_signals_forked(void);

#endif
