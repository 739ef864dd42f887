/* Which transfers are overlapped on Windows, and the controls that Wine lacks. Substitutes stand in
 * for the system, as Microsoft documents it. */
#include "../win32/substitute.h"
#include "blocks.h"

#include <string.h>
#include <wchar.h>
#include <windows.h>
#include <winioctl.h>

#define QUERY_REGIONS 0x00090284
#define DUPLICATE_EXTENTS 0x00098344
#define SHARES_BLOCKS 0x08000000

static struct op op;

static BOOL(WINAPI *real_write)(HANDLE, const void *, DWORD, DWORD *, OVERLAPPED *);
static BOOL(WINAPI *real_control)(HANDLE, DWORD, void *, DWORD, void *, DWORD, DWORD *,
                                  OVERLAPPED *);
static HANDLE(WINAPI *real_create)(const wchar_t *, DWORD, DWORD, void *, DWORD, DWORD, HANDLE);

static struct {
    _Atomic uint64_t writer; /* the thread of the last write */
    uint64_t valid_length, disk_length;
    uint64_t zeroed[2], shared[3];
    bool sparse;
    wchar_t disk_image[512];
} model;

static BOOL WINAPI write_file(HANDLE file, const void *data, DWORD size, DWORD *done,
                              OVERLAPPED *at)
{
    model.writer = berth_thread_id();
    return real_write(file, data, size, done, at);
}

static BOOL WINAPI control(HANDLE file, DWORD code, void *in, DWORD in_size, void *out,
                           DWORD out_size, DWORD *done, OVERLAPPED *overlapped)
{
    if (code == QUERY_REGIONS) {
        uint64_t reply[] = {(uint64_t)1 << 32, 1, 0, model.valid_length, 1};
        CHECK_GE(out_size, sizeof reply);
        memcpy(out, reply, sizeof reply);
    } else if (code == FSCTL_SET_SPARSE) {
        model.sparse = true;
    } else if (code == FSCTL_SET_ZERO_DATA) {
        CHECK(model.sparse && in_size == sizeof model.zeroed);
        memcpy(model.zeroed, in, sizeof model.zeroed);
    } else if (code == DUPLICATE_EXTENTS) {
        LARGE_INTEGER size;
        memcpy(model.shared, (HANDLE *)in + 1, sizeof model.shared);
        CHECK(GetFileSizeEx(file, &size) &&
              (uint64_t)size.QuadPart >= model.shared[1] + model.shared[2]);
    } else if (code == IOCTL_DISK_GET_LENGTH_INFO) {
        memcpy(out, &model.disk_length, sizeof model.disk_length);
    } else if (code == IOCTL_DISK_GET_DRIVE_GEOMETRY) {
        ((DISK_GEOMETRY *)out)->BytesPerSector = 1024;
    } else {
        return real_control(file, code, in, in_size, out, out_size, done, overlapped);
    }
    overlapped->Internal = overlapped->InternalHigh = 0;
    return TRUE;
}

static berth_port *modelled_port(void)
{
    SUBSTITUTE(WriteFile, write_file, real_write);
    SUBSTITUTE(DeviceIoControl, control, real_control);
    return port_with_workers(1);
}

static bool write_is_overlapped(berth_handle *file, const void *data, uint64_t block)
{
    AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), data, BLOCK, block * BLOCK));
    return model.writer == berth_thread_id();
}

TEST(disk, write_takes_a_thread_only_beyond_the_valid_data)
{
    berth_port *port = modelled_port();
    struct scratch scratch;
    berth_handle *buffered = scratch_create(port, &scratch, 8 * BLOCK);
    model.valid_length = 2 * BLOCK;
    berth_handle *file = file_open(port, scratch.path, READ_WRITE | BERTH_FILE_UNBUFFERED);
    void *data = berth_aligned_alloc(BLOCK, BLOCK);
    memset(data, 0, BLOCK);
    CHECK(write_is_overlapped(file, data, 1));
    CHECK(!write_is_overlapped(file, data, 5));
    CHECK(write_is_overlapped(file, data, 3) && write_is_overlapped(file, data, 5));
    AWAIT_OK(&op, berth_file_truncate(file, op_ticket(&op), BLOCK));
    AWAIT_OK(&op, berth_file_reserve(file, op_ticket(&op), 0, 8 * BLOCK));
    CHECK(write_is_overlapped(file, data, 0) && !write_is_overlapped(file, data, 1));
    CHECK(!write_is_overlapped(buffered, data, 0));
    berth_aligned_free(data);
    scratch_finish(port, &scratch);
}

static BOOL WINAPI describe_volume(HANDLE file, wchar_t *name, DWORD name_size, DWORD *serial,
                                   DWORD *longest, DWORD *flags, wchar_t *system, DWORD system_size)
{
    (void)file, (void)name, (void)name_size, (void)serial, (void)longest, (void)system,
        (void)system_size;
    *flags = SHARES_BLOCKS;
    return TRUE;
}

TEST(disk, holes_and_shared_blocks_use_the_file_systems_controls)
{
    enum { CLUSTER = 65536 };
    void (*real_describe)(void);
    SUBSTITUTE(GetVolumeInformationByHandleW, describe_volume, real_describe);
    berth_port *port = modelled_port();
    berth_handle *from = nameless_file(port, 3 * CLUSTER + 5), *to = nameless_file(port, 0);
    AWAIT_OK(&op, berth_file_copy_range(to, op_ticket(&op), CLUSTER, from, CLUSTER, GIB));
    CHECK_EQ(op.result.bytes, 2 * CLUSTER + 5);
    CHECK(model.shared[0] == CLUSTER && model.shared[1] == CLUSTER &&
          model.shared[2] == 2 * CLUSTER);
    file_check(to, 5, 3 * CLUSTER);
    AWAIT_OK(&op, berth_file_punch_hole(from, op_ticket(&op), 10, 5 * GIB));
    CHECK(model.zeroed[0] == 10 && model.zeroed[1] == 5 * GIB + 10);
    CHECK_OK(berth_port_destroy(port));
}

static HANDLE WINAPI create(const wchar_t *path, DWORD access, DWORD sharing, void *security,
                            DWORD disposition, DWORD options, HANDLE pattern)
{
    bool is_disk = wcscmp(path, L"\\\\.\\PhysicalDrive77") == 0;
    return real_create(is_disk ? model.disk_image : path, access, sharing, security, disposition,
                       options, pattern);
}

TEST(disk, device_opens_only_on_request_and_ends_at_its_length)
{
    static const char name[] = "\\\\.\\PhysicalDrive77";
    SUBSTITUTE(CreateFileW, create, real_create);
    berth_port *port = modelled_port();
    struct scratch image;
    close_and_wait(scratch_create(port, &image, 8 * BLOCK));
    CHECK(MultiByteToWideChar(CP_UTF8, 0, image.path, -1, model.disk_image,
                              COUNT_OF(model.disk_image)));
    model.disk_length = 4 * BLOCK;
    CHECK_STATUS(file_try_open(port, name, BERTH_FILE_READ).status, BERTH_NOT_SUPPORTED);
    berth_handle *disk = file_open(port, name, READ_WRITE | BERTH_FILE_DEVICE);
    CHECK_STATUS(file_try_open(port, name, READ_WRITE | BERTH_FILE_DEVICE).status, BERTH_IN_USE);
    CHECK(file_size(disk) == 4 * BLOCK && berth_file_alignment(disk) == 1024);
    char *data = berth_aligned_alloc(BLOCK, 2 * BLOCK);
    CHECK_EQ(AWAIT_OK(&op, berth_file_read(disk, op_ticket(&op), data, 2 * BLOCK, 3 * BLOCK)).bytes,
             BLOCK);
    traffic_check(data, BLOCK, 3 * BLOCK);
    CHECK(write_is_overlapped(disk, data, 3));
    AWAIT_STATUS(&op, berth_file_write(disk, op_ticket(&op), data, 2 * BLOCK, 3 * BLOCK),
                 BERTH_DISK_FULL);
    CHECK_EQ(op.result.bytes, BLOCK);
    berth_aligned_free(data);
    close_and_wait(disk);
    scratch_finish(port, &image);
}
