/* Reading a symbolic link or a junction. */
#ifndef BRT_DIRECTORY_LINK_H
#define BRT_DIRECTORY_LINK_H

#include "sys/platform.h"

/* Writes the target as berth_link_read does. Gives ERROR_NOT_A_REPARSE_POINT for anything else. */
DWORD brt_link_target(const char *path, char *text, size_t room);

#endif
