/* Files on Windows. */
#ifndef BRT_WIN32_FS_FS_H
#define BRT_WIN32_FS_FS_H

#include "io/watch.h"
#include "objects/handle.h"
#include "objects/provider.h"
#include "sys/platform.h"

#include <berth.h>

/* ---- Opening by path ----
 * Between the program's paths and the files and directories that they name. */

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

/* ---- Private files ----
 * Files and directories whose mode gives nothing to the group or to others. */

/* For making one with `mode`. `*security` is null, which inherits, unless the mode is private. */
DWORD brt_security_for(uint32_t mode, SECURITY_ATTRIBUTES **security);

/* CreateDirectory, with a mode. */
DWORD brt_create_directory(const wchar_t *path, uint32_t mode);

/* ---- Attributes ----
 * From what the system says of a file to a berth_file_info. */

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

/* ---- Transfers ---- */

/* Both give 0 if the system does not say. */
DWORD brt_attributes_of(HANDLE file);
DWORD brt_sector_size_of(HANDLE file);

/* For a new handle: decides which of its transfers are overlapped. */
void brt_file_prepare(berth_handle *file);

/* These block until their call has ended, and queue no packet. `reply` may be empty. */
DWORD brt_file_read_piece(berth_handle *file, berth_buffer buffer, uint64_t offset, DWORD *bytes);
DWORD brt_file_control(berth_port *port, HANDLE file, DWORD control, berth_buffer request,
                       berth_buffer reply);
DWORD brt_write_now(berth_port *port, HANDLE pipe, berth_buffer buffer, DWORD *bytes);

/* Before a close, which releases locks only in its own time, and not while there is a duplicate. */
void brt_file_unlock_all(berth_handle *file);

DWORD brt_file_set_size(HANDLE file, uint64_t size);

/* ---- Links ---- */

/* Writes the target as berth_link_read does. Gives ERROR_NOT_A_REPARSE_POINT for anything else. */
DWORD brt_link_target(const char *path, char *text, size_t room);

/* ---- Listing ----
 * What a directory's handle keeps for listing, in its `memory`. */

void brt_listing_release(berth_handle *directory);

/* ---- Watched paths ----
 * Windows' paths and names, as a watch needs them: in UTF-8, with '/' between names. */

#define BRT_NT_DELETE_PENDING ((NTSTATUS)0xC0000056)

/* brt_checked, straight after a call on a path. What is being removed counts as not found. */
berth_status brt_path_failure(DWORD code);

/* Replaces the 8.3 names in `path`, which is relative to `directory`, and whose last name may be
 * `gone`. Gives false if it cannot. */
bool brt_lengthen_names(HANDLE directory, char path[BRT_PATH_SIZE], bool gone);

#endif
