/* Values in the Redis protocol: as replies, and in memory. */
#ifndef KV_ENCODE_H
#define KV_ENCODE_H

#include "request.h"

#include <berth.h>

#define TEXT(literal) ((text){literal, sizeof(literal) - 1})

/* realloc that ends the program when memory runs out: half a command must not be served. */
void *reallocate(void *memory, size_t size);

/* Gives the digits of `value`, which it writes at the end of `room`. */
enum { DIGITS_ROOM = 20 };
text format_integer(char room[DIGITS_ROOM], int64_t value);

/* Bytes that grow. All zero is empty, and `data` is the owner's to free. */
typedef struct bytes {
    char *data;
    size_t size, capacity;
} bytes;

void bytes_add(bytes *to, text more);
void bytes_add_array(bytes *to, const text *strings, size_t count);
void bytes_clear(bytes *cleared);

void reply_error(bytes *output, const char *kind_and_message, const char *detail);
void reply_integer(bytes *output, int64_t value);
void reply_string(bytes *output, text string);

#endif
