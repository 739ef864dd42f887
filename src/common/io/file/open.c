#include "io/file/open.h"

#include "io/file/path.h"

#include <stdlib.h>

#define USUAL_MODE 0666

brt_result brt_open_wrap(brt_op *op, berth_native file, uint64_t size, brt_identity is)
{
    brt_open_args *args = brt_open_args_of(op);
    is.kind = args->flags & BERTH_FILE_DIRECTORY ? BRT_HANDLE_DIRECTORY : BRT_HANDLE_FILE;
    is.file_flags |= args->flags & (BERTH_FILE_READ | BERTH_FILE_WRITE | BERTH_FILE_UNBUFFERED |
                                    BERTH_FILE_DIRECTORY);
    is.file_flags |= args->flags & BERTH_FILE_WRITE_THROUGH ? BRT_FILE_WRITE_THROUGH : 0;
    return brt_step_wrap(op, (brt_result){.bytes = size, .opened = file}, is, &args->opened);
}

static void clean_up(brt_op *op)
{
    free(brt_open_args_of(op)->path);
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = brt_open_args_of(op)->opened;
}

#define OPENING                                                                                    \
    .start = brt_step_start, .advance = brt_step_advance, .clean_up = clean_up, .describe = describe

static const brt_provider open_provider = {
    .name = "file_open",
    BRT_SYSTEM_STEPS(brt_system_open),
    OPENING,
};

static const brt_provider open_in_provider = {
    .name = "file_open_in",
    .handles = BRT_ON(DIRECTORY),
    BRT_SYSTEM_STEPS(brt_system_open_in),
    OPENING,
};

static bool flags_valid(uint32_t flags)
{
    uint32_t changing = BERTH_FILE_CREATE | BERTH_FILE_TRUNCATE;
    uint32_t allowed = BERTH_FILE_READ | BERTH_FILE_WRITE | BERTH_FILE_UNBUFFERED;
    allowed |= flags & BERTH_FILE_WRITE ? changing | BERTH_FILE_WRITE_THROUGH : 0;
    allowed |= flags & BERTH_FILE_CREATE ? BERTH_FILE_EXCLUSIVE : 0;
    allowed |= flags & changing ? 0 : BERTH_FILE_DEVICE;
    return flags == BERTH_FILE_DIRECTORY ||
           ((flags & (BERTH_FILE_READ | BERTH_FILE_WRITE)) && !(flags & ~allowed));
}

static berth_status set_args(brt_op *op, const char *path, uint32_t flags, uint32_t mode)
{
    brt_open_args *args = brt_open_args_of(op);
    args->flags = flags;
    args->mode = mode;
    berth_status status = brt_text_copy(path, BERTH_PATH_MAX, &args->path);
    return status ? status : brt_unless(flags_valid(flags) && mode <= BRT_MODE_MAX);
}

berth_status berth_file_open(berth_port *port, berth_ticket *ticket, void *key, const char *path,
                             uint32_t flags)
{
    return berth_file_open_with_mode(port, ticket, key, path, flags, USUAL_MODE);
}

berth_status berth_file_open_with_mode(berth_port *port, berth_ticket *ticket, void *key,
                                       const char *path, uint32_t flags, uint32_t mode)
{
    berth_status status = brt_op_claim(ticket, &open_provider);
    brt_op *op = brt_op_of(ticket);
    return status ? status : brt_start_on_port(port, op, key, set_args(op, path, flags, mode));
}

berth_status berth_file_open_in(berth_handle *directory, berth_ticket *ticket, const char *path)
{
    berth_status status = brt_op_claim(ticket, &open_in_provider);
    brt_op *op = brt_op_of(ticket);
    return status ? status
                  : brt_start_on_handle(directory, op, set_args(op, path, BERTH_FILE_READ, 0));
}

size_t berth_file_alignment(const berth_handle *file)
{
    return file && file->is.kind == BRT_HANDLE_FILE ? (size_t)1 << file->is.alignment_shift : 0;
}
