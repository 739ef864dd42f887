/* Lines: connections whose peer keeps what reaches it, so that a whole stream can be checked. */
#ifndef SIM_LINES_H
#define SIM_LINES_H

#include "kernel.h"

typedef struct sim_line sim_line;

/* For the program. */

void sim_lines_begin(void);
void sim_line_act(void);
void sim_lines_check_quiet(void);
void sim_lines_end(void);

/* For the kernel. */

/* Null if the native handle, or the operation's, is not a line's. */
sim_line *sim_line_on(berth_native native);
sim_line *sim_line_of(const brt_op *op);

void sim_line_takes(sim_line *line, const uint8_t *data, size_t size);

/* Gives how many bytes the peer has put at `data`: 0 at its end. */
size_t sim_line_gives(sim_line *line, uint8_t *data, size_t size);

void sim_line_fails(sim_line *line);
uint64_t sim_line_undelivered(const sim_line *line);
void sim_line_hangs_up(sim_line *line);

#endif
