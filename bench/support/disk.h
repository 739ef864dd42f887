/* The disk workload: random 4 KiB blocks of one file are read or written, a fixed number at a time.
 * Each transfer in flight has a place, from 0 to the depth. */
#ifndef DISK_H
#define DISK_H

#include "bench.h"

enum { DISK_DEPTH_MAX = 1024, DISK_BLOCK_SIZE = 4096 };

/* What the command line asked for. */
extern struct disk_settings {
    const char *path;
    uint64_t size; /* the part of the file that is used */
    uint32_t depth;
    uint32_t writes, unbuffered, cold;
} disk;

/* The buffer of each place. */
extern char disk_blocks[DISK_DEPTH_MAX][DISK_BLOCK_SIZE];

/* Make a block the one for `offset`, and fail the run unless it is. */
void disk_stamp(void *block, uint64_t offset);
void disk_check_stamp(const void *block, uint64_t offset);

/* Reads the command line, which may also have `more`, and writes what the file lacks. */
void disk_prepare(const char *program, example_option more, int argc, char **argv);

/* Opens the file for a peer, as the settings ask. */
int disk_open(void);

/* Drops the file from the system's cache. */
void disk_evict(void);

/* Readies the next transfer in `place` and gives its offset, or returns false if the turn is over.
 */
bool disk_next(size_t place, uint64_t *offset);

/* Fails the run unless the transfer that gave `result` was whole, and its block is the right one.
 */
void disk_verify(size_t place, int64_t result);

/* The turn. `start` begins the transfer in a place if disk_next allows it, as does each completion.
 * `wait` handles some completions. */
uint64_t disk_turn(berth_time end, void (*start)(size_t place), void (*wait)(void));

/* bench_take_turns, with the unit that the settings call for. */
void disk_take_turns(bench_turn *turn);

#endif
