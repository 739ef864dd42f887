/* berth is linked statically, so these take the place of the C library's. */
#include "hook.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool (*hooked)(bool of_data);

void flushes_hook(bool (*hook)(bool of_data))
{
    hooked = hook;
}

static int flush(int file, bool of_data)
{
    if (!hooked)
        return (int)syscall(of_data ? SYS_fdatasync : SYS_fsync, file);
    bool flushed = hooked(of_data);
    errno = EIO;
    return flushed ? 0 : -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
 */
int fsync(int file)
{
    return flush(file, false);
}

int fdatasync(int file)
{
    return flush(file, true);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
