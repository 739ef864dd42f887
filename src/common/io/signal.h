/* Signals. The system's hook for one is in place while any port has asked for it. */
#ifndef BRT_IO_SIGNAL_H
#define BRT_IO_SIGNAL_H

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

/* A service's manager has ordered it to stop. This raises BERTH_SIGTERM, also for the ports that
 * ask only later: the manager does not repeat itself. */
void brt_stop_ordered(void);

/* A time that a service asks its manager for, rounded up. */
static inline uint32_t brt_service_wait_ms(berth_time within)
{
    return within >= UINT32_MAX * BERTH_MILLISECOND
               ? UINT32_MAX
               : (uint32_t)((within + BERTH_MILLISECOND - 1) / BERTH_MILLISECOND);
}

/* In a forked child, where nothing is hooked. */
void brt_signals_forked(void);

#endif
