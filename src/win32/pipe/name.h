/* The names of pipes, and who may open them. */
#ifndef BRT_PIPE_NAME_H
#define BRT_PIPE_NAME_H

#include "sys/platform.h"

/* The system's limit, with the terminator. */
#define BRT_PIPE_PATH_MAX 257

/* A pipe's name lives as long as any connection to it, so it cannot show whether anyone listens.
 * A plain name has a second pipe for that, its marker, which only the listener holds. */
typedef struct brt_pipe_name {
    wchar_t path[BRT_PIPE_PATH_MAX];
    wchar_t marker[BRT_PIPE_PATH_MAX]; /* empty for a name in the system's own form */
} brt_pipe_name;

DWORD brt_pipe_name_of(const char *name, brt_pipe_name *made);

/* A path that no other pipe has. */
void brt_pipe_path_unique(wchar_t *path);

/* The process's user, as static text. */
DWORD brt_user_sid(const char **text);

/* Makes the process's user a pipe's owner and its only user. By default everyone may read one. */
DWORD brt_pipe_security(SECURITY_ATTRIBUTES *security);

/* All that a client needs. GENERIC_WRITE would add the right to make instances of the pipe, and so
 * to take its other clients. */
#define BRT_PIPE_CLIENT_RIGHTS                                                                     \
    ((FILE_GENERIC_READ | FILE_GENERIC_WRITE) & ~(DWORD)FILE_CREATE_PIPE_INSTANCE)

/* The same owner, and those rights for every signed-in user. */
DWORD brt_pipe_public_security(SECURITY_ATTRIBUTES *security);

/* ERROR_ACCESS_DENIED if another user made the pipe: anyone can take a name that is free. */
DWORD brt_pipe_check_owner(HANDLE pipe);

#endif
