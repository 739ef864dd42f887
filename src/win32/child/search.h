/* Finding a program. CreateProcessW's own search would try the current directory first. */
#ifndef BRT_CHILD_SEARCH_H
#define BRT_CHILD_SEARCH_H

#include "sys/platform.h"

/* Room for any path that is found, with its terminator. */
#define BRT_PROGRAM_MAX 4352

/* Writes an absolute, normal path to `found`. `directory` and `search_path` may be null. */
DWORD brt_program_find(const char *program, const wchar_t *directory, const wchar_t *search_path,
                       wchar_t *found);

bool brt_is_batch_file(const wchar_t *found);

/* Whether it is a program of Cygwin, MSYS2 or Git Bash, to judge by what is installed with it. */
bool brt_is_cygwin_program(const wchar_t *found);

#endif
