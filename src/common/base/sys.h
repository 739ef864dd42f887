/* Threads, locks, clocks and the few other things that the common layer needs from a system.
 *
 * Each system supplies these functions and a "sys_types.h", found on the include path, with:
 *
 *   brt_lock, brt_event     all-zero when unlocked or unset; they need no destructor
 *   brt_thread, brt_probe, brt_signal_mask
 *   BRT_THREAD_LOCAL(type, name)   defines a static function `type *name(void)`
 *   BRT_THREAD_LOCAL_DECLARE(type, name), _DEFINE(type, name)   the same, for several files
 *   brt_lock_take(lock), brt_lock_try(lock), brt_lock_drop(lock)
 *   brt_lock_is_held(lock)   by some thread; for assertions
 *
 * brt_lock_drop must not touch the lock once another thread can take it. */
#ifndef BRT_SYS_H
#define BRT_SYS_H

#include "sys_types.h"

#include <berth.h>
#include <stdatomic.h>
#include <stdio.h>

/* Weak loads and stores, for counters and hints that order nothing, or that a lock orders. */
#define brt_load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define brt_store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

/* berth_now and berth_thread_id, of the public API, are also the system's to define. */

/* The processors that the process may use, or its quota of them if that is less. */
uint32_t brt_cpu_count(void);

/* An event has one waiter, and resets as the wait returns true. Setting it does not touch it once
 * the waiter can return. The wait gives false at `deadline`, and never before. */
void brt_event_set(brt_event *event);
bool brt_event_wait(brt_event *event, berth_time deadline);

/* Sleeps for about `duration`. For cold paths that wait out another thread's last few steps. */
void brt_nap(berth_time duration);

/* `thread` stays in place until it is joined. The new thread takes no asynchronous signals. */
berth_status brt_thread_start(brt_thread *thread, const char *name, void (*body)(void *),
                              void *argument);
void brt_thread_join(brt_thread *thread);

/* In place of a join, for a thread that may outlast its port. It may then free `thread`. */
void brt_thread_detach(brt_thread *thread);

/* Ends the calling thread, in a child that was forked on it and so has nothing to return to. */
_Noreturn void brt_thread_exit(void);

/* The signals that the calling thread blocks, which a child process inherits. */
void brt_signal_mask_get(brt_signal_mask *mask);
void brt_signal_mask_set(const brt_signal_mask *mask);

/* Has brt_thread_exited called on this thread when it exits. */
berth_status brt_thread_watch_exit(void);
void brt_thread_exited(void);

/* Adds a handler for exit and quick_exit, which calls brt_exiting. Gives false if it cannot. */
bool brt_exit_hook(void);

/* A probe lets the watcher ask whether the thread that opened it is blocked. When unsure, the
 * answer is no: a thread that computes or is preempted must not be taken for blocked. */
berth_status brt_probe_open(brt_probe *probe);
bool brt_probe_blocked(brt_probe *probe);
void brt_probe_close(brt_probe *probe);

/* inet_pton and inet_ntop, for `address->family` and `address->bytes`. */
bool brt_ip_parse(const char *text, berth_address *address);
bool brt_ip_format(const berth_address *address, char *text, size_t size);

/* Gives 0 if no interface has that name. */
uint32_t brt_interface_index(const char *name);

/* Keeps the module that berth is in loaded for good, for a thread that may outlive every port. No
 * lock may be held. */
void brt_library_pin(void);

/* AddressSanitizer can keep a function's locals off the stack. For one of the calling thread's,
 * this gives an address on the stack a little below that function's frame; for other memory, 0. */
uintptr_t brt_moved_local_origin(const void *address);

/* Writes a function's symbol, or its module and offset. */
void brt_function_name(void (*function)(void), char *text, size_t size);

/* Creates the file that environment variable `variable` names, not inheritable. Leaves `*file` null
 * if the variable is unset or empty. */
berth_status brt_file_from_variable(const char *variable, FILE **file);

/* Opens that file again for update, as it is, not inheritable. Gives null if that fails. */
FILE *brt_file_resume(const char *variable);

/* Records `native_error` for berth_native_error, and returns `status`. The common layer's. */
berth_status brt_fail(berth_status status, int32_t native_error);

#endif
