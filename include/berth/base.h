/* Types and macros that every other header uses. */
#ifndef BERTH_BASE_H
#define BERTH_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The version of these headers. */
#define BERTH_VERSION_MAJOR 0
#define BERTH_VERSION_MINOR 3
#define BERTH_VERSION_PATCH 0

#ifdef __cplusplus
#define BERTH_LINKAGE extern "C"
#else
#define BERTH_LINKAGE extern
#endif

/* berth exports functions only, so a program needs no macro to choose static or shared linking. */
#if defined(BERTH_BUILDING_SHARED) && defined(_WIN32)
#define BERTH_API BERTH_LINKAGE __declspec(dllexport)
#elif defined(BERTH_BUILDING_SHARED) && defined(__GNUC__)
#define BERTH_API BERTH_LINKAGE __attribute__((visibility("default")))
#else
#define BERTH_API BERTH_LINKAGE
#endif

/* Not for programs. Opaque structs hold 64-bit atomics, and 32-bit x86 would align them to 4 bytes.
 */
#ifdef __i386__
#define BERTH_ALIGNED_ __attribute__((aligned(8)))
#else
#define BERTH_ALIGNED_
#endif

/* The struct of type `type` whose `member` is at `pointer`: from a ticket to its connection. */
#define BERTH_CONTAINER_OF(pointer, type, member)                                                  \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Opaque: a port, and a socket, file or other object that belongs to one. */
typedef struct berth_port berth_port;
typedef struct berth_handle berth_handle;

/* A length of time, or a reading of the monotonic clock, in nanoseconds. */
typedef uint64_t berth_time;

/* Lengths of time. As a timeout or deadline, BERTH_FOREVER never comes. */
#define BERTH_MICROSECOND UINT64_C(1000)
#define BERTH_MILLISECOND UINT64_C(1000000)
#define BERTH_SECOND UINT64_C(1000000000)
#define BERTH_FOREVER UINT64_MAX

/* One piece of a vectored transfer. */
typedef struct berth_buffer {
    void *data;
    size_t size;
} berth_buffer;

/* The version of the linked library, such as "0.3.0". Any thread. */
BERTH_API const char *berth_version(void);

/* The monotonic clock that timers and deadlines use. Its origin is arbitrary. Any thread. */
BERTH_API berth_time berth_now(void);

/* The operating system's number for the calling thread, as traces and starvation reports show. */
BERTH_API uint64_t berth_thread_id(void);

#endif
