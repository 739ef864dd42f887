// The starting calls for files, directories and watches, named as in calls.hpp.
#ifndef BERTH_COROUTINE_FILES_HPP
#define BERTH_COROUTINE_FILES_HPP

#include "../../berth.h"
#include "operation.hpp"

namespace berth
{

// Open files.

inline auto file_open(const char *path, uint32_t flags) noexcept
{
    return detail::on_port<berth_file_open, gives_handle>(path, flags);
}

inline auto file_open_with_mode(const char *path, uint32_t flags, uint32_t mode) noexcept
{
    return detail::on_port<berth_file_open_with_mode, gives_handle>(path, flags, mode);
}

inline auto file_open_temporary(const char *prefix, char *path, size_t size) noexcept
{
    return detail::on_port<berth_file_open_temporary, gives_handle>(prefix, path, size);
}

inline auto file_open_in(berth_handle *directory, const char *path) noexcept
{
    return detail::on_handle<berth_file_open_in, gives_handle>(directory, path);
}

inline auto file_read(berth_handle *file, void *data, size_t size, uint64_t offset) noexcept
{
    return detail::on_handle<berth_file_read, gives_size>(file, data, size, offset);
}

inline auto file_readv(berth_handle *file, const berth_buffer *buffers, size_t count,
                       uint64_t offset) noexcept
{
    return detail::on_handle<berth_file_readv, gives_size>(file, buffers, count, offset);
}

inline auto file_write(berth_handle *file, const void *data, size_t size, uint64_t offset) noexcept
{
    return detail::on_handle<berth_file_write, gives_size>(file, data, size, offset);
}

inline auto file_writev(berth_handle *file, const berth_buffer *buffers, size_t count,
                        uint64_t offset) noexcept
{
    return detail::on_handle<berth_file_writev, gives_size>(file, buffers, count, offset);
}

inline auto file_append(berth_handle *file, const void *data, size_t size) noexcept
{
    return detail::on_handle<berth_file_append, gives_size>(file, data, size);
}

inline auto file_write_durable(berth_handle *file, const void *data, size_t size,
                               uint64_t offset) noexcept
{
    return detail::on_handle<berth_file_write_durable, gives_size>(file, data, size, offset);
}

inline auto file_writev_durable(berth_handle *file, const berth_buffer *buffers, size_t count,
                                uint64_t offset) noexcept
{
    return detail::on_handle<berth_file_writev_durable, gives_size>(file, buffers, count, offset);
}

inline auto file_flush(berth_handle *file) noexcept
{
    return detail::on_handle<berth_file_flush, gives_nothing>(file);
}

inline auto file_flush_data(berth_handle *file) noexcept
{
    return detail::on_handle<berth_file_flush_data, gives_nothing>(file);
}

inline auto file_size(berth_handle *file, berth_file_info *info = nullptr) noexcept
{
    return detail::on_handle<berth_file_size, gives_count>(file, info);
}

inline auto file_truncate(berth_handle *file, uint64_t size) noexcept
{
    return detail::on_handle<berth_file_truncate, gives_nothing>(file, size);
}

inline auto file_lock(berth_handle *file, uint64_t offset, uint64_t size, uint32_t flags) noexcept
{
    return detail::on_handle<berth_file_lock, gives_nothing>(file, offset, size, flags);
}

inline auto file_unlock(berth_handle *file, uint64_t offset, uint64_t size) noexcept
{
    return detail::on_handle<berth_file_unlock, gives_nothing>(file, offset, size);
}

inline auto file_reserve(berth_handle *file, uint64_t offset, uint64_t size) noexcept
{
    return detail::on_handle<berth_file_reserve, gives_nothing>(file, offset, size);
}

inline auto file_punch_hole(berth_handle *file, uint64_t offset, uint64_t size) noexcept
{
    return detail::on_handle<berth_file_punch_hole, gives_nothing>(file, offset, size);
}

inline auto file_zero(berth_handle *file, uint64_t offset, uint64_t size) noexcept
{
    return detail::on_handle<berth_file_zero, gives_nothing>(file, offset, size);
}

inline auto file_copy_range(berth_handle *to, uint64_t to_offset, berth_handle *from,
                            uint64_t from_offset, uint64_t size) noexcept
{
    return detail::on_handle<berth_file_copy_range, gives_count>(to, to_offset, from, from_offset,
                                                                 size);
}

// Paths.

inline auto file_rename(const char *from, const char *to) noexcept
{
    return detail::on_port<berth_file_rename, gives_nothing>(from, to);
}

inline auto file_remove(const char *path) noexcept
{
    return detail::on_port<berth_file_remove, gives_nothing>(path);
}

inline auto file_copy(const char *from, const char *to) noexcept
{
    return detail::on_port<berth_file_copy, gives_count>(from, to);
}

inline auto file_describe(const char *path, uint32_t flags, berth_file_info *info) noexcept
{
    return detail::on_port<berth_file_describe, gives_nothing>(path, flags, info);
}

inline auto file_space(const char *path, berth_space_info *info) noexcept
{
    return detail::on_port<berth_file_space, gives_nothing>(path, info);
}

inline auto file_set_mode(const char *path, uint32_t mode) noexcept
{
    return detail::on_port<berth_file_set_mode, gives_nothing>(path, mode);
}

inline auto file_set_times(const char *path, int64_t accessed, int64_t modified) noexcept
{
    return detail::on_port<berth_file_set_times, gives_nothing>(path, accessed, modified);
}

inline auto link_create(const char *target, const char *path, uint32_t flags) noexcept
{
    return detail::on_port<berth_link_create, gives_nothing>(target, path, flags);
}

inline auto link_read(const char *path, char *target, size_t size) noexcept
{
    return detail::on_port<berth_link_read, gives_size>(path, target, size);
}

// Directories and watches. A listing or a read gives its number of entries.

inline auto directory_list(berth_handle *directory, berth_directory_entry *entries, size_t capacity,
                           uint32_t flags) noexcept
{
    return detail::on_handle<berth_directory_list, gives_size>(directory, entries, capacity, flags);
}

inline auto directory_create(const char *path, uint32_t mode) noexcept
{
    return detail::on_port<berth_directory_create, gives_nothing>(path, mode);
}

inline auto directory_create_temporary(const char *prefix, char *path, size_t size) noexcept
{
    return detail::on_port<berth_directory_create_temporary, gives_nothing>(prefix, path, size);
}

inline auto directory_remove(const char *path) noexcept
{
    return detail::on_port<berth_directory_remove, gives_nothing>(path);
}

inline auto watch_open(const char *path, uint32_t flags) noexcept
{
    return detail::on_port<berth_watch_open, gives_handle>(path, flags);
}

inline auto watch_open_polling(const char *path, uint32_t flags, berth_time interval) noexcept
{
    return detail::on_port<berth_watch_open_polling, gives_handle>(path, flags, interval);
}

inline auto watch_read(berth_handle *watch, berth_change *changes, size_t capacity) noexcept
{
    return detail::on_handle<berth_watch_read, gives_size>(watch, changes, capacity);
}

} // namespace berth

#endif
