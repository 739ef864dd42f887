#include "handle/close.h"

#include "child/child.h"
#include "fs/store.h"
#include "handle/descriptor.h"
#include "io/handle/close.h"
#include "step/step.h"

#include <fcntl.h>
#include <unistd.h>

/* A file this large could be removed between a look at it and its close. */
#define LARGE_FILE ((uint64_t)16 * 1024 * 1024)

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
 * waits for the peer. That of a watch waits for the kernel to be done with its directories. */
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

static void close_on_file_thread(const berth_handle *handle, int descriptor)
{
    if (descriptor >= 0 && !brt_discard_on_file_thread(handle->home.port, descriptor, handle->is)) {
        close(descriptor);
    }
}

/* A local descriptor is closed at once, as the program may count on. If that could take long, a
 * file thread makes the last close, of a duplicate; or else another worker takes this one's place.
 */
void brt_release(berth_handle *handle)
{
    if (may_be_served(handle)) {
        close_on_file_thread(handle, brt_descriptor_detach(handle));
        return;
    }
    bool slow = last_close_may_wait(handle);
    int last = slow ? fcntl(brt_handle_fd(handle), F_DUPFD_CLOEXEC, 0) : -1;
    bool may_wait = last < 0 && (slow || was_written(handle));
    if (may_wait) {
        berth_blocking_begin();
    }
    brt_descriptor_close(handle);
    if (may_wait) {
        berth_blocking_end();
    }
    close_on_file_thread(handle, last);
}

/* The descriptor is gone even after an error. */
static brt_result perform(brt_op *op)
{
    int error = brt_descriptor_close(brt_op_handle(op));
    return error && error != EINTR
               ? (brt_result){.status = brt_status_of(error), .native_error = error}
               : brt_outcome(BERTH_OK, 0);
}

static brt_result attempt(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    return was_written(handle) || may_be_served(handle) || last_close_may_wait(handle) ||
                   brt_child_may_linger(handle)
               ? brt_outcome(BRT_BLOCKING, 0)
               : perform(op);
}

const brt_system_op brt_system_close = {.attempt = attempt, .perform = perform};
