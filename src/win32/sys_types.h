/* The types of "base/sys.h" on Windows. No system header is included, so that its macros stay out
 * of the common layer. */
#ifndef BRT_SYS_TYPES_H
#define BRT_SYS_TYPES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct brt_lock {
    void *word; /* an SRWLOCK */
} brt_lock;

void brt_lock_take(brt_lock *lock);
bool brt_lock_try(brt_lock *lock);
void brt_lock_drop(brt_lock *lock);
bool brt_lock_is_held(brt_lock *lock);

typedef struct brt_event {
    _Atomic uint32_t set;
} brt_event;

typedef struct brt_thread {
    void *handle;
    void (*body)(void *);
    void *argument;
} brt_thread;

typedef bool brt_signal_mask; /* there are no signals */

typedef struct brt_probe {
    void *thread;
} brt_probe;

#if defined(__GNUC__) && !defined(__clang__)
/* GCC emulates _Thread_local in its runtime library, which aborts when memory runs out and may be a
 * DLL. So the variable goes in the image's TLS section, which the loader copies for each thread. */
void *brt_thread_copy_of(const void *original);
#define BRT_THREAD_LOCAL(type, name)                                                               \
    static type *name(void)                                                                        \
    {                                                                                              \
        static type original __attribute__((section(".tls$")));                                    \
        return brt_thread_copy_of(&original);                                                      \
    }
#else
/* Not every MSVC that has C11 atomics has _Thread_local. */
#ifdef _MSC_VER
#define BRT_PER_THREAD __declspec(thread)
#else
#define BRT_PER_THREAD _Thread_local
#endif
#define BRT_THREAD_LOCAL(type, name)                                                               \
    static type *name(void)                                                                        \
    {                                                                                              \
        static BRT_PER_THREAD type value;                                                          \
        return &value;                                                                             \
    }
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses. */
#define BRT_THREAD_LOCAL_DECLARE(type, name) type *name(void);
#define BRT_THREAD_LOCAL_DEFINE(type, name)                                                        \
    BRT_THREAD_LOCAL(type, name##_storage)                                                         \
    type *name(void)                                                                               \
    {                                                                                              \
        return name##_storage();                                                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* The kernel takes a client only for an AcceptEx that waits: see io/socket.h. */
#define BRT_ACCEPTS_OVERLAP 1

#endif
