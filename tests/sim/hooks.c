/* The library is compiled with -fsanitize=thread and linked with this file in place of that
 * sanitizer's runtime. So the compiler calls here for each atomic operation and each other access:
 * a chance to switch threads, and to see that the memory is alive. Atomics are all sequentially
 * consistent here, whatever order they ask for. */
#include "machine.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the compiler's names. */
#define HOOK(result, name, parameters)                                                             \
    result __tsan_##name parameters;                                                               \
    result __tsan_##name parameters

static inline void on_access(const void *address)
{
    if (sim_touch(address)) {
        sim_access_point();
        sim_touch(address);
    }
}

static inline void on_atomic(const volatile void *address)
{
    sim_point();
    sim_touch(address);
}

#define ACCESS(name)                                                                               \
    HOOK(void, name, (const void *address))                                                        \
    {                                                                                              \
        on_access(address);                                                                        \
    }

#define WRITE(name)                                                                                \
    HOOK(void, name, (const void *address))                                                        \
    {                                                                                              \
        on_access(address);                                                                        \
        sim_written(address);                                                                      \
    }

#define ACCESSES(size)                                                                             \
    ACCESS(read##size)                                                                             \
    WRITE(write##size) ACCESS(unaligned_read##size) WRITE(unaligned_write##size)

#define UPDATE(bits, name, expression)                                                             \
    HOOK(uint##bits##_t, atomic##bits##_##name, (uint##bits##_t * object, uint##bits##_t value))   \
    {                                                                                              \
        on_atomic(object);                                                                         \
        uint##bits##_t old = *object;                                                              \
        sim_written(object);                                                                       \
        *object = (uint##bits##_t)(expression);                                                    \
        return old;                                                                                \
    }

#define COMPARE(bits, name)                                                                        \
    HOOK(int, atomic##bits##_compare_exchange_##name,                                              \
         (uint##bits##_t * object, uint##bits##_t * expected, uint##bits##_t value))               \
    {                                                                                              \
        uint##bits##_t wanted = *expected;                                                         \
        *expected = __tsan_atomic##bits##_compare_exchange_val(object, wanted, value);             \
        return *expected == wanted;                                                                \
    }

#define ATOMICS(bits)                                                                              \
    HOOK(uint##bits##_t, atomic##bits##_load, (const uint##bits##_t *object))                      \
    {                                                                                              \
        on_atomic(object);                                                                         \
        return *object;                                                                            \
    }                                                                                              \
    HOOK(uint##bits##_t, atomic##bits##_compare_exchange_val,                                      \
         (uint##bits##_t * object, uint##bits##_t expected, uint##bits##_t value))                 \
    {                                                                                              \
        on_atomic(object);                                                                         \
        uint##bits##_t old = *object;                                                              \
        sim_written(object);                                                                       \
        *object = old == expected ? value : old;                                                   \
        return old;                                                                                \
    }                                                                                              \
    COMPARE(bits, strong)                                                                          \
    COMPARE(bits, weak)                                                                            \
    UPDATE(bits, store, value)                                                                     \
    UPDATE(bits, exchange, value)                                                                  \
    UPDATE(bits, fetch_add, old + value)                                                           \
    UPDATE(bits, fetch_sub, old - value)                                                           \
    UPDATE(bits, fetch_and, old &value)                                                            \
    UPDATE(bits, fetch_or, old | value)

ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)

ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
ACCESS(read_range)
WRITE(write_range)

HOOK(void, atomic_thread_fence, (void))
{
    sim_point();
}

#define IGNORED(name)                                                                              \
    HOOK(void, name, (void))                                                                       \
    {                                                                                              \
    }

IGNORED(atomic_signal_fence)
IGNORED(init)
IGNORED(func_entry)
IGNORED(func_exit)
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */
