/* A file of blocks, with a transfer in flight for each. */
#ifndef TEST_DISK_BLOCKS_H
#define TEST_DISK_BLOCKS_H

#include "../io/scratch.h"

enum { BLOCK = BERTH_FILE_ALIGNMENT };

struct blocks {
    berth_handle *file;
    size_t count;
    char *data;
    struct op *ops;
};

/* Opens a nameless file that has `count` blocks of zeros, all on the disk, with READ_WRITE and
 * `flags`. Skips the test if the file system has no such mode. */
struct blocks blocks_open(berth_port *port, size_t count, uint32_t flags);

/* Start a transfer of traffic for each block, in a scattered order, every third as a vector. */
void blocks_write(struct blocks *blocks);
void blocks_read(struct blocks *blocks);

/* Waits for them all, and checks that the memory has the traffic. */
void blocks_await(struct blocks *blocks);

/* All three, and then it frees the memory. */
void blocks_check(struct blocks *blocks);
void blocks_free(struct blocks *blocks);

#endif
