/* `lock` guards all that is not atomic. A thread that waits holds it, so no start can begin and
 * prolong the wait. A child takes no lock, since it could be killed with it.
 *
 *     OPEN -> AWAITED -> CLOSED
 *       `------------------^                                                                     */
#include "child/copies.h"

#include "base/sys.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CLOSED, OPEN, AWAITED };

static struct {
    brt_lock lock;
    brt_list starts;
    atomic_uint open; /* how many of them are not CLOSED */
    unsigned changing_user;
    int was_dumpable; /* before the first of those */
} all;

void brt_copies_begin(brt_copies *copies, bool changes_user)
{
    atomic_init(&copies->state, OPEN);
    copies->changes_user = changes_user;
    brt_lock_take(&all.lock);
    if (changes_user && !all.changing_user++) {
        all.was_dumpable = prctl(PR_GET_DUMPABLE);
    }
    brt_list_append(&all.starts, &copies->link);
    atomic_fetch_add(&all.open, 1);
    brt_lock_drop(&all.lock);
}

BRT_IN_CHILD void brt_copies_closed(brt_copies *copies)
{
    uint32_t before = atomic_exchange(&copies->state, CLOSED);
    if (before != CLOSED) {
        atomic_fetch_sub(&all.open, 1);
    }
    if (before == AWAITED) {
        syscall(SYS_futex, &copies->state, FUTEX_WAKE_PRIVATE, 1);
    }
}

/* The child may have failed or been killed before it could say so. */
void brt_copies_end(brt_copies *copies)
{
    brt_copies_closed(copies);
    if (!brt_lock_try(&all.lock)) {
        syscall(SYS_futex, &copies->state, FUTEX_WAKE_PRIVATE, 1);
        brt_lock_take(&all.lock);
    }
    brt_list_remove(&all.starts, &copies->link);
    if (copies->changes_user && !--all.changing_user && all.was_dumpable == 1) {
        prctl(PR_SET_DUMPABLE, 1L);
    }
    brt_lock_drop(&all.lock);
}

bool brt_copies_exist(void)
{
    return atomic_load(&all.open);
}

void brt_copies_await(void)
{
    if (!brt_copies_exist()) {
        return;
    }
    brt_lock_take(&all.lock);
    BRT_LIST_EACH (link, &all.starts) {
        brt_copies *copies = (brt_copies *)link;
        atomic_compare_exchange_strong(&copies->state, &(uint32_t){OPEN}, AWAITED);
        while (atomic_load(&copies->state) == AWAITED) {
            syscall(SYS_futex, &copies->state, FUTEX_WAIT_PRIVATE, AWAITED, NULL);
        }
    }
    brt_lock_drop(&all.lock);
}

void brt_copies_forked(void)
{
    memset(&all, 0, sizeof all);
}
