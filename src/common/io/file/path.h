/* Renaming and removing files, and what all operations share that are one step on a path. */
#ifndef BRT_IO_FILE_PATH_H
#define BRT_IO_FILE_PATH_H

#include "io/system.h"

typedef struct brt_path_args {
    char *path;
    union {
        uint32_t mode;
        struct {
            char *path; /* a rename's new name, or a link's target */
            uint32_t flags;
        } second;
        struct {
            berth_file_info *info;
            bool follows;
        } describe;
        struct {
            int64_t accessed, modified;
        } times;
        struct {
            char *text;
            size_t size;
        } target;
        berth_space_info *space;
    };
} brt_path_args;

BRT_KEYED_ARGS(brt_path_args, brt_path_args_of);

extern const brt_system_op brt_system_rename, brt_system_remove;

void brt_path_clean_up(brt_op *op);
void brt_paths_clean_up(brt_op *op);

/* The initialiser of a provider with one path; with a `second`; or with one path, and a pointer to
 * where its `result` goes. */
#define BRT_PATH_PROVIDER(kind, entry)                                                             \
    {                                                                                              \
        BRT_PATH_STEPS(kind, entry), .clean_up = brt_path_clean_up                                 \
    }
#define BRT_PATHS_PROVIDER(kind, entry)                                                            \
    {                                                                                              \
        BRT_PATH_STEPS(kind, entry), .clean_up = brt_paths_clean_up                                \
    }
#define BRT_PATH_READER(kind, entry, result)                                                       \
    {                                                                                              \
        BRT_PATH_STEPS(kind, entry), .clean_up = brt_path_clean_up, .memory = {                    \
            BRT_IN_PLACE(brt_path_args, result)                                                    \
        }                                                                                          \
    }
#define BRT_PATH_STEPS(kind, entry)                                                                \
    .name = (kind), BRT_SYSTEM_STEPS(entry), .start = brt_step_start, .advance = brt_step_advance

/* A starting call's arguments. The paths are the program's. */
typedef struct brt_path_call {
    const brt_provider *provider;
    const char *path;
    const char *second_path; /* only for a BRT_PATHS_PROVIDER */
    brt_path_args args;
    bool invalid;
} brt_path_call;

berth_status brt_start_on_path(berth_port *port, berth_ticket *ticket, void *key,
                               brt_path_call call);

#define BRT_MODE_MAX 07777

#endif
