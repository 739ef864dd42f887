/* Files and directories whose mode gives nothing to the group or to others. */
#ifndef BRT_FS_PRIVATE_H
#define BRT_FS_PRIVATE_H

#include "sys/platform.h"

/* For making one with `mode`. `*security` is null, which inherits, unless the mode is private. */
DWORD brt_security_for(uint32_t mode, SECURITY_ATTRIBUTES **security);

/* Makes an existing one private, or lets one that was made so inherit again. */
DWORD brt_apply_privacy(const char *path, uint32_t mode);

/* CreateDirectory, with a mode. */
DWORD brt_create_directory(const wchar_t *path, uint32_t mode);

#endif
