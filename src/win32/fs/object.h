/* Between the program's paths and the files and directories that they name. */
#ifndef BRT_FS_OBJECT_H
#define BRT_FS_OBJECT_H

#include "sys/platform.h"

/* Opens a file or directory for synchronous calls, with further FILE_FLAG_* `options`. */
DWORD brt_open_object(const char *path, DWORD access, DWORD options, HANDLE *object);

/* The \\?\ path of an open object, with no link in it and room for one more unit. The caller frees
 * it, also after an error. */
DWORD brt_final_path(HANDLE object, wchar_t **path);

/* Other reparse points, such as files in a cloud, are files and directories to a program. */
static inline bool brt_is_link_tag(DWORD tag)
{
    return tag == IO_REPARSE_TAG_SYMLINK || tag == IO_REPARSE_TAG_MOUNT_POINT;
}

/* Whether a path from brt_long_path names a symbolic link or a junction. */
bool brt_is_link(const wchar_t *path);

/* Writes `length` units as terminated UTF-8, with '/' between names. An unpaired surrogate becomes
 * U+FFFD. Gives ERROR_INSUFFICIENT_BUFFER if it does not fit. */
DWORD brt_narrow_path(const wchar_t *wide, size_t length, char *path, size_t room);

#endif
