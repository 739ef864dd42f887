/* Opening a file, and its attributes. */
#include "io/file.h"

#include <stdlib.h>

/* ---- Paths ---- */

void brt_path_clean_up(brt_op *op)
{
    free(brt_path_args_of(op)->path);
}

void brt_paths_clean_up(brt_op *op)
{
    free(brt_path_args_of(op)->path);
    free(brt_path_args_of(op)->second.path);
}

berth_status brt_start_on_path(berth_port *port, berth_ticket *ticket, void *key,
                               brt_path_call call)
{
    berth_status status = brt_op_claim(ticket, call.provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_path_args *args = brt_path_args_of(op);
    *args = call.args;
    status = brt_text_copy(call.path, BERTH_PATH_MAX, &args->path);
    if (!status && call.provider->clean_up == brt_paths_clean_up) {
        status = brt_text_copy(call.second_path, BERTH_PATH_MAX, &args->second.path);
    }
    return brt_start_on_port(port, op, key, status ? status : brt_unless(!call.invalid));
}

berth_status berth_file_rename(berth_port *port, berth_ticket *ticket, void *key, const char *from,
                               const char *to)
{
    static const brt_provider provider = BRT_PATHS_PROVIDER("file_rename", brt_system_rename);
    brt_path_call call = {&provider, from, .second_path = to, .args.second.path = NULL};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_file_remove(berth_port *port, berth_ticket *ticket, void *key, const char *path)
{
    static const brt_provider provider = BRT_PATH_PROVIDER("file_remove", brt_system_remove);
    return brt_start_on_path(port, ticket, key, (brt_path_call){&provider, .path = path});
}

/* ---- Opening ---- */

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

/* ---- Attributes ---- */

berth_status berth_file_size(berth_handle *file, berth_ticket *ticket, berth_file_info *info)
{
    static const brt_provider provider = {
        .name = "file_size",
        .handles = BRT_ON(FILE),
        BRT_SYSTEM_STEPS(brt_system_size),
        .start = brt_step_start,
        .advance = brt_step_advance,
        .memory = {BRT_IN_PLACE(brt_size_args, info)},
    };
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_size_args_of(brt_op_of(ticket))->info = info;
    return brt_start_on_handle(file, brt_op_of(ticket), BERTH_OK);
}

berth_status berth_file_describe(berth_port *port, berth_ticket *ticket, void *key,
                                 const char *path, uint32_t flags, berth_file_info *info)
{
    static const brt_provider provider =
        BRT_PATH_READER("file_describe", brt_system_describe, describe.info);
    brt_path_call call = {&provider, path, .args.describe = {info, .follows = !flags},
                          .invalid = !info || (flags && flags != BERTH_FILE_NO_FOLLOW)};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_file_set_mode(berth_port *port, berth_ticket *ticket, void *key,
                                 const char *path, uint32_t mode)
{
    static const brt_provider provider = BRT_PATH_PROVIDER("file_set_mode", brt_system_set_mode);
    brt_path_call call = {&provider, path, .args.mode = mode, .invalid = mode > BRT_MODE_MAX};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_file_set_times(berth_port *port, berth_ticket *ticket, void *key,
                                  const char *path, int64_t accessed, int64_t modified)
{
    static const brt_provider provider = BRT_PATH_PROVIDER("file_set_times", brt_system_set_times);
    brt_path_call call = {&provider, path, .args.times = {accessed, modified},
                          .invalid = accessed == BERTH_TIME_KEEP && modified == BERTH_TIME_KEEP};
    return brt_start_on_path(port, ticket, key, call);
}
