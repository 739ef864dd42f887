/* Giving the test's own process a signal. Each system has one file. */
#ifndef TEST_RAISE_H
#define TEST_RAISE_H

#include <stdbool.h>

/* Comes before berth is asked for any signal. Ctrl-C is then not ignored, however the test began.
 */
void signals_prepare(void);

void ctrl_c_ignore(void);
bool ctrl_c_is_ignored(void);

/* One of the four that every system has. */
void signal_raise(int number);

#endif
