/* The user and groups that a child is to have. */
#ifndef BRT_LINUX_CHILD_USER_H
#define BRT_LINUX_CHILD_USER_H

#include <sys/types.h>

typedef struct brt_user {
    uid_t id;
    gid_t group;
    gid_t *groups; /* from malloc, or null; the caller frees it, also after a failure */
    int group_count;
} brt_user;

/* Looks up "USER" or "USER:GROUP", and may wait. `user` starts all zero. Gives an error number. */
int brt_user_find(const char *text, brt_user *user);

#endif
