/* A port's watches share one inotify instance, of which a user has few. A source is one of its
 * watch descriptors. The kernel does not use a number twice, so it also tells files apart. */
#include "io/watch/watch.h"
#include "step/step.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define OWN_EVENTS (IN_ATTRIB | IN_MOVE_SELF | IN_DONT_FOLLOW | IN_MASK_ADD)
#define NAME_EVENTS (OWN_EVENTS | IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_EXCL_UNLINK)

#define EVENTS_SIZE 16384

typedef struct brt_listener {
    brt_thread thread;
    int inotify;
    int stop;   /* an eventfd */
    int mounts; /* has priority data after each mount or unmount; -1 if there is no /proc */
    _Alignas(struct inotify_event) char events[EVENTS_SIZE];
} brt_listener;

static brt_source *find_source(const brt_notifier *notifier, int descriptor)
{
    brt_keyed *found = brt_table_find(&notifier->sources, (uint64_t)descriptor, NULL);
    return found ? BERTH_CONTAINER_OF(found, brt_source, keyed) : NULL;
}

static brt_notice_kind kind_of(uint32_t mask)
{
    return mask & (IN_CREATE | IN_MOVED_TO)        ? BRT_APPEARED
           : mask & (IN_DELETE | IN_IGNORED)       ? BRT_DELETED
           : mask & (IN_MOVED_FROM | IN_MOVE_SELF) ? BRT_RENAMED_AWAY
           : mask & IN_MODIFY                      ? BRT_WRITTEN
           : mask & IN_ATTRIB                      ? BRT_ATTRIBUTES_SET
                                                   : BRT_UNKNOWN_CHANGES;
}

static void pass_on(brt_notifier *notifier, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW) {
        brt_notifier_announce(notifier, BRT_NEWS_OVERFLOW);
        return;
    }
    brt_source *source = find_source(notifier, event->wd);
    if (source) {
        brt_source_notify(notifier, source, kind_of(event->mask), event->mask & IN_ISDIR,
                          event->len ? event->name : "");
    }
}

/* Passes on the events that have come by now. */
static void drain(brt_notifier *notifier)
{
    brt_listener *self = notifier->listener;
    int left = 0;
    ioctl(self->inotify, FIONREAD, &left);
    for (ssize_t size; left > 0 && (size = read(self->inotify, self->events, EVENTS_SIZE)) > 0;) {
        left -= (int)size;
        for (size_t at = 0; at < (size_t)size;) {
            const struct inotify_event *event = (const void *)(self->events + at);
            pass_on(notifier, event);
            at += sizeof *event + event->len;
        }
    }
}

static void listen_main(void *argument)
{
    brt_notifier *notifier = argument;
    const brt_listener *self = notifier->listener;
    for (;;) {
        struct pollfd wanted[] = {
            {.fd = self->stop, .events = POLLIN},
            {.fd = self->mounts, .events = POLLPRI},
            {.fd = self->inotify, .events = POLLIN},
        };
        /* poll refuses more descriptors than the limit on open files, which can be lowered. */
        if (poll(wanted, 3, -1) < 0) {
            brt_nap(10 * BERTH_MILLISECOND);
            wanted[0].revents = eventfd_read(self->stop, &(eventfd_t){0}) ? 0 : POLLIN;
        }
        if (wanted[0].revents) {
            return;
        }
        brt_lock_take(&notifier->lock);
        drain(notifier);
        if (wanted[1].revents) {
            brt_notifier_announce(notifier, BRT_NEWS_MOUNTS);
        }
        brt_lock_drop(&notifier->lock);
    }
}

static void free_listener(brt_notifier *notifier)
{
    brt_listener *self = notifier->listener;
    const int descriptors[] = {self->inotify, self->stop, self->mounts};
    for (size_t i = 0; i < 3; i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
    free(self);
    notifier->listener = NULL;
}

static berth_status open_descriptors(brt_listener *self)
{
    self->stop = self->mounts = -1;
    self->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (self->inotify < 0) {
        return brt_fail_errno();
    }
    self->stop = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (self->stop < 0) {
        return brt_fail_errno();
    }
    self->mounts = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC);
    return self->mounts < 0 && brt_is_shortage(brt_status_of(errno)) ? brt_fail_errno() : BERTH_OK;
}

berth_status brt_listener_start(brt_notifier *notifier)
{
    brt_listener *self = malloc(sizeof *self);
    if (!self) {
        return brt_fail(BERTH_NO_MEMORY, ENOMEM);
    }
    notifier->listener = self;
    berth_status status = open_descriptors(self);
    status =
        status ? status : brt_thread_start(&self->thread, "berth-notify", listen_main, notifier);
    if (status) {
        free_listener(notifier);
    }
    return status;
}

void brt_listener_stop(brt_notifier *notifier)
{
    eventfd_write(notifier->listener->stop, 1);
    brt_thread_join(&notifier->listener->thread);
    free_listener(notifier);
}

berth_status brt_source_open(brt_notifier *notifier, const char *path, brt_scope scope,
                             brt_source **source)
{
    uint32_t mask = scope == BRT_SCOPE_NAMES    ? NAME_EVENTS
                    : scope == BRT_SCOPE_OBJECT ? OWN_EVENTS | IN_MODIFY
                                                : NAME_EVENTS | IN_MODIFY;
    int descriptor = inotify_add_watch(notifier->listener->inotify, path, mask);
    if (descriptor < 0) {
        /* ENOSPC is the user's limit on watch descriptors. */
        return errno == ENOSPC ? brt_fail(BERTH_NO_RESOURCES, errno) : brt_fail_errno();
    }
    *source = find_source(notifier, descriptor);
    if (*source) {
        drain(notifier); /* so that the new mark hears of nothing earlier */
        return BERTH_OK;
    }
    *source = calloc(1, sizeof **source);
    if (*source && brt_table_add(&notifier->sources, &(*source)->keyed, (uint64_t)descriptor)) {
        return BERTH_OK;
    }
    free(*source);
    inotify_rm_watch(notifier->listener->inotify, descriptor);
    return brt_fail(BERTH_NO_MEMORY, ENOMEM);
}

void brt_source_close(brt_notifier *notifier, brt_source *source)
{
    inotify_rm_watch(notifier->listener->inotify, (int)source->keyed.hash);
    brt_table_remove(&notifier->sources, &source->keyed);
    free(source);
}

void brt_name_key(const char *directory, const char *name, char key[BRT_KEY_SIZE])
{
    (void)directory;
    snprintf(key, BRT_KEY_SIZE, "%s", name);
}

berth_status brt_path_absolute(const char *path, char absolute[BRT_PATH_SIZE])
{
    *absolute = '\0';
    if (*path != '/' && !getcwd(absolute, BRT_PATH_SIZE)) {
        return errno == ERANGE ? brt_fail(BERTH_NAME_TOO_LONG, errno) : brt_fail_errno();
    }
    size_t length = strlen(absolute);
    size_t room = BRT_PATH_SIZE - length;
    bool fits = (size_t)snprintf(absolute + length, room, "%s%s", length ? "/" : "", path) < room;
    return fits ? BERTH_OK : brt_fail(BERTH_NAME_TOO_LONG, ENAMETOOLONG);
}

size_t brt_path_root(const char *path)
{
    return *path == '/';
}

/* A link that stops being one between the two calls has a notice to come. */
berth_status brt_path_look(const char *path, brt_found *found, char target[BRT_PATH_SIZE])
{
    struct stat about;
    if (lstat(path, &about)) {
        berth_status status = brt_fail_errno();
        *found = status == BERTH_ACCESS_DENIED ? BRT_FOUND_DENIAL : BRT_FOUND_NOTHING;
        return status == BERTH_ACCESS_DENIED || status == BERTH_NOT_FOUND ? BERTH_OK : status;
    }
    *found = S_ISDIR(about.st_mode) ? BRT_FOUND_DIRECTORY : BRT_FOUND_FILE;
    if (S_ISLNK(about.st_mode)) {
        ssize_t length = readlink(path, target, BERTH_PATH_MAX);
        if (length < 0 && errno != ENOENT && errno != EINVAL && errno != ENOTDIR) {
            return brt_fail_errno();
        }
        *found = length < 0 ? BRT_FOUND_NOTHING : BRT_FOUND_LINK;
        target[length < 0 ? 0 : length] = '\0';
    }
    return BERTH_OK;
}

berth_status brt_walk_mark_other_names(brt_walk *walk, const char *path)
{
    return brt_walk_mark(walk, path, BRT_SCOPE_OBJECT, "");
}

brt_watch *brt_watch_of(berth_handle *handle)
{
    return brt_slot_of(handle)->watch;
}

void brt_watch_attach(berth_handle *handle, brt_watch *watch)
{
    brt_slot_of(handle)->watch = watch;
}

const brt_system_op brt_system_watch_open = {.perform = brt_watch_perform_open};
const brt_system_op brt_system_watch_read = {.perform = brt_watch_perform_read};
