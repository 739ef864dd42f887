/* The wire on a bare ring, with everything that makes one cheap: deferred task work, registered
 * descriptors, multishot receives into a buffer ring, and sends that report only failure. */
#include "socket.h"
#include "wire.h"

#include <errno.h>
#include <liburing.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Small, so that requests leave soon after they are timed. */
    SUBMISSIONS = 64,
    COMPLETIONS = 32768,
    BUFFERS_MAX = 1024,
    BUFFER_MEMORY = 2 << 20,
    PAGE = 4096
};
#define SEND_FLAG (UINT64_C(1) << 32)

static struct io_uring ring;
static struct io_uring_buf_ring *buffer_ring;
static char *buffers;
static size_t buffer_size;
static unsigned buffer_count;
static wire_receiver *deliver;

static void check(int result, const char *what)
{
    if (result < 0)
        bench_fail("%s: %s", what, strerror(-result));
}

static struct io_uring_sqe *next_submission(void)
{
    if (!io_uring_sq_space_left(&ring))
        check(io_uring_submit(&ring), "cannot submit");
    return io_uring_get_sqe(&ring);
}

static void start_receiving(size_t connection)
{
    struct io_uring_sqe *sqe = next_submission();
    io_uring_prep_recv_multishot(sqe, (int)connection, NULL, 0, 0);
    sqe->flags = IOSQE_FIXED_FILE | IOSQE_BUFFER_SELECT;
    sqe->buf_group = 0;
    sqe->user_data = connection;
}

static void ring_send(size_t connection, const void *data, size_t size)
{
    struct io_uring_sqe *sqe = next_submission();
    io_uring_prep_send(sqe, (int)connection, data, size, MSG_WAITALL | MSG_NOSIGNAL);
    sqe->flags = IOSQE_FIXED_FILE | IOSQE_CQE_SKIP_SUCCESS;
    sqe->user_data = connection | SEND_FLAG;
}

static void offer_buffer(unsigned id)
{
    io_uring_buf_ring_add(buffer_ring, buffers + id * buffer_size, (unsigned)buffer_size,
                          (unsigned short)id, io_uring_buf_ring_mask(buffer_count), 0);
    io_uring_buf_ring_advance(buffer_ring, 1);
}

static void take(const struct io_uring_cqe *cqe, berth_time now)
{
    size_t connection = (uint32_t)cqe->user_data;
    if (cqe->res < 0 && cqe->res != -ENOBUFS)
        bench_fail("connection %zu: %s", connection, strerror(-cqe->res));
    if (cqe->res == 0 || (cqe->user_data & SEND_FLAG))
        bench_fail("connection %zu: closed by the server", connection);
    if (cqe->res > 0) {
        unsigned id = cqe->flags >> IORING_CQE_BUFFER_SHIFT;
        deliver(connection, buffers + id * buffer_size, (size_t)cqe->res, now);
        offer_buffer(id);
    }
    if (!(cqe->flags & IORING_CQE_F_MORE))
        start_receiving(connection);
}

static bool ring_wait(berth_time timeout)
{
    struct __kernel_timespec limit = {.tv_sec = (int64_t)(timeout / BERTH_SECOND),
                                      .tv_nsec = (int64_t)(timeout % BERTH_SECOND)};
    struct io_uring_cqe *cqe = NULL;
    int result = timeout ? io_uring_submit_and_wait_timeout(&ring, &cqe, 1, &limit, NULL)
                         : io_uring_submit_and_get_events(&ring);
    if (result == -EINTR)
        return true;
    if (result != -ETIME)
        check(result, "cannot wait");

    berth_time now = berth_now();
    unsigned head = 0;
    unsigned count = 0;
    io_uring_for_each_cqe(&ring, head, cqe)
    {
        take(cqe, now);
        count++;
    }
    io_uring_cq_advance(&ring, count);
    return count > 0;
}

static void provide_buffers(size_t read_size)
{
    buffer_size = read_size;
    buffer_count = BUFFERS_MAX;
    while (buffer_count * buffer_size > BUFFER_MEMORY)
        buffer_count /= 2;
    buffers = bench_allocate(buffer_count, buffer_size);

    static _Alignas(PAGE) struct io_uring_buf entries[BUFFERS_MAX];
    buffer_ring = (struct io_uring_buf_ring *)entries;
    struct io_uring_buf_reg registration = {.ring_addr = (uintptr_t)entries,
                                            .ring_entries = buffer_count};
    check(io_uring_register_buf_ring(&ring, &registration, 0), "cannot register buffers");
    for (unsigned id = 0; id < buffer_count; id++)
        offer_buffer(id);
}

const wire *wire_open_ring(const load_settings *settings, size_t read_size, wire_receiver *receiver)
{
    /* DEFER_TASKRUN is the newest feature used here, so a kernel that has it has the rest. */
    struct io_uring_params parameters = {.cq_entries = COMPLETIONS,
                                         .flags = IORING_SETUP_SINGLE_ISSUER |
                                                  IORING_SETUP_DEFER_TASKRUN |
                                                  IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE};
    if (io_uring_queue_init_params(SUBMISSIONS, &ring, &parameters) < 0)
        return NULL;
    deliver = receiver;
    provide_buffers(read_size);

    int *sockets = bench_allocate(settings->connections, sizeof *sockets);
    for (size_t i = 0; i < settings->connections; i++) {
        sockets[i] = socket_connect(&settings->server, SOCK_STREAM);
        socket_set(sockets[i], IPPROTO_TCP, TCP_NODELAY, 1);
    }
    check(io_uring_register_files(&ring, sockets, settings->connections),
          "cannot register the sockets");
    free(sockets);
    for (size_t i = 0; i < settings->connections; i++)
        start_receiving(i);

    static const wire operations = {ring_send, ring_wait};
    return &operations;
}
