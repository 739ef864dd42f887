/* Files. Those with a ticket are starting calls, and none stalls other completions. Paths are
 * UTF-8, of at most BERTH_PATH_MAX bytes (else the call gives BERTH_NAME_TOO_LONG). A file may have
 * any number of operations in flight, in no order, except that appends keep their starting order.
 */
#ifndef BERTH_FILE_H
#define BERTH_FILE_H

#include "ticket.h"

/* The most bytes in a path, without its terminator. */
#define BERTH_PATH_MAX 4095

/* An alignment that suits unbuffered files on all usual disks. berth_file_alignment gives a file's
 * own, which is often less. */
#define BERTH_FILE_ALIGNMENT 4096

/* The `flags` of an open, joined with |. */
enum {
    BERTH_FILE_READ = 1,
    BERTH_FILE_WRITE = 2,
    BERTH_FILE_CREATE = 4,      /* with WRITE: make the file if it is missing */
    BERTH_FILE_EXCLUSIVE = 8,   /* with CREATE: BERTH_EXISTS if it is there */
    BERTH_FILE_TRUNCATE = 16,   /* with WRITE: empty it */
    BERTH_FILE_UNBUFFERED = 32, /* bypass the system's cache */
    BERTH_FILE_DIRECTORY = 64,  /* alone: a directory, to open files in or to flush */
    /* With WRITE: each change is durable when it completes, as for berth_file_write_durable. */
    BERTH_FILE_WRITE_THROUGH = 512,
    /* Without CREATE or TRUNCATE: the path may name a block device. That is always unbuffered, and
     * writing needs one that is not mounted, or the open gives BERTH_IN_USE. */
    BERTH_FILE_DEVICE = 1024
};

enum {
    BERTH_FILE_NO_FOLLOW = 256 /* for berth_file_describe: a link itself, not what it leads to */
};

enum {
    BERTH_LOCK_SHARED = 1, /* other handles may have shared locks on the range too */
    BERTH_LOCK_NO_WAIT = 2 /* complete with BERTH_IN_USE in place of waiting */
};

/* As the size of a lock: from its offset on, however the file grows. */
#define BERTH_LOCK_TO_END UINT64_MAX

/* For berth_file_set_times: leave that time as it is. */
#define BERTH_TIME_KEEP INT64_MIN

/* What a name stands for. */
typedef enum berth_file_type {
    BERTH_FILE_TYPE_UNKNOWN,
    BERTH_FILE_TYPE_FILE,
    BERTH_FILE_TYPE_DIRECTORY,
    BERTH_FILE_TYPE_LINK, /* a symbolic link, or a junction */
    BERTH_FILE_TYPE_OTHER /* a device, named pipe or socket */
} berth_file_type;

/* What the system says of a file, directory or link. */
typedef struct berth_file_info {
    uint64_t size;    /* 0 for a directory or a link */
    int64_t modified; /* nanoseconds since 1970, UTC */
    uint64_t id[3];   /* equal for two handles to the same file */
    int64_t accessed; /* like `modified`; systems update it lazily */
    uint16_t type;    /* a berth_file_type */
    uint16_t mode;    /* as for berth_file_set_mode */
    uint32_t links;   /* how many names it has; 0 if that is unknown */
    uint64_t reserved[1];
} berth_file_info;

/* Completes with the file in `opened` and its size in `bytes`; or with BERTH_NOT_FOUND,
 * BERTH_ACCESS_DENIED, BERTH_EXISTS, BERTH_IS_DIRECTORY, or BERTH_NOT_SUPPORTED for what is not a
 * regular file. */
BERTH_API berth_status berth_file_open(berth_port *port, berth_ticket *ticket, void *key,
                                       const char *path, uint32_t flags);

/* berth_file_open, which gives a file that it creates `mode`, less the umask, in place of 0666.
 * Modes are those of berth_file_set_mode. */
BERTH_API berth_status berth_file_open_with_mode(berth_port *port, berth_ticket *ticket, void *key,
                                                 const char *path, uint32_t flags, uint32_t mode);

/* Creates a file of mode 0600, and completes with it in `opened`, for reading and writing. Its path
 * is `prefix` and six random characters; a null `prefix` is the system's directory for temporary
 * files. The path is stored in `path`, which belongs to berth until the completion, and the file is
 * the program's to rename or remove. If `path` is null, the file vanishes when it is closed.
 * Gives BERTH_NAME_TOO_LONG if `size` bytes are too few. */
BERTH_API berth_status berth_file_open_temporary(berth_port *port, berth_ticket *ticket, void *key,
                                                 const char *prefix, char *path, size_t size);

/* Opens for reading a file at the relative `path` beneath `directory`. A path that leads outside,
 * by "..", a link or any other way, completes with BERTH_ACCESS_DENIED. */
BERTH_API berth_status berth_file_open_in(berth_handle *directory, berth_ticket *ticket,
                                          const char *path);

/* What every offset, size and buffer address of an operation on this file must be a multiple of: a
 * power of two, which is 1 unless the file is unbuffered. A starting call that breaks the rule, or
 * appends to an unbuffered file, gives BERTH_INVALID_ARGUMENT. Gives 0 for a handle that is not a
 * file. Any thread. */
BERTH_API size_t berth_file_alignment(const berth_handle *file);

/* Fills the buffers, or reads up to the end of the file. A read that starts at or past the end
 * completes with BERTH_END_OF_STREAM. Offsets end at INT64_MAX. */
BERTH_API berth_status berth_file_read(berth_handle *file, berth_ticket *ticket, void *data,
                                       size_t size, uint64_t offset);
BERTH_API berth_status berth_file_readv(berth_handle *file, berth_ticket *ticket,
                                        const berth_buffer *buffers, size_t count, uint64_t offset);

/* Writes everything, or completes with an error such as BERTH_DISK_FULL and the count written. An
 * adopted file that was opened for appending takes only appends: a write at an offset completes
 * with BERTH_ACCESS_DENIED. */
BERTH_API berth_status berth_file_write(berth_handle *file, berth_ticket *ticket, const void *data,
                                        size_t size, uint64_t offset);
BERTH_API berth_status berth_file_writev(berth_handle *file, berth_ticket *ticket,
                                         const berth_buffer *buffers, size_t count,
                                         uint64_t offset);
BERTH_API berth_status berth_file_append(berth_handle *file, berth_ticket *ticket, const void *data,
                                         size_t size);

/* A write and then berth_file_flush_data, as one operation: BERTH_OK means that it is durable.
 * Those that are in flight together share their flushes. With any other status nothing is promised
 * of the `bytes` that were written. */
BERTH_API berth_status berth_file_write_durable(berth_handle *file, berth_ticket *ticket,
                                                const void *data, size_t size, uint64_t offset);
BERTH_API berth_status berth_file_writev_durable(berth_handle *file, berth_ticket *ticket,
                                                 const berth_buffer *buffers, size_t count,
                                                 uint64_t offset);

/* Completes when every write that had completed before this call is durable. For a directory,
 * that is every create, rename and removal in it: flushing a file does not make its name last.
 *
 * After a failure the system may have dropped what it could not write. So every later flush and
 * durable write of the handle, and its close, fail with the same status. To go on, open the file
 * again, and write again all that no flush has confirmed. */
BERTH_API berth_status berth_file_flush(berth_handle *file, berth_ticket *ticket);

/* berth_file_flush for a file's contents and size, which may leave out its times. That often saves
 * a write to the disk. */
BERTH_API berth_status berth_file_flush_data(berth_handle *file, berth_ticket *ticket);

/* Completes with the file's size in `bytes`. If `info` is not null it is filled too, and belongs to
 * berth until the completion. */
BERTH_API berth_status berth_file_size(berth_handle *file, berth_ticket *ticket,
                                       berth_file_info *info);

/* Cuts the file to `size` bytes, or extends it with zeros. */
BERTH_API berth_status berth_file_truncate(berth_handle *file, berth_ticket *ticket, uint64_t size);

/* Renames a file within one file system, replacing a file at `to`. */
BERTH_API berth_status berth_file_rename(berth_port *port, berth_ticket *ticket, void *key,
                                         const char *from, const char *to);

/* Removes a file or a link. A directory completes with BERTH_IS_DIRECTORY. */
BERTH_API berth_status berth_file_remove(berth_port *port, berth_ticket *ticket, void *key,
                                         const char *path);

/* Fills `info`, which belongs to berth until the completion, for whatever is at `path`, and
 * completes with its size in `bytes`. `flags` is 0 or BERTH_FILE_NO_FOLLOW. */
BERTH_API berth_status berth_file_describe(berth_port *port, berth_ticket *ticket, void *key,
                                           const char *path, uint32_t flags, berth_file_info *info);

/* Sets the POSIX permission bits, up to 07777, of a file or directory, following links. Windows
 * keeps two things: a file without 0200 is read-only, and a mode with none of 0077 admits only the
 * owner, the system and administrators. With any other, access is inherited from the directory. */
BERTH_API berth_status berth_file_set_mode(berth_port *port, berth_ticket *ticket, void *key,
                                           const char *path, uint32_t mode);

/* Sets the times of a file or directory, following links. They are as in berth_file_info, and are
 * cut to the file system's precision. One of them may be BERTH_TIME_KEEP. */
BERTH_API berth_status berth_file_set_times(berth_port *port, berth_ticket *ticket, void *key,
                                            const char *path, int64_t accessed, int64_t modified);

/* Completes when this handle has locked `size` bytes, at least 1, at `offset`, which may be beyond
 * the end. The wait takes no thread, and one that is cancelled has locked nothing. The lock keeps
 * out those of other handles, in this process or another, until it is unlocked or the handle is
 * closed. On Windows it also keeps out their reads and writes. A range that overlaps one which this
 * handle holds, or is waiting for, completes with BERTH_WOULD_DEADLOCK. An exclusive lock needs
 * BERTH_FILE_WRITE and a shared one BERTH_FILE_READ, or it completes with BERTH_ACCESS_DENIED. A
 * system with no such locks gives BERTH_NOT_SUPPORTED. */
BERTH_API berth_status berth_file_lock(berth_handle *file, berth_ticket *ticket, uint64_t offset,
                                       uint64_t size, uint32_t flags);

/* Releases one lock. Completes with BERTH_INVALID_ARGUMENT unless this handle holds a lock that was
 * taken with exactly this `offset` and `size`. */
BERTH_API berth_status berth_file_unlock(berth_handle *file, berth_ticket *ticket, uint64_t offset,
                                         uint64_t size);

#endif
