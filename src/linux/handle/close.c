#include "handle/close.h"

#include "child/child.h"
#include "child/copies.h"
#include "fs/store.h"
#include "handle/descriptor.h"
#include "io/file/lock.h"
#include "io/handle/close.h"
#include "step/step.h"

#include <fcntl.h>
#include <unistd.h>

/* A file this large could be removed between a look at it and its close. */
#define LARGE_FILE ((uint64_t)16 * 1024 * 1024)

/* Even without a ticket, the program may bind the address of these again after the close. */
#define HOLD_ADDRESSES (BRT_ON(TCP_LISTENER) | BRT_ON(LOCAL_LISTENER) | BRT_ON(UDP))

/* In `progress`: the descriptor is closed, and a starting child may still have a copy. */
#define COPIES_REMAIN 1

/* Any close of such a file may wait for the disk or the file server, and report a failed write. */
static bool was_written(const berth_handle *handle)
{
    return handle->is.file_flags & BERTH_FILE_WRITE;
}

/* Every close of such a file may wait for its server, that of a duplicate too. */
static bool may_be_served(const berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_FILE && !brt_store_is_local(brt_store_of(handle));
}

/* The last close of a removed file frees its pages and blocks, and that of a socket with SO_LINGER
 * waits for the peer. That of a watch waits for the lock that the port's watches share. */
static bool last_close_may_wait(const berth_handle *handle)
{
    int descriptor = brt_handle_fd(handle);
    if (handle->is.kind == BRT_HANDLE_FILE) {
        struct statx about;
        return !brt_file_attributes(descriptor, &about) &&
               (!about.stx_nlink || (!was_written(handle) && about.stx_size >= LARGE_FILE));
    }
    if (handle->is.kind == BRT_HANDLE_WATCH) {
        return true;
    }
    struct linger linger = {0};
    return handle->is.kind == BRT_HANDLE_TCP && handle->is.adopted &&
           !getsockopt(descriptor, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger}) &&
           linger.l_onoff && linger.l_linger;
}

static bool forget_locks(const berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_FILE && brt_locks_forget(handle, NULL);
}

static void unlock_all(int descriptor)
{
    fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_whence = SEEK_SET});
}

/* Gives an error number. Locks would last as long as a forked child's copy. They are released after
 * the close, through a duplicate, since a close can be what sends the writes to a server. */
static int close_descriptor(berth_handle *handle, bool locked)
{
    int descriptor = brt_descriptor_detach(handle);
    int last = locked ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    if (locked && last < 0) {
        unlock_all(descriptor);
    }
    int error = descriptor >= 0 && close(descriptor) ? errno : 0;
    if (last >= 0) {
        unlock_all(last);
        close(last);
    }
    return error;
}

static void close_on_file_thread(const berth_handle *handle, int descriptor)
{
    if (descriptor >= 0 && !brt_discard_on_file_thread(handle->home.port, descriptor, handle->is)) {
        close(descriptor);
    }
}

/* A local descriptor is closed at once, as the program may count on. If that could take long, a
 * file thread makes the last close, of a duplicate; or else another worker takes this one's place,
 * as it does while a server releases locks. */
void brt_release(berth_handle *handle)
{
    bool locked = forget_locks(handle);
    if (may_be_served(handle) && !locked) {
        close_on_file_thread(handle, brt_descriptor_detach(handle));
        return;
    }
    bool slow = !may_be_served(handle) && last_close_may_wait(handle);
    int last = slow ? fcntl(brt_handle_fd(handle), F_DUPFD_CLOEXEC, 0) : -1;
    bool may_wait = last < 0 && (slow || was_written(handle) || may_be_served(handle));
    if (may_wait) {
        berth_blocking_begin();
    }
    close_descriptor(handle, locked);
    if (may_wait) {
        berth_blocking_end();
    }
    close_on_file_thread(handle, last);
    if (brt_handle_is(handle, HOLD_ADDRESSES) && brt_copies_exist()) {
        berth_blocking_begin();
        brt_copies_await();
        berth_blocking_end();
    }
}

/* The descriptor is gone even after an error. */
static brt_result close_now(berth_handle *handle)
{
    int error = close_descriptor(handle, forget_locks(handle));
    return error && error != EINTR
               ? (brt_result){.status = brt_status_of(error), .native_error = error}
               : brt_outcome(BERTH_OK, 0);
}

static bool copies_matter(const berth_handle *handle)
{
    return !brt_handle_is(handle, BRT_ON(PROCESS) | BRT_ON(FOREIGN)) && brt_copies_exist();
}

static brt_result perform(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    brt_result result =
        op->progress == COPIES_REMAIN ? brt_outcome(BERTH_OK, 0) : close_now(handle);
    if (copies_matter(handle)) {
        brt_copies_await();
    }
    return result;
}

static brt_result attempt(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    if (was_written(handle) || may_be_served(handle) || last_close_may_wait(handle) ||
        brt_child_may_linger(handle)) {
        return brt_outcome(BRT_BLOCKING, 0);
    }
    brt_result result = close_now(handle);
    if (result.status || !copies_matter(handle)) {
        return result;
    }
    op->progress = COPIES_REMAIN;
    return brt_outcome(BRT_BLOCKING, 0);
}

const brt_system_op brt_system_close = {.attempt = attempt, .perform = perform};
