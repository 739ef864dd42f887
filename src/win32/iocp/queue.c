/* Putting packets in the completion port. */
#include "iocp/iocp.h"

#include "sys/errors.h"

#define FILE_REPLACE_COMPLETION ((FILE_INFORMATION_CLASS)61)

DWORD brt_associate(berth_port *port, HANDLE object, ULONG_PTR key)
{
    return brt_code_unless(CreateIoCompletionPort(object, brt_iocp_of(port)->port, key, 0));
}

DWORD brt_dissociate(HANDLE object)
{
    void *port_and_key[2] = {NULL, NULL};
    IO_STATUS_BLOCK outcome;
    NTSTATUS status = NtSetInformationFile(object, &outcome, port_and_key, sizeof port_and_key,
                                           FILE_REPLACE_COMPLETION);
    return NT_SUCCESS(status) ? 0 : RtlNtStatusToDosError(status);
}

void brt_iocp_alert(berth_port *port)
{
    SetEvent(brt_iocp_of(port)->alert);
}

static bool post_finished(const brt_iocp *iocp, brt_op *op)
{
    BRT_ASSERT(brt_op_state_of(op) == BRT_FINISHED);
    return PostQueuedCompletionStatus(iocp->port, 0, BRT_PACKET_FINISHED,
                                      (OVERLAPPED *)op->backend);
}

/* A post takes kernel memory, and can fail. Later ones then wait behind it, to keep their order. */
void brt_enqueue(berth_port *port, brt_worker *worker, brt_op *op)
{
    (void)worker;
    brt_iocp *iocp = brt_iocp_of(port);
    if (!atomic_load(&iocp->overflowing) && post_finished(iocp, op)) {
        return;
    }
    brt_lock_take(&iocp->lock);
    brt_ready_push(&iocp->overflow, op);
    iocp->overflow_count++;
    atomic_store(&iocp->overflowing, true);
    brt_lock_drop(&iocp->lock);
    brt_iocp_alert(port);
}

bool brt_overflow_retry(brt_iocp *iocp)
{
    if (!atomic_load(&iocp->overflowing)) {
        return true;
    }
    brt_lock_take(&iocp->lock);
    while (iocp->overflow.first) {
        brt_op *next = iocp->overflow.first->next_ready; /* once posted, it may be freed */
        if (!post_finished(iocp, iocp->overflow.first)) {
            break;
        }
        iocp->overflow.first = next;
        BRT_ASSERT(iocp->overflow_count > 0);
        iocp->overflow_count--;
    }
    bool emptied = !iocp->overflow.first;
    atomic_store(&iocp->overflowing, !emptied);
    brt_lock_drop(&iocp->lock);
    return emptied;
}

void brt_post_packet(const brt_iocp *iocp, ULONG_PTR key)
{
    while (!PostQueuedCompletionStatus(iocp->port, 0, key, NULL)) {
        brt_nap(BERTH_MILLISECOND);
    }
}
