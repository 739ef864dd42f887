/* system.h on Windows. */
#include "test.h"

#include <process.h>
#include <stdlib.h>
#include <windows.h>

#include <tlhelp32.h>
#include <winsock2.h>
#include <winternl.h>

struct thread {
    HANDLE handle;
    void (*function)(void *);
    void *argument;
};

static unsigned __stdcall thread_main(void *argument)
{
    struct thread *thread = argument;
    thread->function(thread->argument);
    return 0;
}

struct thread *thread_start(void (*function)(void *), void *argument)
{
    struct thread *thread = malloc(sizeof *thread);
    CHECK(thread);
    *thread = (struct thread){.function = function, .argument = argument};
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, thread_main, thread, 0, NULL);
    CHECK(thread->handle);
    return thread;
}

void thread_join(struct thread *thread)
{
    CHECK_EQ(WaitForSingleObject(thread->handle, INFINITE), WAIT_OBJECT_0);
    CloseHandle(thread->handle);
    free(thread);
}

struct latch_system {
    SRWLOCK lock;
    CONDITION_VARIABLE raised;
};

static struct latch_system *lock_latch(struct latch *latch)
{
    struct latch_system *system = (struct latch_system *)latch->system;
    AcquireSRWLockExclusive(&system->lock);
    return system;
}

uint64_t latch_raise(struct latch *latch)
{
    struct latch_system *system = lock_latch(latch);
    uint64_t count = ++latch->count;
    WakeAllConditionVariable(&system->raised);
    ReleaseSRWLockExclusive(&system->lock);
    return count;
}

uint64_t latch_count(struct latch *latch)
{
    struct latch_system *system = lock_latch(latch);
    uint64_t count = latch->count;
    ReleaseSRWLockExclusive(&system->lock);
    return count;
}

void latch_lock(struct latch *latch)
{
    lock_latch(latch);
}

void latch_unlock(struct latch *latch)
{
    struct latch_system *system = (struct latch_system *)latch->system;
    ReleaseSRWLockExclusive(&system->lock);
}

bool latch_wait(struct latch *latch, uint64_t count, unsigned timeout_ms)
{
    ULONGLONG now = GetTickCount64();
    ULONGLONG deadline = now + timeout_ms;
    struct latch_system *system = lock_latch(latch);
    for (; latch->count < count && now < deadline; now = GetTickCount64())
        SleepConditionVariableSRW(&system->raised, &system->lock, (DWORD)(deadline - now), 0);
    bool reached = latch->count >= count;
    ReleaseSRWLockExclusive(&system->lock);
    return reached;
}

void sleep_ms(unsigned milliseconds)
{
    Sleep(milliseconds);
}

char *file_take(const char *path)
{
    wchar_t wide[1024];
    CHECK(MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, COUNT_OF(wide)));
    HANDLE file =
        CreateFileW(wide, GENERIC_READ, 0, NULL, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE, NULL);
    CHECK_MSG(file != INVALID_HANDLE_VALUE, "cannot open %s", path);
    DWORD size = GetFileSize(file, NULL);
    char *text = calloc((size_t)size + 1, 1);
    CHECK(text && ReadFile(file, text, size, &size, NULL));
    CloseHandle(file);
    return text;
}

uint64_t thread_await_sleep(uint64_t id)
{
    (void)id;
    Sleep(30);
    return 0;
}

void receive_synchronously(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    WSADATA winsock;
    CHECK_EQ(WSAStartup(MAKEWORD(2, 2), &winsock), 0);
    SOCKET peer = socket(AF_INET, SOCK_STREAM, 0);
    char byte;
    CHECK_EQ(connect(peer, (struct sockaddr *)&address, sizeof address), 0);
    CHECK_EQ(recv(peer, &byte, 1, 0), 1);
    closesocket(peer);
    WSACleanup();
}

bool on_windows(void)
{
    return true;
}

bool under_gvisor(void)
{
    return false;
}

bool peers_are_known(void)
{
    return true;
}

bool under_wine(void)
{
    return GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "wine_get_version") != NULL;
}

unsigned usable_processors(void)
{
    DWORD_PTR mine, all;
    CHECK(GetProcessAffinityMask(GetCurrentProcess(), &mine, &all));
    unsigned count = 0;
    for (; mine; mine &= mine - 1)
        count++;
    return count;
}

void use_one_processor(void)
{
    DWORD_PTR mine, all;
    CHECK(GetProcessAffinityMask(GetCurrentProcess(), &mine, &all));
    CHECK(SetProcessAffinityMask(GetCurrentProcess(), mine & (~mine + 1)));
}

bool allow_descriptors(size_t count)
{
    return count < (size_t)1 << 24; /* a process's table of handles */
}

void set_environment(const char *name, const char *value)
{
    wchar_t wide_name[64];
    wchar_t wide_value[1024];
    CHECK(MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, COUNT_OF(wide_name)));
    CHECK(MultiByteToWideChar(CP_UTF8, 0, value ? value : "", -1, wide_value, 1024));
    CHECK_EQ(_wputenv_s(wide_name, wide_value), 0);
}

size_t process_threads(void)
{
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    CHECK(snapshot != INVALID_HANDLE_VALUE);
    THREADENTRY32 entry = {.dwSize = sizeof entry};
    size_t count = 0;
    for (BOOL more = Thread32First(snapshot, &entry); more; more = Thread32Next(snapshot, &entry))
        count += entry.th32OwnerProcessID == GetCurrentProcessId();
    CloseHandle(snapshot);
    return count;
}

/* What NtQuerySystemInformation gives for SystemExtendedHandleInformation. */
enum { ALL_HANDLES = 64 };
struct all_handles {
    uintptr_t count, reserved;
    struct {
        uintptr_t object, process, value;
        uint32_t details[4];
    } each[];
};

static size_t count_among_all_handles(void)
{
    typedef NTSTATUS NTAPI query(int, void *, ULONG, ULONG *);
    FARPROC found = GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "NtQuerySystemInformation");
    for (ULONG size = 1 << 16;; size *= 2) {
        struct all_handles *all = malloc(size);
        CHECK(all && size < 1 << 30);
        bool fits = ((query *)(void (*)(void))found)(ALL_HANDLES, all, size, NULL) == 0;
        size_t count = 0;
        for (size_t i = 0; fits && i < all->count; i++)
            count += all->each[i].process == GetCurrentProcessId();
        free(all);
        if (fits)
            return count;
    }
}

/* Every process has handles, so 0 means that the system does not count them. Wine does not. */
size_t process_descriptors(void)
{
    DWORD count = 0;
    CHECK(GetProcessHandleCount(GetCurrentProcess(), &count));
    return count ? count : count_among_all_handles();
}

uint64_t process_id(void)
{
    return GetCurrentProcessId();
}

const char *temporary_folder(void)
{
    static char folder[3 * (MAX_PATH + 1)];
    wchar_t wide[MAX_PATH + 1];
    DWORD length = GetTempPathW(COUNT_OF(wide), wide);
    CHECK(length > 0 && length < COUNT_OF(wide));
    wide[length - 1] = L'\0';
    CHECK(WideCharToMultiByte(CP_UTF8, 0, wide, -1, folder, sizeof folder, NULL, NULL));
    return folder;
}

/* MinGW has no leak sanitizer. */
void check_no_leaks(void)
{
}
