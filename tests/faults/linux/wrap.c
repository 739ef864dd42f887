/* The requests for resources on Linux. */
#include "../faults.h"

#include <errno.h>
#include <liburing.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static bool fails(const char *function, int error)
{
    bool struck = faults_strike(function);
    errno = struck ? error : errno;
    return struck;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names. */
/* `made` is how many things the call leaves to be given back, in terms of its result `got`. */
#define FALLIBLE(type, name, parameters, arguments, error, failure, made)                          \
    WRAPPER(type, name, parameters)                                                                \
    {                                                                                              \
        if (fails(#name, error)) {                                                                 \
            return failure;                                                                        \
        }                                                                                          \
        type got = __real_##name arguments;                                                        \
        faults_account(made);                                                                      \
        return got;                                                                                \
    }

#define OPENER(name, parameters, arguments)                                                        \
    FALLIBLE(int, name, parameters, arguments, EMFILE, -1, 0)

FALLIBLE(void *, malloc, (size_t size), (size), ENOMEM, NULL, got != NULL)
FALLIBLE(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL, got != NULL)
FALLIBLE(char *, realpath, (const char *path, char *room), (path, room), ENOMEM, NULL, got && !room)
FALLIBLE(void *, aligned_alloc, (size_t unit, size_t size), (unit, size), ENOMEM, NULL, got != NULL)
FALLIBLE(void *, mmap64, (void *at, size_t size, int access, int flags, int file, off_t offset),
         (at, size, access, flags, file, offset), ENOMEM, MAP_FAILED, got != MAP_FAILED)
FALLIBLE(int, getaddrinfo,
         (const char *host, const char *service, const struct addrinfo *hints, void *found),
         (host, service, hints, found), ENOMEM, EAI_MEMORY, !got)
FALLIBLE(int, pthread_create, (pthread_t * id, void *options, void *(*body)(void *), void *with),
         (id, options, body, with), EAGAIN, EAGAIN, !got)
FALLIBLE(int, pthread_key_create, (pthread_key_t * key, void (*end)(void *)), (key, end), EAGAIN,
         EAGAIN, 0)
FALLIBLE(int, pthread_setspecific, (pthread_key_t key, void *value), (key, value), ENOMEM, ENOMEM,
         0)
FALLIBLE(FILE *, fopen64, (const char *path, const char *mode), (path, mode), EMFILE, NULL, 0)
FALLIBLE(int, io_uring_queue_init_params, (unsigned entries, void *ring, void *options),
         (entries, ring, options), ENOMEM, -ENOMEM, !got)
FALLIBLE(int, __clone, (void *body, void *stack, int flags, void *with, int *pidfd),
         (body, stack, flags, with, pidfd), EAGAIN, -1, 0)

OPENER(socket, (int family, int type, int protocol), (family, type, protocol))
OPENER(accept4, (int listener, void *from, void *size, int flags), (listener, from, size, flags))
OPENER(pipe2, (int ends[2], int flags), (ends, flags))
OPENER(open64, (const char *path, int flags, mode_t mode), (path, flags, mode))
OPENER(openat64, (int at, const char *path, int flags, mode_t mode), (at, path, flags, mode))
OPENER(timerfd_create, (int clock, int flags), (clock, flags))
OPENER(eventfd, (unsigned count, int flags), (count, flags))
OPENER(memfd_create, (const char *name, unsigned flags), (name, flags))
OPENER(epoll_create1, (int flags), (flags))
OPENER(inotify_init1, (int flags), (flags))

FALLIBLE(void *, opendir, (const char *path), (path), EMFILE, NULL, 0)
FALLIBLE(int, inotify_add_watch, (int instance, const char *path, uint32_t mask),
         (instance, path, mask), ENOSPC, -1, 0)

WRAPPER(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    return (number == SYS_openat2 && fails("openat2", EMFILE)) ||
                   (number == SYS_io_setup && fails("io_setup", EAGAIN)) ||
                   (number == SYS_io_submit && fails("io_submit", EAGAIN))
               ? -1
               : __real_syscall(number, a, b, c, d, e, f);
}

WRAPPER(int, epoll_ctl, (int set, int change, int descriptor, void *event))
{
    return change == EPOLL_CTL_ADD && fails("epoll_ctl", ENOMEM)
               ? -1
               : __real_epoll_ctl(set, change, descriptor, event);
}

WRAPPER(void, free, (void *block))
{
    faults_account(block ? -1 : 0);
    __real_free(block);
}

WRAPPER(int, munmap, (void *at, size_t size))
{
    faults_account(-1);
    return __real_munmap(at, size);
}

WRAPPER(void, freeaddrinfo, (struct addrinfo * found))
{
    faults_account(-1);
    __real_freeaddrinfo(found);
}

WRAPPER(int, pthread_join, (pthread_t id, void **value))
{
    faults_account(-1);
    return __real_pthread_join(id, value);
}

WRAPPER(void, io_uring_queue_exit, (struct io_uring * ring))
{
    faults_account(-1);
    __real_io_uring_queue_exit(ring);
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */
