#include "linux.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

int descriptor_of(const berth_handle *handle)
{
    return (int)berth_handle_native(handle);
}

berth_handle *adopt_descriptor(berth_port *port, int descriptor)
{
    berth_handle *handle = NULL;
    CHECK_OK(berth_adopt(port, descriptor, &handle));
    return handle;
}

bool blocks(int descriptor)
{
    return !(fcntl(descriptor, F_GETFL) & O_NONBLOCK);
}

static bool includes(const struct threads *threads, long id)
{
    for (size_t i = 0; i < threads->count; i++) {
        if (threads->ids[i] == id)
            return true;
    }
    return false;
}

struct threads threads_other_than(const struct threads *known)
{
    struct threads found = {0};
    DIR *folder = opendir("/proc/self/task");
    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder)) && found.count < THREADS_MAX;) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id && !includes(known, id))
            found.ids[found.count++] = id;
    }
    closedir(folder);
    return found;
}

pid_t fork_for_threads(void)
{
#ifdef __SANITIZE_THREAD__
    SKIP("the thread sanitizer cannot follow threads that a forked child makes");
#endif
    pid_t child = fork();
    CHECK_CALL(child);
    return child;
}

void await_success(pid_t child)
{
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

/* Fails the calls whose first argument has the bits `first` under `mask`. */
static void forbid_matching(long number, uint32_t mask, uint32_t first, int error)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program))
        SKIP("this process may not install a seccomp filter");
}

/* On a 32-bit system the C library makes some calls by another number. */
void forbid_call(long number, int error)
{
    forbid_matching(number, 0, 0, error);
#ifdef SYS_fcntl64
    if (number == SYS_fcntl || number == SYS_sendfile)
        forbid_matching(number == SYS_fcntl ? SYS_fcntl64 : SYS_sendfile64, 0, 0, error);
#endif
#ifdef SYS_socketcall
    /* Each with its number in linux/net.h. */
    static const long of_sockets[][2] = {{SYS_sendto, 11},     {SYS_setsockopt, 14},
                                         {SYS_getsockopt, 15}, {SYS_sendmsg, 16},
                                         {SYS_accept4, 18},    {SYS_sendmmsg, 20}};
    for (size_t i = 0; i < COUNT_OF(of_sockets); i++)
        if (number == of_sockets[i][0])
            forbid_matching(SYS_socketcall, UINT32_MAX, (uint32_t)of_sockets[i][1], error);
#endif
}

void enter_namespace(int kind)
{
    if (unshare(kind))
        SKIP("making a namespace takes CAP_SYS_ADMIN");
}

void limit_resource(int resource, uint64_t most)
{
    struct rlimit limit;
    CHECK_CALL(getrlimit(resource, &limit));
    limit.rlim_cur = most < limit.rlim_max ? most : limit.rlim_max;
    CHECK_CALL(setrlimit(resource, &limit));
}

uint64_t read_figure(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    char line[256];
    uint64_t figure = UINT64_MAX;
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) == 0)
            figure = strtoull(line + strlen(label), NULL, 10);
    }
    if (file)
        fclose(file);
    return figure;
}

void check_port_works(berth_port *port)
{
    struct link tcp = link_open(port, TCP), pipe = link_open(port, PIPE);
    check_carries(pipe.writer, pipe.reader);
    struct scratch scratch;
    scratch_create(port, &scratch, 1000);
    berth_handle *file = file_open(port, scratch.path, BERTH_FILE_READ);
    file_remove(port, scratch.path);
    file_check(file, 1000, 0);
    berth_buffer_pool *pool = NULL;
    CHECK_OK(berth_buffer_pool_create(port, 4096, 64, &pool));
    struct op op = {0}, receive = {0};
    CHECK_OK(berth_recv_pooled(tcp.reader, op_ticket(&receive), pool));
    AWAIT_OK(&op, berth_timer(port, op_ticket(&op), NULL, BERTH_MILLISECOND));
    AWAIT_OK(&op, berth_send_file(tcp.writer, op_ticket(&op), NULL, 0, file, 0, 1000));
    CHECK_EQ(op_await(&receive).bytes, 1000);
    traffic_check(receive.result.buffer, 1000, 0);
}
