# shellcheck shell=bash
# Faults that tools/mutate plants in the examples: mutation NAME FILE OLD NEW TEST...

mutation nbd-changes-do-not-wait examples/nbd/disk.c \
    'uint64_t within = a->disk->block - 1;' 'uint64_t within = 0;' by_example nbd share_blocks
mutation nbd-aligned-write-does-not-wait examples/nbd/disk.c \
    '((a->request.offset | end_of(a) | b->request.offset | end_of(b)) & within)' \
    '((a->request.offset | end_of(a)) & within)' by_example nbd does_not_undo
mutation nbd-client-has-no-limit examples/nbd/client.c \
    'c->memory + cost_of(size) > MEMORY_MAX' 'false' by_example nbd floods
