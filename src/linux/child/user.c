#include "child/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* For one entry of the system's. A group's has the names of all its members. */
#define ENTRY_ROOM ((size_t)1 << 20)

/* To the kernel, the highest id means "no change". */
static bool read_id(const char *text, uint32_t *id)
{
    if (!*text || text[strspn(text, "0123456789")]) {
        return false;
    }
    unsigned long long number = strtoull(text, NULL, 10);
    *id = (uint32_t)number;
    return number < UINT32_MAX;
}

static int find_entry(const char *name, struct passwd *entry, char *room)
{
    struct passwd *found = NULL;
    uint32_t id;
    int error = read_id(name, &id) ? getpwuid_r(id, entry, room, ENTRY_ROOM, &found)
                                   : getpwnam_r(name, entry, room, ENTRY_ROOM, &found);
    return found ? 0 : error ? error : ENOENT;
}

static int find_with_own_groups(const char *name, brt_user *user, char *room)
{
    struct passwd entry;
    int error = find_entry(name, &entry, room);
    if (error) {
        return error;
    }
    enum { GROUPS_MAX = 65536 }; /* the kernel's */
    *user = (brt_user){entry.pw_uid, entry.pw_gid, malloc(GROUPS_MAX * sizeof(gid_t)), GROUPS_MAX};
    if (!user->groups) {
        return ENOMEM;
    }
    return getgrouplist(entry.pw_name, user->group, user->groups, &user->group_count) < 0 ? EIO : 0;
}

/* Numbers need no entries here. */
static int find_with_group(const char *name, const char *group_name, brt_user *user, char *room)
{
    if (!read_id(name, &user->id)) {
        struct passwd entry;
        int error = find_entry(name, &entry, room);
        if (error) {
            return error;
        }
        user->id = entry.pw_uid;
    }
    if (read_id(group_name, &user->group)) {
        return 0;
    }
    struct group entry;
    struct group *found = NULL;
    int error = getgrnam_r(group_name, &entry, room, ENTRY_ROOM, &found);
    if (!found) {
        return error ? error : ENOENT;
    }
    user->group = entry.gr_gid;
    return 0;
}

int brt_user_find(const char *text, brt_user *user)
{
    size_t size = strlen(text) + 1;
    char *name = malloc(size + ENTRY_ROOM);
    if (!name) {
        return ENOMEM;
    }
    char *colon = strchr(memcpy(name, text, size), ':');
    if (colon) {
        *colon = '\0';
    }
    int error = colon ? find_with_group(name, colon + 1, user, name + size)
                      : find_with_own_groups(name, user, name + size);
    free(name);
    return error;
}
