/* Takes the place of ring.c in a build without liburing. */
#include "disk/disk.h"

brt_disk_ring *brt_disk_ring_open(brt_disk_answer *answer)
{
    (void)answer;
    return NULL;
}

void brt_disk_ring_submit(brt_disk_ring *self, brt_list requests)
{
    (void)self, (void)requests;
}

void brt_disk_ring_close(brt_disk_ring *self)
{
    (void)self;
}
