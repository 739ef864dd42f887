/* Takes the place of ring.c in a build without liburing. */
#include "ring.h"

#include <errno.h>

int brt_ring_probe(const char **why)
{
    *why = "berth was built without liburing";
    return ENOSYS;
}

size_t brt_ring_transfer(brt_transfer *const *transfers, size_t count)
{
    (void)transfers, (void)count;
    return 0;
}

void brt_ring_forked(void)
{
}
