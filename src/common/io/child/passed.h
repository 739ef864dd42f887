/* What a child is passed. The starting call makes a copy of each object, which the command owns. */
#ifndef BRT_IO_CHILD_PASSED_H
#define BRT_IO_CHILD_PASSED_H

#include "objects/handle.h"

typedef struct brt_passed {
    uint32_t number;
    berth_native copy;
    berth_handle *handle; /* while this entry has it reserved; else null */
    brt_identity is;      /* of its handle; all zero for a native value */
} brt_passed;

typedef struct brt_passing {
    brt_passed *each; /* from malloc, or null */
    size_t count;
    uint32_t highest; /* of the child's descriptors, with its standard streams */
} brt_passing;

/* Checks and copies the objects, and reserves their handles. `self` starts all zero. However this
 * ends, take the handles, and free `self`, which may be done twice. */
berth_status brt_passing_begin(brt_passing *self, berth_port *port, const berth_passed *given,
                               size_t count);
void brt_passing_free(brt_passing *self);

/* Moves the reserved handles to `handles`, which has room for BERTH_PASSED_MAX, and gives their
 * number. A command may be freed as soon as its start has begun. */
size_t brt_passing_take_handles(brt_passing *self, berth_handle **handles);

/* Closes the handles if the start has begun, or else gives them back. */
void brt_passing_conclude(berth_handle *const *handles, size_t count, bool started);

/* The entry for that descriptor, or null. */
const brt_passed *brt_passing_find(const brt_passing *self, uint32_t number);

/* The rest is the system's. */

/* Sets `passed->copy`, and changes nothing in the object. Failures go through brt_fail. */
berth_status brt_passed_copy(brt_passed *passed, berth_native native, uint32_t highest);
void brt_passed_close(const brt_passed *passed);

/* What the object is to the child. */
berth_native brt_passed_value(const brt_passed *passed);

#endif
