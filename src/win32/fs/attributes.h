/* From what the system says of a file to a berth_file_info. */
#ifndef BRT_FS_ATTRIBUTES_H
#define BRT_FS_ATTRIBUTES_H

#include "sys/platform.h"

typedef struct brt_facts {
    DWORD attributes;
    DWORD tag; /* only with FILE_ATTRIBUTE_REPARSE_POINT */
    uint64_t size;
    uint64_t accessed, modified; /* as in a FILETIME */
} brt_facts;

/* All but `id` and `links`. */
berth_file_info brt_info_of(brt_facts facts);

DWORD brt_describe_object(HANDLE object, berth_file_info *info);
DWORD brt_describe_path(const char *path, bool follows, berth_file_info *info);

/* The attributes of a new file with that mode. */
static inline DWORD brt_attributes_for(uint32_t mode)
{
    return mode & 0200 ? 0 : FILE_ATTRIBUTE_READONLY;
}

#endif
