#include "blocks.h"

#include <string.h>

/* A prime that divides no count of blocks. */
#define STRIDE 7919

static berth_buffer vectors[4096][3];

struct blocks blocks_open(berth_port *port, size_t count, uint32_t flags)
{
    CHECK_LE(count, COUNT_OF(vectors));
    struct scratch scratch;
    close_and_wait(scratch_create(port, &scratch, 0));
    berth_completion opening = file_try_open(port, scratch.path, READ_WRITE | flags);
    file_remove(port, scratch.path);
    if (opening.status == BERTH_NOT_SUPPORTED) {
        CHECK_OK(berth_port_destroy(port));
        SKIP("the temporary folder's file system has no unbuffered mode");
    }
    CHECK_OK(opening.status);
    struct blocks made = {opening.opened, count, berth_aligned_alloc(BLOCK, count * BLOCK),
                          zeros(count * sizeof(struct op))};
    CHECK(made.data);
    memset(made.data, 0, count * BLOCK);
    AWAIT_OK(made.ops,
             berth_file_write(made.file, op_ticket(made.ops), made.data, count * BLOCK, 0));
    return made;
}

static void start_all(struct blocks *blocks, bool writes)
{
    for (size_t n = 0; n < blocks->count; n++) {
        size_t i = n * STRIDE % blocks->count, unit = berth_file_alignment(blocks->file);
        char *block = blocks->data + i * BLOCK;
        berth_buffer *pieces = vectors[i];
        pieces[0] = (berth_buffer){block, i % 3 ? BLOCK : unit};
        pieces[2] = (berth_buffer){block + unit, BLOCK - unit};
        CHECK_OK((writes ? berth_file_writev : berth_file_readv)(
            blocks->file, op_ticket(&blocks->ops[i]), pieces, i % 3 ? 1 : 3, i * BLOCK));
    }
}

void blocks_write(struct blocks *blocks)
{
    traffic_write(blocks->data, blocks->count * BLOCK, 0);
    start_all(blocks, true);
}

void blocks_read(struct blocks *blocks)
{
    memset(blocks->data, 0, blocks->count * BLOCK);
    start_all(blocks, false);
}

void blocks_await(struct blocks *blocks)
{
    for (size_t i = 0; i < blocks->count; i++) {
        CHECK_OK(op_await(&blocks->ops[i]).status);
        CHECK_EQ(blocks->ops[i].result.bytes, BLOCK);
    }
    traffic_check(blocks->data, blocks->count * BLOCK, 0);
}

void blocks_check(struct blocks *blocks)
{
    blocks_write(blocks);
    blocks_await(blocks);
    blocks_read(blocks);
    blocks_await(blocks);
    blocks_free(blocks);
}

void blocks_free(struct blocks *blocks)
{
    berth_aligned_free(blocks->data);
    free(blocks->ops);
}
