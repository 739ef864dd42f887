/* A port as the guest of another library's loop. Each host has a file, with its test. */
#ifndef TEST_GUEST_H
#define TEST_GUEST_H

#include "fixtures.h"

/* Starts a task that uses timers, a job, a file call, posts and a connection, and then waits for a
 * byte that never comes. Gives the port's pollable. */
berth_native guest_start(void);

/* For the host to call when that is ready. Gives false once the port has shut down. */
bool guest_run(void);

/* For the host to call every GUEST_TICK_MS. Once the task is idle and a few ticks have passed with
 * no call of guest_run, it shuts the port down. A loop that spins fails before that. */
#define GUEST_TICK_MS 10
void guest_tick(void);

/* After the loop has ended. */
void guest_end(void);

#endif
