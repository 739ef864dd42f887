/* What the end of a port needs of layered streams. */
#ifndef BRT_IO_LAYER_OPEN_H
#define BRT_IO_LAYER_OPEN_H

#include <berth.h>

/* Closes those that are still open, on a port that has drained and is being destroyed. */
void brt_layers_close(berth_port *port);

#endif
