/* A file's size and its space on the disk, and copies of ranges. All of it runs on file threads. */
#include "fs/fs.h"
#include "io/file.h"
#include "iocp/iocp.h"

#include <malloc.h>
#include <stdlib.h>
#include <wchar.h>
#include <winioctl.h>

/* Missing from the MinGW headers: FSCTL_DUPLICATE_EXTENTS_TO_FILE, and its flag for a volume. */
#define DUPLICATE_EXTENTS 0x00098344
#define SHARES_BLOCKS 0x08000000

/* Blocks are shared in whole clusters, and this is the larger of ReFS's two sizes. */
#define CLUSTER ((uint64_t)64 * 1024)

static DWORD control(berth_handle *file, DWORD code, void *request, size_t size)
{
    return brt_file_control(file->home.port, brt_object_of(file), code,
                            (berth_buffer){request, size}, (berth_buffer){0});
}

static DWORD get_size(const berth_handle *file, uint64_t *size)
{
    LARGE_INTEGER found = {0};
    DWORD code = brt_code_unless(GetFileSizeEx(brt_object_of(file), &found));
    *size = (uint64_t)found.QuadPart;
    return code;
}

brt_result brt_file_truncate_now(berth_handle *file, uint64_t size)
{
    brt_device *device = brt_device_of(file);
    if (device->is_disk) {
        return brt_result_of(ERROR_INVALID_PARAMETER, 0);
    }
    AcquireSRWLockExclusive(&device->resizing);
    if (size < brt_load_relaxed(&device->valid_length)) {
        brt_store_relaxed(&device->valid_length, size);
    }
    DWORD code = brt_file_set_size(brt_object_of(file), size);
    ReleaseSRWLockExclusive(&device->resizing);
    return brt_result_of(code, 0);
}

/* The system can only set a size, which would cut off a write that has just gone further. */
static DWORD grow_to(berth_handle *file, uint64_t end)
{
    brt_device *device = brt_device_of(file);
    uint64_t size;
    AcquireSRWLockExclusive(&device->resizing);
    DWORD code = get_size(file, &size);
    code = code || size >= end ? code : brt_file_set_size(brt_object_of(file), end);
    ReleaseSRWLockExclusive(&device->resizing);
    return code;
}

/* Whether every byte of the file has its space, as long as the file is. */
static bool is_dense(berth_handle *file)
{
    DWORD thin = FILE_ATTRIBUTE_SPARSE_FILE | FILE_ATTRIBUTE_COMPRESSED;
    return !brt_device_of(file)->is_disk && !(brt_attributes_of(brt_object_of(file)) & thin);
}

brt_result brt_file_reserve_now(berth_handle *file, uint64_t offset, uint64_t size)
{
    return brt_result_of(is_dense(file) ? grow_to(file, offset + size) : ERROR_NOT_SUPPORTED, 0);
}

/* In a sparse file this frees the range, and in another it writes zeros. It never extends one. */
static DWORD set_zero(berth_handle *file, uint64_t offset, uint64_t size)
{
    FILE_ZERO_DATA_INFORMATION range = {.FileOffset.QuadPart = (LONGLONG)offset,
                                        .BeyondFinalZero.QuadPart = (LONGLONG)(offset + size)};
    return control(file, FSCTL_SET_ZERO_DATA, &range, sizeof range);
}

brt_result brt_file_punch_now(berth_handle *file, uint64_t offset, uint64_t size)
{
    DWORD code = brt_device_of(file)->is_disk ? ERROR_NOT_SUPPORTED
                                              : control(file, FSCTL_SET_SPARSE, NULL, 0);
    return brt_result_of(code ? code : set_zero(file, offset, size), 0);
}

uint64_t brt_file_zero_quickly(berth_handle *file, uint64_t offset, uint64_t size)
{
    uint64_t length;
    bool done = is_dense(file) && !get_size(file, &length) &&
                (offset >= length || !set_zero(file, offset, size)) &&
                !grow_to(file, offset + size);
    return done ? size : 0;
}

brt_result brt_file_copy_quickly(berth_handle *to, uint64_t to_offset, berth_handle *from,
                                 uint64_t from_offset, uint64_t size)
{
    struct {
        HANDLE source;
        uint64_t source_offset, target_offset, size;
    } request = {brt_object_of(from), from_offset, to_offset, size - size % CLUSTER};
    DWORD volume = 0;
    bool shared =
        request.size && (to_offset | from_offset) % CLUSTER == 0 && !brt_device_of(to)->is_disk &&
        GetVolumeInformationByHandleW(brt_object_of(to), NULL, 0, NULL, NULL, &volume, NULL, 0) &&
        (volume & SHARES_BLOCKS) && !grow_to(to, to_offset + request.size) &&
        !control(to, DUPLICATE_EXTENTS, &request, sizeof request);
    return brt_outcome(BERTH_OK, shared ? request.size : 0);
}

/* The system takes only a directory, with its closing separator. */
static DWORD space_of(HANDLE object, berth_space_info *info)
{
    wchar_t *path;
    ULARGE_INTEGER available;
    ULARGE_INTEGER total;
    ULARGE_INTEGER unused;
    DWORD code = brt_final_path(object, &path);
    if (!code) {
        wchar_t *separator = wcsrchr(path, L'\\');
        if (!(brt_attributes_of(object) & FILE_ATTRIBUTE_DIRECTORY)) {
            separator[1] = L'\0';
        } else if (separator[1]) {
            wmemcpy(separator + wcslen(separator), L"\\", 2);
        }
        code = brt_code_unless(GetDiskFreeSpaceExW(path, &available, &total, &unused));
    }
    if (!code) {
        /* With a quota, the total is the user's and what is free is still the disk's. */
        uint64_t free_bytes = unused.QuadPart < total.QuadPart ? unused.QuadPart : total.QuadPart;
        *info = (berth_space_info){total.QuadPart, free_bytes, available.QuadPart};
    }
    free(path);
    return code;
}

static brt_result space(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    HANDLE object;
    DWORD code = brt_open_object(args->path, FILE_READ_ATTRIBUTES, 0, &object);
    if (!code) {
        code = space_of(object, args->space);
        CloseHandle(object);
    }
    return brt_result_of(code, code ? 0 : args->space->available);
}

const brt_system_op brt_system_space = {.begin = brt_on_file_thread, .perform = space};

void *berth_aligned_alloc(size_t alignment, size_t size)
{
    bool valid = alignment && !(alignment & (alignment - 1)) && alignment <= PTRDIFF_MAX &&
                 size <= PTRDIFF_MAX - alignment;
    return valid ? _aligned_malloc(size ? size : 1, alignment) : NULL;
}

void berth_aligned_free(void *memory)
{
    _aligned_free(memory);
}
