/* Blocking calls on an open file. */
#ifndef BRT_FS_FILE_H
#define BRT_FS_FILE_H

#include "objects/handle.h"
#include "sys/platform.h"

/* Both give 0 if the system does not say. */
DWORD brt_attributes_of(HANDLE file);
DWORD brt_sector_size_of(HANDLE file);

/* For a new handle: decides which of its transfers are overlapped. */
void brt_file_prepare(berth_handle *file);

/* These block until their call has ended, and queue no packet. `reply` may be empty. */
DWORD brt_file_read_piece(berth_handle *file, berth_buffer buffer, uint64_t offset, DWORD *bytes);
DWORD brt_file_control(berth_port *port, HANDLE file, DWORD control, berth_buffer request,
                       berth_buffer reply);
DWORD brt_write_now(berth_port *port, HANDLE pipe, berth_buffer buffer, DWORD *bytes);

/* Before a close, which releases locks only in its own time, and not while there is a duplicate. */
void brt_file_unlock_all(berth_handle *file);

DWORD brt_file_set_size(HANDLE file, uint64_t size);

#endif
