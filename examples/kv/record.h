/* The log's stored format, which docs/examples.md describes. This does no I/O. */
#ifndef KV_RECORD_H
#define KV_RECORD_H

#include "request.h"

/* The file begins with this. The number is the format's version. */
#define LOG_MARK "berth-kv log 1\n"

enum { LOG_MARK_SIZE = sizeof LOG_MARK - 1, RECORD_HEAD_SIZE = 16 };

/* Call this once, before the rest. */
void record_prepare(void);

void record_write_head(char head[RECORD_HEAD_SIZE], text body);

/* Gives false if the head is damaged. */
bool record_read_head(const char head[RECORD_HEAD_SIZE], uint64_t *body_size);
bool record_body_is_intact(const char head[RECORD_HEAD_SIZE], text body);

#endif
