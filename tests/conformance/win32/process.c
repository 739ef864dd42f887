/* What berth asks of the process that it is in, and leaves there. */
#include "../process/children.h"
#include "natives.h"
#include "substitute.h"

#include <stdatomic.h>
#include <wchar.h>
#include <winternl.h>
#include <ws2tcpip.h>

static DWORD job_flags, job_rate;

static BOOL WINAPI query_job(HANDLE job, JOBOBJECTINFOCLASS what, void *answer, DWORD size,
                             DWORD *written)
{
    (void)written;
    CHECK(!job && what == JobObjectCpuRateControlInformation && size == 2 * sizeof(DWORD));
    *(JOBOBJECT_CPU_RATE_CONTROL_INFORMATION *)answer =
        (JOBOBJECT_CPU_RATE_CONTROL_INFORMATION){.ControlFlags = job_flags, .CpuRate = job_rate};
    return TRUE;
}

static DWORD WINAPI count_forty(WORD group)
{
    (void)group;
    return 40;
}

static BOOL WINAPI allow_eight(HANDLE process, DWORD_PTR *allowed, DWORD_PTR *present)
{
    (void)process;
    *allowed = *present = 0xFF;
    return TRUE;
}

static BOOL WINAPI in_one_group(HANDLE process, USHORT *count, USHORT *groups)
{
    (void)process;
    *count = 1;
    *groups = 0;
    return TRUE;
}

static unsigned concurrency_in_job(DWORD flags, DWORD rate)
{
    job_flags = flags;
    job_rate = rate;
    berth_port *port = port_create(0);
    unsigned concurrency = berth_port_concurrency(port);
    CHECK_OK(berth_port_destroy(port));
    return concurrency;
}

/* The process may use 8 of 40 processors, so a rate of 250 in 10,000 is one of them. */
TEST(win32_process, default_concurrency_keeps_within_a_jobs_cap)
{
    enum { ON = 1, WEIGHT = 2, HARD_CAP = 4, MIN_MAX = 16 };
    void *original;
    SUBSTITUTE(QueryInformationJobObject, query_job, original);
    SUBSTITUTE(GetActiveProcessorCount, count_forty, original);
    SUBSTITUTE(GetProcessAffinityMask, allow_eight, original);
    SUBSTITUTE(GetProcessGroupAffinity, in_one_group, original);
    CHECK_EQ(concurrency_in_job(ON | HARD_CAP, 1), 1);
    CHECK_EQ(concurrency_in_job(ON | HARD_CAP, 500), 2);
    CHECK_EQ(concurrency_in_job(ON | HARD_CAP, 501), 3);
    CHECK_EQ(concurrency_in_job(ON | HARD_CAP, 5000), 8);
    CHECK_EQ(concurrency_in_job(ON | MIN_MAX, 1000 << 16 | 250), 4);
    CHECK_EQ(concurrency_in_job(ON | WEIGHT, 5), 8);
    CHECK_EQ(concurrency_in_job(ON, 500), 8);
    CHECK_EQ(concurrency_in_job(HARD_CAP, 500), 8);
    CHECK(SetEnvironmentVariableW(L"BERTH_CPU_QUOTA", L"3"));
    CHECK_EQ(concurrency_in_job(0, 0), 3);
    CHECK_EQ(concurrency_in_job(ON | HARD_CAP, 500), 2);
}

static bool told_of_cap, output_writes, beside_msys;
static DWORD(WINAPI *real_attributes)(const wchar_t *);

/* In place of a child, it writes to both streams. Cygwin goes by the right to write data. */
static BOOL WINAPI act_as_child(void *program, void *line, void *process, void *thread, BOOL heir,
                                DWORD flags, const wchar_t *environment, void *directory,
                                STARTUPINFOW *startup, void *made)
{
    (void)program, (void)line, (void)process, (void)thread, (void)heir, (void)flags;
    (void)directory, (void)made;
    for (; *environment; environment += wcslen(environment) + 1)
        told_of_cap |= !wcscmp(environment, L"BERTH_CPU_QUOTA=2");
    PUBLIC_OBJECT_BASIC_INFORMATION rights;
    CHECK(
        !NtQueryObject(startup->hStdOutput, ObjectBasicInformation, &rights, sizeof rights, NULL));
    output_writes = rights.GrantedAccess & FILE_WRITE_DATA;
    write_text(startup->hStdOutput, "o");
    write_text(startup->hStdError, "e");
    SetLastError(ERROR_BAD_EXE_FORMAT);
    return FALSE;
}

static DWORD WINAPI attributes_with_msys(const wchar_t *path)
{
    return beside_msys && wcsstr(path, L"\\msys-2.0.dll") ? FILE_ATTRIBUTE_NORMAL
                                                          : real_attributes(path);
}

TEST(win32_process, child_is_told_of_the_cap_that_its_job_hides)
{
    void *original;
    SUBSTITUTE(QueryInformationJobObject, query_job, original);
    SUBSTITUTE(GetActiveProcessorCount, count_forty, original);
    SUBSTITUTE(CreateProcessW, act_as_child, original);
    job_flags = JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
    job_rate = 500;
    berth_port *port = port_with_workers(1);
    try_spawn(port,
              OPTIONS(PUPPET("exit"), .output = BERTH_STDIO_DISCARD, .error = BERTH_STDIO_DISCARD));
    CHECK(told_of_cap);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_process, msys_child_can_append_and_overwrites_no_other_writer)
{
    void *original;
    SUBSTITUTE(CreateProcessW, act_as_child, original);
    SUBSTITUTE(GetFileAttributesW, attributes_with_msys, real_attributes);
    berth_port *port = port_with_workers(1);
    struct scratch log;
    scratch_name(&log);
    berth_process_options options =
        OPTIONS(PUPPET("exit"), .output = BERTH_STDIO_APPEND, .output_path = log.path,
                .error = BERTH_STDIO_APPEND, .error_path = log.path);
    for (int msys = 0; msys < 2; msys++) {
        beside_msys = msys;
        CHECK_STATUS(try_spawn(port, options).status, BERTH_NOT_SUPPORTED);
        CHECK_EQ(output_writes, msys);
    }
    HANDLE writer = open_shared(verbatim(log.path), GENERIC_READ | GENERIC_WRITE, 0);
    CHECK_STATUS(try_spawn(port, options).status, BERTH_IN_USE);
    char text[8] = "";
    CHECK(ReadFile(writer, text, sizeof text - 1, &(DWORD){0}, NULL) && CloseHandle(writer));
    CHECK_STR(text, "oeoe");
    scratch_finish(port, &log);
}

TEST(win32_process, sent_data_arrives_after_the_last_port_is_destroyed)
{
    berth_port *port = port_with_workers(1);
    berth_handle *sender;
    berth_native peer = plain_link(port, &sender);
    send_traffic(sender, 1000, 0);
    CHECK_OK(berth_port_destroy(port));
    char data[2000];
    int total = 0, bytes;
    while ((bytes = plain_recv(peer, data, sizeof data)) > 0)
        total += bytes;
    CHECK_EQ(bytes, 0);
    CHECK_EQ(total, 1000);
    /* Wine does not close a process's sockets at that end, but it does refuse to make more. */
    SOCKET another = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(another != INVALID_SOCKET);
}

static int WINAPI fail_for_now(const wchar_t *host, const wchar_t *service, const ADDRINFOW *hints,
                               ADDRINFOW **found)
{
    (void)host, (void)service, (void)hints, (void)found;
    return WSATRY_AGAIN;
}

TEST(win32_process, resolver_that_fails_for_now_says_to_try_again)
{
    void *original;
    SUBSTITUTE(GetAddrInfoW, fail_for_now, original);
    berth_port *port = port_with_workers(1);
    struct op op = {0};
    berth_address found;
    AWAIT_STATUS(&op, berth_resolve(port, op_ticket(&op), NULL, "host.invalid", 80, &found, 1),
                 BERTH_TRY_AGAIN);
    CHECK_OK(berth_port_destroy(port));
}

static BOOL(WINAPI *real_close)(HANDLE);
static atomic_bool forgets_a_close;

static BOOL WINAPI close_or_forget(HANDLE object)
{
    return atomic_exchange(&forgets_a_close, false) || real_close(object);
}

/* The tests for leaks rest on this count. */
TEST(win32_process, count_of_handles_shows_one_that_a_port_leaks)
{
    SUBSTITUTE(CloseHandle, close_or_forget, real_close);
    CHECK_OK(berth_port_destroy(port_create(1)));
    size_t handles = process_descriptors();
    CHECK_OK(berth_port_destroy(port_create(1)));
    CHECK_EQ(process_descriptors(), handles);
    berth_port *port = port_create(1);
    forgets_a_close = true;
    CHECK_OK(berth_port_destroy(port));
    CHECK_EQ(process_descriptors(), handles + 1);
}
